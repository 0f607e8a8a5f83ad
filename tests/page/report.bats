#!/usr/bin/env bats
# The page of `ibsmctl report` in a browser, from a file, a scan and a daemon.

load ../cli/common
load ../sim/common
load browser

setup_file() {
	browser_start "$BATS_FILE_TMPDIR"
}

teardown_file() {
	browser_stop
}

# report NAME SHAPE...: writes NAME.topo and NAME.html.
report() {
	ibsmctl gen "${@:2}" >"$1.topo"
	ibsmctl report "$1.topo" -o "$1.html"
}

# without NAME <TOPOLOGY: that switch, its cables and its hosts.
without() {
	awk -v RS= -v ORS='\n\n' -v name="\"$1\"" '
	!(/Switch/ && $0 ~ "# " name " (base|enhanced)") && !(/Ca\t/ && index($0, name)) {
		gsub("\n\\[[^\n]*" name "[^\n]*", "")
		print
	}'
}

# Switches are renamed so that neither their names nor their order say where they are.
disguised() {
	awk -v OFS='"' -F'"' '$4 ~ /^(sw|leaf|spine|core)[0-9]/ {
		if (!($4 in names)) names[$4] = "x" ++count * 389 % 1009
		$4 = names[$4]
	} 1'
}

# leads_to_port LABEL: a click on the first case shows the port in the picture and in the table.
leads_to_port() {
	click '#findings a'
	expect "[texts('#detail-title')[0], labels().includes('$1')]" "[\"$1\",true]"
	expect "['#picture', '#detail-title', '#detail tr[aria-current]'].map(seen)" '[true,true,true]'
}

@test "the verdict comes first, with the cluster and what was not checked; nothing else is loaded" {
	report tree fat-tree levels=3 radix=8 failed=4
	run -1 grep -E '(src|href)=|url\(|@import' tree.html
	browse tree.html
	expect "[document.title, seen('#verdict, #facts, #gaps')]" '["tree.topo: Working, with 1 warning",true]'
	run -0 ask "texts('header')[0]"
	says "The file tree.topo" "128 hosts (node00000 to node00127)" "Not checked: routes, port states"
	expect "[all('#findings li').length, seen('#findings li')]" '[4,true]'
	expect "texts('.histogram .number').reduce((sum, count) => sum + Number(count), 0)" 252
	expect "performance.getEntriesByType('resource').length" 0
}

@test "a finding leads to its port, which is down, in the picture and the table side by side" {
	report tree fat-tree levels=3 radix=20 failed=1
	local port
	port=$(ibsmctl diag tree.topo --json | jq -r '.findings[0].cases[0].places[0] | "\(.name) port \(.port)"')
	browse tree.html 1400 600
	leads_to_port "$port"
	expect "[all('.ports tbody tr').length, /missing: .* down/.test(texts('#detail tr[aria-current]'))]" '[20,true]'
	expect "pen.canvas.getBoundingClientRect().right <= all('#detail')[0].getBoundingClientRect().left" true
	expect "['#b26200', '#ffe14d'].map((colour) => pixelsOn(trunks.find(({ gone }) => gone), colour) > 0)" '[true,true]'

	browse tree.html 380 700
	leads_to_port "$port"
	expect "[document.documentElement, all('#detail-body')[0]].map((box) => box.scrollWidth - box.clientWidth)" '[0,0]'
	expect "[all('.ports tbody tr').every((row) => row.offsetHeight < 50), inSight(document.activeElement)]" '[true,true]'
	leads_to_port "$port"
}

@test "a port without a cable is in its switch's table" {
	ibsmctl gen fat-tree radix=8 | without spine1 | ibsmctl report - -o tree.html
	browse tree.html
	click_at "pointAt('leaf3')"
	expect "[texts('#detail-title')[0], seen('.ports')]" '["leaf3",true]'
	expect "texts('.ports .down')" '["6 no link down"]'
}

