#!/usr/bin/env bats
# diag --expect on cable lists, the check of rails, and Slurm's blocks.

load common

# Eight hosts with two adapters each, on four leaves. `list` has name,port,peer name,peer port.
rails() {
	ibsmctl gen rail radix=8 pods=4 rails=2 >fabric.topo
	ibsmctl export csv fabric.topo >own.csv
	tail -n +2 own.csv | tr -d '"' | cut -d, -f1,4,6,9 >list
}

# sheet HEADING AWK-STATEMENT: the list in another form.
sheet() {
	printf '%b\n' "$1"
	awk -F, "{ host = \$3; sub(/ .*/, \"\", host); adapter = \$3; sub(/^[^ ]* ?/, \"\", adapter); $2 }" list
}

as_planned() {
	run -0 ibsmctl diag fabric.topo --json --expect -
	holds '.findings == [] and (.checked | index("plan_missing"))'
}

# differs CHECK:COUNT...
differs() {
	run ibsmctl diag fabric.topo --json --expect -
	holds "[.findings[] | \"\(.check):\(.count)\"] | join(\" \") == \"$*\""
}

refused() {
	run -2 ibsmctl diag fabric.topo --expect -
	says "$@"
}

# Each form must also show a cable that is not in the list, or it was not really read.
reads() {
	cat >plan
	as_planned <plan
	differs plan_extra:1 < <(sed '$d' plan)
}

# shellcheck disable=SC2016
@test "a cable list is read in the forms that people keep it in" {
	rails
	reads <own.csv
	reads <list
	reads < <(sheet 'From,From port,To,To port' 'print')
	reads < <(sheet 'Device,Port,Device,Port' 'print')
	reads < <(sheet 'Port A;Port B;Device B;Device A' 'print $2 ";" $4 ";" toupper($3) ";" $1')
	reads < <(sheet 'SRCDEV\tSRCPORT\tdstDev\tdstPort' 'print $1 "\tP" $2 "\t" $3 "\t" $4 ".0"')
	reads < <(sheet '\tSwitch\tSwitch port\tHost\tHCA\tHost port' \
		'print (NR % 2 ? "" : "x") "\t" $1 "\t" $2 "\t" host "\t" adapter "\t" $4')
	reads < <(sheet 'Switch,Port,Host,Host port' 'print $1 "," $2 "," host "," (adapter ? adapter : $4)')
	reads < <(sheet 'Switch,Port,Connected to,Remote port' 'print $1 "," $2 "," host "," $4')
	reads < <(sheet 'Serial,Device,Port,Device,Port' 'print "20261231" NR "00," $1 "," $2 "," host "," $4')
	reads < <(sheet 'From,To' 'print $1 ":" $2 "," $3 "/" $4')
	reads < <(sheet 'Von Gerät;Nach Gerät;Länge;Nach Port;Von Port' 'print $1 ";" $3 ";1,5;" $4 ";" $2')
	reads < <(sheet '#,Name,Rack,Source,Source port,Panel port,Destination,Destination port,Notes' \
		'print NR ",C-" NR ",7," $1 ",Port " $2 "," NR "," $3 ",Port " $4 ",\"3\"\" bend, taped\""')
}

# shellcheck disable=SC2016
@test "titles, empty rows, free ports, totals and a spreadsheet's habits change nothing" {
	rails
	{
		printf '\xef\xbb\xbfsep=;\nPort map of hall 2;;rev. 3;\n;;;\nSource;;Destination;\n'
		sheet 'Device;"Port\nnumber";Device;Port' 'print $1 ";Port " $2 ";" $3 ";Port " $4
			if (NR == 9) print ";;;\n\nRack 2;;;\nDevice;\"Port\nnumber\";Device;Port\nspine0;8;spare;"'
		echo 'Total;32;;'
	} | sed 's/$/\r/' >plan
	as_planned <plan
	as_planned < <(sheet 'A,A port,B,B port' 'print; print $3 "," $4 "," $1 "," $2')
}

