# Lines of FABRIC, FIGURE, MANAGER and VALUE become one table, in the order of first appearance.
BEGIN {
	FS = "\t"
	layout = "%-44s %12s %12s %8s\n"
	name = peer == "opensm" ? "OpenSM" : "the release"
	printf layout, "", "opensm-lite", name, "ratio"
}

!(($1, $2) in known) {
	known[$1, $2]
	fabric[++rows] = $1
	figure[rows] = $2
}

{ value[$1, $2, $3] = $4 }

END {
	for (row = 1; row <= rows; row++) {
		if (fabric[row] != fabric[row - 1])
			print fabric[row]
		ours = value[fabric[row], figure[row], "ours"]
		theirs = value[fabric[row], figure[row], peer]
		printf layout, "  " figure[row], ours, theirs, (theirs + 0 > 0 ? sprintf("%.3f", ours / theirs) : "")
	}
	print "The ratio is ours over that of " name "."
}