@test "a search finds what ibsmctl names" {
	local name guid lid names=(leaf1 LEAF1 node00003 'node00003 mlx5_0' 'node[00001-00003,00007],leaf2' '*af[12]'
		'spine?' leaf1:3 leaf1/3 'leaf1[3]' 'leaf1 port 3' 'leaf[1-2]:4' leaf1--spine0 'spine1 -- leaf[0-1]')
	ibsmctl gen fat-tree radix=6 | sed 's/"leaf2"/"MF0;leaf2:MQM8700\/U1"/' >plain.topo
	sim_start "$PWD/plain.topo" "$PWD"
	bring_up --lmc 1
	ibsmctl save --state-dir sm >tree.topo
	guid=$(grep -m1 -oP '^\[1\]\(\K\w+' tree.topo)
	guid=$(printf %016x "0x$guid")
	names+=("0x$guid" "${guid^^}" "H-$guid" "${guid:0:4}:${guid:4:4}:${guid:8:4}:${guid:12}" "$(grep -m1 -oP 'S-\w+' tree.topo)")
	lid=$(($(grep -m1 -oP '# lid \K\d+(?= lmc 1)' tree.topo) + 1))
	names+=("$lid" "lid $lid" "$(printf 0x%x "$lid")")
	ibsmctl report --state-dir sm -o tree.html
	for name in "${names[@]}"; do
		ibsmctl nodes --state-dir sm --json "$name" | jq -c '[.nodes[].guid] | unique | select(. != [])'
	done >wanted
	browse tree.html
	ask "[...arguments].map((name) => found(name).map((spot) => spot.split(':')[0]))" "${names[@]}" | jq -c '.[] | unique' | diff wanted -
	expect "['leaf1:3', 'leaf1--spine0', 'leaf1:7', '[z-a]*'].map((name) => found(name).map((spot) => spot.slice(19)).join())" '["3","4","",""]'

	press / "$guid"
	expect "[/^node/.test(texts('#detail-title')), labels().includes(texts('#detail-title')[0]), seen('#detail tbody tr')]" '[true,true,true]'
	press Escape
	press 'node[00016-00019]'
	expect "texts('#detail-title, #detail-head')" '["2 matches","Not in this fabric: node00018, node00019"]'
}

@test "every place has an address, and a way back" {
	report tree fat-tree radix=8 failed=1
	browse 'tree.html#by=speed'
	click_at "pointAt('leaf3')"
	click '#detail a' node00013
	local place
	place=$(ask location.hash | jq -r .)
	click '#back'
	wait_until 10 expect "texts('#detail-title')" '["leaf3"]'
	webdriver POST /back >/dev/null
	expect "all('#detail')[0].hidden" true
	browse "tree.html$place"
	expect "[texts('#detail-title')[0], page.menu.value]" '["node00013 mlx5_0","speed"]'
	# One who was sent the link has no earlier place, and stays in the report.
	browse 'tree.html#find=leaf3'
	click '#back'
	expect "all('#detail')[0].hidden" true
}

@test "the keyboard reaches everything, and its focus is never lost" {
	report tree fat-tree radix=8 failed=1
	local focus="document.activeElement.closest('#findings, #detail, #picture, #search')?.id"
	browse tree.html
	press Tab Enter
	expect "[$focus, seen('#detail')]" '["findings",true]'
	press / leaf3 Enter Tab Enter
	expect "[$focus, texts('#detail-title')[0]]" '["detail","node00012 mlx5_0"]'
	press Escape
	expect "$focus" '"search"'
	press Tab Tab Tab Tab Tab 0 + Right
	expect "[$focus, camera.zoom]" '["picture",2]'
}

@test "the focus does not hide under the table's headings" {
	report tree fat-tree radix=24
	browse 'tree.html#find=leaf3:24' 380 700
	expect "all('.ports th a').reverse().filter((link) => { link.focus(); return !inSight(link); }).length" 0
}

@test "a window that is low leaves room for the picture beside the table" {
	report tree fat-tree levels=3 radix=8 failed=1
	browse tree.html 900 600
	click '#findings a'
	expect "[camera.height > 200, seen('#detail tr[aria-current]')]" '[true,true]'
}

@test "where missing cables cannot be told, the verdict does not vouch for them" {
	report torus torus sides=5x5 failed=1
	report tree fat-tree radix=8
	ibsmctl report torus.topo --expect torus.topo -o planned.html
	local name
	for name in torus:true tree:false planned:false; do
		browse "${name%:*}.html"
		expect "texts('#gaps')[0].includes('missing cables')" "${name#*:}"
	done
}