# shellcheck disable=SC2016
@test "ports are held against the fabric whatever their columns are called" {
	rails
	for heading in 'Device A,Termination A,Device B,Termination B' 'Switch,Prt,Host,Host port' \
		'Gerät A,Anschluss A,Gerät B,Anschluss B' 'Switch,Port,Connects to,On port'; do
		reads < <(sheet "$heading" print)
		differs plan_miswired:1 < <(sheet "$heading" 'print $1 "," ($1 == "leaf0" && $2 < 3 ? 3 - $2 : $2) "," $3 "," $4')
		differs plan_miswired:1 < <(sheet "$heading" 'print $3 "," $4 "," $1 "," ($1 == "leaf0" && $2 < 3 ? 3 - $2 : $2)')
	done
	refused ':1: cannot tell' '"Jack" (column 2)' < <(sheet 'From,Jack,To,Jack' 'print $1 "," $2 + 8 "," $3 "," $4 + 8')
	for heading in 'Switch,Port,Host,Host port,HCA' 'From,From port,To,To port,HCA'; do
		differs plan_miswired:1 < <(sheet "$heading" 'if (host == "node00000") adapter = adapter ~ /0/ ? "mlx5_1" : "mlx5_0"
			print $1 "," $2 "," host "," $4 "," adapter')
	done
	reads < <(sheet 'From,To' 'print $1 "/P" $2 "," $3 ":" $4')
	reads < <(sheet 'Cable,From,Port,To,Port' 'print "#" NR "," $0')
}

# shellcheck disable=SC2016
@test "a list is read though most of its racks are yet to come" {
	rails
	for heading in 'Left,Left port,Right,Right port' 'Gerät A,Anschluss A,Gerät B,Anschluss B'; do
		differs plan_missing:80 < <(sheet "$heading" 'print "b" $1 "," $2 ",b" $3 "," $4 "\nc" $1 "," $2 ",c" $3 "," $4; print')
	done
	# Such a row is not taken for a heading, with the loss of all above it.
	differs plan_missing:2 < <(cat - list <<<$'new,1,newer,1\nold,1,older,2')
	differs plan_missing:2 < <(sheet 'From,Jack,To,Jack\nnew,Port 1,newer,Port 1\nold,Port 1,older,Port 2' print)
	reads < <(sheet 'Device 1,Port 1,Device 2,Port 2' print)
}

# shellcheck disable=SC2016
@test "a list may be UTF-16 or Windows-1252, and a topology UTF-16" {
	rails
	sed -i 's/leaf/Süd–/g' fabric.topo list
	sheet 'Gerät\tPort\tGerät\tPort' 'print $1 "\302\240\tPort\302\240" $2 "\t" $3 "\t" $4 "\r"' >text
	for charset in UTF-16 WINDOWS-1252; do
		as_planned < <(iconv -f UTF-8 -t $charset text)
		differs plan_extra:1 < <(sed '$d' text | iconv -f UTF-8 -t $charset)
	done
	as_planned < <(iconv -f UTF-8 -t UTF-16 fabric.topo)
	# Notes in yet another code page do no harm.
	as_planned < <(cat text - <<<$'\t\t\t\tgr\x81n')
}

# shellcheck disable=SC2016
@test "a device and its port may share a cell" {
	rails
	for form in '%s port %d' '%s[%d]' '%s (Port %d)' '%s:%d' '%s/%d' '%s %d' '%s-p%02d' '%s/U1/P%d'; do
		cells="sprintf(\"$form,$form\", \$1, port, \$3, \$4)"
		reads < <(sheet 'From,To,Length' "port = \$2; print $cells \",3\"")
		differs plan_miswired:1 < <(sheet 'From,To' "port = \$1 == \"leaf0\" && \$2 < 3 ? 3 - \$2 : \$2; print $cells")
	done
	for heading in '' 'Von,Nach' 'Switch port,Peer port'; do
		reads < <(sheet "$heading" 'print $1 " port " $2 "," host (adapter ? ":" adapter : "") "[" $4 "]"')
	done
	reads < <(sheet 'Label,Device,Port,Label,Device,Port' 'print $1 ":" $2 "," $1 "," $2 "," $3 ":" $4 "," $3 "," $4')
	differs plan_missing:3 < <(sheet 'From,To\nspine0[7],leaf9 port 7\nspine1[7],leaf9[8]' 'print $1 ":" $2 "," $3 ":" $4')
	says 'the switch \"leaf9\"'
}

# shellcheck disable=SC2016
@test "a label of the front panel is taken where it tells the port" {
	rails
	reads < <(sheet 'From,Port,To,Port' 'print $1 ",IB1/" $2 "," $3 "," (adapter ? "" : "1/") $4')
	reads < <(sheet 'Von,Buchse,Nach,Buchse' 'print $1 ",1/" $2 "," $3 "," $4')
	reads < <(sheet 'From,To' 'print $1 " ib 1/" $2 "," $3 (adapter ? ":" : "/1/") $4')
	refused ':33: "2/8" is no certain port of "spine0"' < <(cat list - <<<'spine0,2/8,leaf3,9')
	refused ':33: "1/1" is no certain port' 'an adapter' < <(cat list - <<<'spine0,8,node00001,1/1')
	cp fabric.topo small.topo
	sed -E 's/^(Switch\s+)8/\165/' small.topo >fabric.topo
	reads < <(sheet 'From,Port,To,Port' 'print $1 ",IB1/" int(($2 + 1) / 2) "/" 2 - $2 % 2 "," $3 "," $4')
	refused ':2: "IB1/1" is no certain port' 'two ports to a cage' < <(sheet 'From,Port,To,Port' 'print $1 ",IB1/" $2 "," $3 "," $4')
	sed -E 's/^(Switch\s+)8/\181/' small.topo >fabric.topo
	refused ':2: "spine0:1/1" is no certain port' 'several ports to a cage' <<<$'From,To\nspine0:1/1,leaf0:5'
	sed 's/^sysimgguid=.*/sysimgguid=0x77/' small.topo >fabric.topo
	refused 'a chassis' <<<$'From,To\nspine0:1/1,leaf0:5'
}

# shellcheck disable=SC2016
@test "a host's domain may be in the list or in its description" {
	rails
	reads < <(sheet 'Switch,Port,Host,HCA,Host port' 'print $1 ".mgmt.example.org," $2 "," toupper(host) ".example.org," adapter "," $4')
	reads < <(sheet 'Left,Right' 'print $1 ".example.org:" $2 "," host ".example.org port " $4')
	sed -i 's/ mlx5/.example.org&/' fabric.topo
	reads <list
	differs plan_missing:1 plan_extra:1 < <(sed 's/00 mlx5_0/00.example.net mlx5_0/' list)
}

@test "topoconfig.conf has each cable from both ends, and free ports" {
	rails
	awk -F, 'NR > 1 { print $2 "," $4 "," $7 "," $9 ",Any,Active\n" $7 "," $9 "," $2 "," $4 ",Any,Active" }
		NR == 2 { print $2 ",7,-,-,Any,Active\n" $2 ",8,0x1234567890,1,Any,Disabled" }' own.csv >topoconfig.conf
	as_planned <topoconfig.conf
	differs plan_missing:1 < <(sed 's/Disabled/Active/' topoconfig.conf)
	says 0x0000001234567890
}

@test "two swapped cables are one finding, which names the ends to exchange" {
	rails
	differs plan_miswired:1 < <(sed 's/^leaf0,1,/leaf0,x,/; s/^leaf0,2,/leaf0,1,/; s/,x,/,2,/' list)
	holds '[.findings[0].cases[0].places[:2][] | "\(.name):\(.port)"] | sort == ["leaf0:1", "leaf0:2"]'
	differs plan_miswired:1 < <(sed 's/00 mlx5_0/00 x/; s/00 mlx5_1/00 mlx5_0/; s/ x,/ mlx5_1,/' list)
	holds '[.findings[0].cases[0].places[:2][].name] | sort == ["node00000 mlx5_0", "node00000 mlx5_1"]'
	# A host's cable and a trunk.
	differs plan_miswired:1 < <(sed -E 's/leaf0,1(,|$)/leaf0,x\1/; s/leaf0,5(,|$)/leaf0,1\1/; s/,x/,5/' list)
	holds '[.findings[0].cases[0].places[:2][] | "\(.name):\(.port)"] | sort == ["leaf0:1", "leaf0:5"]'
}

@test "what a list has and the fabric lacks is named as the list names it" {
	rails
	differs plan_missing:1 < <(cat list - <<<'spine0,8,node00003,1')
	says '\"node00003\" port 1 --'
	holds '.findings[0].cases[0].places[0].guid == "0x0000000000000000"'
	differs plan_missing:3 < <(cat list - <<<$'spine0,8,leaf9,7\nspine1,8,leaf9,8')
	says 'the switch \"leaf9\""'
	differs plan_missing:2 < <(cat list - <<<$'spine0,8,gpu9,1\nspine1,8,gpu9,1')
	differs plan_slower:32 < <(sed s/4xEDR/HDR/ own.csv)
	# Other GUIDs, as after a repair.
	as_planned < <(sed s/0x0002c903/0x0002c904/g own.csv)
}

@test "many adapters may share their maker's description" {
	ibsmctl gen fat-tree radix=12 | sed 's/node[0-9]* mlx5_0/MT4129 ConnectX7 Mellanox Technologies/' >fabric.topo
	ibsmctl export csv fabric.topo | cut -d, -f1,4,6,9 >list
	differs duplicate_description:1 <list
	differs plan_missing:1 duplicate_description:1 < <(cat list - <<<'leaf0,13,MT4129 ConnectX7 Mellanox Technologies,1')
	refused 'fits 72 devices' < <(cat list - <<<'leaf0,,MT4129 ConnectX7 Mellanox Technologies,1')
}

@test "links to aggregation nodes need not be listed" {
	ibsmctl gen fat-tree aggregation=1 >fabric.topo
	as_planned < <(ibsmctl export csv fabric.topo | grep -v Aggregation)
	as_planned < <(ibsmctl export csv fabric.topo)
}

# shellcheck disable=SC2016
@test "an ambiguous list is refused, with the line and the cause" {
	rails
	refused ':1: cannot tell' '"Device" (column 2)' '"Port" (column 4)' \
		< <(sheet 'Device,Device,Port,Port' 'print $1 "," $3 "," $2 "," $4')
	refused ':2: cannot tell' '"Port" (column 5)' \
		< <(sheet 'Cables\nDevice,Port,Device,Port,Port' 'print $0 ",3"')
	refused ':33: port 1 of "spine0" has another cable in line 1' < <(cat list - <<<'spine0,1,leaf3,9')
	refused ':33: "21-Jan" is no port' < <(cat list - <<<'spine0,21-Jan,leaf3,9')
	refused ':33: "spine0:7" and "8" are two ports' < <(cat list - <<<'spine0:7,8,leaf3,9')
	refused ':2: "leaf3 Eth1/2" is no port of a switch' <<<$'From,To\nspine0:1,leaf3 Eth1/2'
	refused ':2: "leaf3:300" ends in no port' <<<$'From,To\nspine0:1,leaf3:300'
	refused ':33: "uplink" is no port of a switch' < <(cat list - <<<'spine0,uplink,leaf3,9')
	refused ':33: port "8" has no device' < <(cat list - <<<',8,leaf3,9')
	refused ':33: a quotation mark' < <(cat list - <<<'"spine0,8,leaf3,9')
	refused ':34: "2.5E+15" is no GUID' < <(cut -d, -f2,4,7,9 own.csv; echo 2.5E+15,1,0x1234,1)
	refused 'expected a saved topology, or a cable list' <<<'nothing of the kind'
	refused 'expected a saved topology, or a cable list' </dev/null
}

@test "an adapter on another rail, and a host with too few, are warnings without any plan" {
	ibsmctl gen rail radix=16 pods=8 rails=4 >good.topo
	run -0 ibsmctl diag good.topo --json
	holds '.findings == [] and (.checked | index("rail"))'
	sed 's/03 mlx5_0/03 x/; s/03 mlx5_2/03 mlx5_0/; s/03 x/03 mlx5_2/' good.topo >crossed.topo
	run -0 ibsmctl diag crossed.topo --json
	holds '[.findings[] | .check, .cases[].places[0].name] == ["rail", "node00003 mlx5_0", "node00003 mlx5_2"]'
	holds '.findings[0].cases[0].text | test("this adapter on \"leaf0\"")'
	sed 's/node00009 mlx5_1/login1 mlx5_0/' good.topo >short.topo
	run -0 ibsmctl diag short.topo --json
	holds '[.findings[].cases[].text] | length == 1 and (.[0] | test("node00009. has 3 .* have 4"))'
	# It may only lack its description.
	sed 's/node00009 mlx5_1/MT4123 ConnectX6 Mellanox Technologies/' good.topo >nameless.topo
	run -0 ibsmctl diag nameless.topo --json
	holds '[.findings[] | select(.check == "rail")] == []'
}

@test "export slurm-block joins the leaves that serve the same hosts, in spite of a stray cable" {
	ibsmctl gen rail radix=16 pods=8 rails=4 |
		sed 's/00 mlx5_1/x/; s/15 mlx5_1/00 mlx5_1/; s/node000x/node00015 mlx5_1/' >fabric.topo
	run -0 ibsmctl export slurm-block fabric.topo
	[ "${lines[*]:1}" = "BlockName=block1 Nodes=node[00000-00007] BlockName=block2 Nodes=node[00008-00015] BlockSizes=8" ]
	run -0 ibsmctl export slurm-block - < <(ibsmctl gen fat-tree)
	[ "$(grep -c BlockName= <<<"$output") ${lines[-1]}" = "8 BlockSizes=4" ]
}