@test "a large tree is dragged and zoomed, and shows more from near" {
	report tree fat-tree levels=3 radix=20
	browse tree.html
	expect "labels().filter((text) => /^(leaf|node)/.test(text))" '[]'
	local before
	before=$(ask "pointAt('leaf100')[0]")
	wheel "pointAt('leaf100')" -720
	wait_until 10 expect camera.zoom 8
	expect "[Math.abs(pointAt('leaf100')[0] - $before) < 6, labels().includes('leaf100'), labels().includes('Pod 11')]" '[true,true,true]'
	before=$(ask "pointAt('leaf100')[0]")
	drag "pointAt('leaf100')" -150 0
	expect "[pointAt('leaf100')[0] - $before, all('#detail')[0].hidden]" '[-150,true]'
	wheel "pointAt('leaf100')" -600
	wait_until 10 expect "labels().includes('1  node01000 mlx5_0')" true
	click '#zoom-all'
	expect "stations.every((one) => camera.shows(geometry.at(one)))" true
}

@test "a director's chips lie in their chassis, and their labels keep the slot" {
	ibsmctl gen fat-tree levels=3 radix=8 | sed -E 's|"spine([0-9]+)"|"MF0;ib-director-hall2-row14:MCS8500/L\1/U1"|
		s|"core([0-9]+)"|"MF0;ib-director-hall2-row14:MCS8500/S\1/U1"|' >director.topo
	ibsmctl report director.topo -o director.html
	browse director.html
	expect "shape()" '"Tree of 3 levels, 1 chassis; 1 boxes of 48; 0 hidden"'
	expect "new Set(labels().filter((text) => /^ib-director-hall2-row14.[LS]\d+.U1$/.test(text))).size" 48
	expect "labels().includes('Chassis ib-director-hall2-row14')" true
}

@test "rails are found, whatever hosts call their adapters" {
	ibsmctl gen fat-tree radix=8 | awk -v OFS='"' -F'"' '$4 ~ /^node/ {
		leaf = int(substr($4, 5) / 4)
		$4 = "gpu" int(leaf / 4) substr($4, 5) % 4 (leaf < 4 ? " mlx5_" leaf : " HCA-" leaf)
	} 1' >rails.topo
	ibsmctl report rails.topo -o rails.html
	browse rails.html
	expect "camera.layout.boxes.map(({ title, members }) => title + ' ' + members.map(({ name }) => name)).slice(0, 2)" \
		'["Rail 1 leaf0,leaf4","Rail 2 leaf1,leaf5"]'
}

@test "the cabling alone gives the layout, though cables and a switch are missing" {
	local shape lost wanted
	while IFS='|' read -r shape lost wanted; do
		read -ra shape <<<"$shape"
		ibsmctl gen "${shape[@]}" failed=3% | without "$lost" | disguised >fabric.topo
		ibsmctl report fabric.topo -o fabric.html
		browse fabric.html
		expect "[shape(), camera.layout.kind === 'grid' ? crooked() : 0]" "[\"$wanted; 0 hidden\",0]"
	done <<-'SHAPES'
		fat-tree levels=3 radix=8|spine5|Tree of 3 levels, 8 pods, 4 planes; 12 boxes of 4,7,8
		torus sides=8x6|sw9|Torus 8 × 6; 0 boxes of 
		torus sides=3x4x5|sw9|Torus 5 × 4 × 3; 3 boxes of 19,20
		torus sides=4x4x4|sw9|Torus 4 × 4 × 4; 4 boxes of 15,16
		hyperx sides=5x7|sw9|HyperX 7 × 5; 0 boxes of 
		dragonfly size=6 global=2|sw9|Dragonfly of 13 groups; 13 boxes of 5,6
		random switches=40 degree=5|sw9|Placed by distance in hops; 0 boxes of 
	SHAPES
}

@test "a dragonfly+ is a ring of its pods" {
	# Four groups of three leaves and three spines; a spine leads to its like in each other group.
	awk 'function cable(a, b) { line[a] = line[a] "[" ++ports[a] "] \"" b "\"[" ++ports[b] "]\n"
		line[b] = line[b] "[" ports[b] "] \"" a "\"[" ports[a] "]\n" }
	function id(kind, number) { return sprintf("%s-%016x", kind, number) }
	BEGIN {
		for (i = 0; i < 12; i++) {
			for (j = 0; j < 3; j++) {
				cable(id("S", 100 + i), id("H", 1000 + 10 * (3 * i + j)))
				cable(id("S", 100 + i), id("S", 200 + i - i % 3 + j))
			}
			for (j = i + 3; j < 12; j += 3) cable(id("S", 200 + i), id("S", 200 + j))
		}
		for (node in line) printf "%s %d \"%s\" # \"%s\"\n%s\n", node ~ /^S/ ? "Switch" : "Ca", ports[node], node, node, line[node]
	}' | ibsmctl report - -o groups.html
	browse groups.html
	expect "shape()" '"Dragonfly+ of 4 groups; 4 boxes of 6; 0 hidden"'
}

@test "a slow cable is darker and thicker, and is listed" {
	ibsmctl gen fat-tree radix=8 | awk '/^Switch/ { own = $0 }
		(own ~ /"leaf2"/ && /"spine1"/) || (own ~ /"spine1"/ && /"leaf2"/) { sub(/4xEDR/, "1xEDR") } 1' >slow.topo
	ibsmctl report slow.topo -o slow.html || (($? == 1))
	browse slow.html
	press / Tab Speed
	expect "[texts('.histogram tr'), texts('.worst .number'), /leaf2/.test(texts('.worst a')), location.hash]" \
		'[["4xEDR 63","1xEDR 1"],["1xEDR"],true,"#by=speed"]'
	expect "all('#legend i').slice(0, 2).map((swatch) => swatch.offsetHeight)" '[2,5]'
}

@test "what a plan has and the fabric lacks is drawn where it was" {
	ibsmctl gen torus sides=5x5 >plan.topo
	without sw12 <plan.topo >torus.topo
	run -1 ibsmctl report torus.topo --expect plan.topo -o torus.html
	browse torus.html
	expect "[shape(), crooked(), station('sw12').gone, station('sw12').neighbours.length]" '["Torus 5 × 5; 0 boxes of ; 0 hidden",0,true,4]'
	expect "stations.filter(({ severity }) => severity).map(({ label }) => label)" '["sw12"]'
	click_at "pointAt('sw13')"
	expect "texts('.ports tr.error').map((row) => row.includes('missing: sw12'))" '[true]'
	ibsmctl gen fat-tree levels=3 radix=6 >plan.topo
	without spine4 <plan.topo | without leaf10 >tree.topo
	ibsmctl export csv plan.topo | cut -d, -f1,4,6,9 >names.csv
	for plan in plan.topo names.csv; do
		run -1 ibsmctl report tree.topo --expect "$plan" -o tree.html
		browse tree.html
		expect "['spine4', 'leaf10'].map(station).map(({ gone, y, cluster }) => [gone, y, cluster.box.title])" \
			'[[true,1,"Pod 2"],[true,2,"Pod 4"]]'
		click_at "pointAt('spine4')"
		expect "[texts('#detail-title')[0], all('.ports .down').length]" '["spine4",6]'
	done
	without leaf6 <plan.topo | without leaf7 | without leaf8 | without spine6 | without spine7 | without spine8 >tree.topo
	run -1 ibsmctl report tree.topo --expect plan.topo -o tree.html
	browse tree.html
	expect "shape()" '"Tree of 3 levels, 6 pods, 3 planes; 9 boxes of 3,6; 0 hidden"'
}

@test "of a fabric that cannot be routed, no load is stated" {
	run -1 ibsmctl report "$INPUTS/bad-two-subnets.topo" -o two.html
	browse 'two.html#find=plane-1'
	run -0 ask "texts('#scale, #legend, .ports thead').join('|')"
	says "Not known, since the fabric could not be routed: the topology holds 2" "none to show"
	holds 'endswith("|Port Leads to Rate") and (test("crosses|pairs") | not)'
}

@test "paper gets every case and the whole picture, whatever the screen shows" {
	report tree fat-tree levels=3 radix=12 failed=30
	browse tree.html
	wheel "pointAt('leaf30')" -720
	print_to tree.pdf
	[ "$(pdftotext tree.pdf - | xargs | grep -o 'where its peers have' | wc -l)" -eq \
		"$(ibsmctl diag tree.topo --json | jq '[.findings[].cases[].text | select(test("where its peers"))] | length')" ]
	# Names that only the picture has, from both of its sides.
	run -0 pdftotext tree.pdf -
	says "Pod 1" "Pod 12" "Plane 1" "Plane 6" "Leaves: 72"
}

@test "descriptions and addresses stay text" {
	local name="</script><img src=x onerror=document.body.remove()><!--'\&"
	ibsmctl gen torus sides=4x4 | sed "s|\"sw[12]\"|\"$name\"|" >'<img>.topo'
	ibsmctl report '<img>.topo' >torus.html
	browse 'torus.html#find=<img/src=y>'
	expect "[all('img').length, texts('#detail-title')[0].length]" '[0,26]'
	click '#findings a'
	run -0 ask "[all('img').length, texts('#detail-title')[0], texts('#facts b')[0]]"
	# shellcheck disable=SC2016
	holds --arg name "${name/\\/}" '.[0] == 0 and (.[1] | startswith($name)) and .[2] == "<img>.topo"'
}

@test "a description cannot turn the port's number round" {
	ibsmctl gen fat-tree radix=24 | sed 's/"leaf3"/"leaf3\xe2\x80\xae\xe2\x81\xa7"/' | ibsmctl report - -o tree.html
	browse 'tree.html#find=leaf3*:12'
	expect "texts('#detail-title')" '["leaf3?? port 12"]'
}

@test "the smallest fabrics have a picture" {
	report ring ring switches=3 hosts=1
	browse ring.html
	expect "labels().filter((text) => /^sw/.test(text)).length" 3
	printf 'Ca 1 "H-000000000000000%s" # "%s"\n[1](%s) "H-000000000000000%s"[1](%s) # lid 0 lmc 0 "%s" lid 0 4xEDR\n\n' \
		2 one 3 4 5 other 4 other 5 2 3 one >pair.topo
	ibsmctl report pair.topo -o pair.html
	browse 'pair.html#find=one:1'
	expect "[labels().includes('other'), texts('.ports tbody td')[0]]" '[true,"other"]'
}

@test "the pages of a daemon and of a scan lead to a pulled cable, and the daemon's to errors and a dead switch" {
	fabric fat-tree radix=8
	bring_up --counter_interval 1
	local daemon=(--state-dir "$SIM_DIR/sm")
	finds() { ibsmctl diag "${daemon[@]}" | grep -q "$1"; }
	sim_console "Unlink \"$(id_of leaf3)\"[6]"
	wait_until 20 finds 'leaf3'
	SIM_HOST=$(id_of node00009) sim_run ibsmctl report --scan -o "$PWD/scan.html"
	browse scan.html
	leads_to_port "leaf3 port 6"
	run -0 ask "texts('header, #colour, #scale').join('|')"
	says "A scan from $HOSTNAME" "Not checked: " flapping "|Route load Speed"

	polled() { ibsmctl diag "${daemon[@]}" --json | jq -e '.checked | index("error_counters")'; }
	wait_until 20 polled
	sim_console "PerformanceSet \"$(id_of leaf1)\"[7] PortCounters.SymbolErrorCounter=700"
	sim_console "Unlink \"$(id_of leaf5)\""
	wait_until 20 finds 'symbol_errors'
	wait_until 20 finds 'A switch is gone'
	run -1 ibsmctl report "${daemon[@]}" -o daemon.html
	browse 'daemon.html#by=errors'
	leads_to_port "leaf1 port 7"
	expect "[texts('#colour option').join(), texts('.worst tr')[0], texts('#detail tr[aria-current] .number')[0]]" \
		'["Route load,Speed,Traffic,Congestion,Errors","leaf1 port 7 – spine2 700","700"]'
	expect "trunks.filter(({ gone }) => gone).length" 5
	# The simulator carries no traffic.
	ask "trunks[0].readings = [[1e9, 80, 0, 0], [11e9, 880, 250, 0]]" >/dev/null
	press / Tab Traffic
	expect "[texts('.histogram tr').pop(), texts('.worst .number')[0]]" '["80% or more 1","88.0 Gb/s"]'
	press / Tab Congestion
	expect "[texts('.histogram tr')[3], texts('.worst .number')[0]]" '["20–50% 1","25.0%"]'
	expect "[station('leaf4').x < station('leaf5').x, station('leaf5').x < station('leaf6').x, station('leaf5').y]" '[true,true,1]'
	click '#findings a' leaf5
	expect "[texts('.ports .down').filter((row) => /missing: (node|spine)/.test(row)).length, texts('#facts')[0].split(',')[0]]" \
		"[8,\"The daemon on $HOSTNAME\"]"
}
