// Fills the page from the diagnosis.

const MATCHES_SHOWN = 30;
const byId = (id) => document.getElementById(id);
const diagnosis = JSON.parse(byId("data").textContent);

function readFabric({ nodes, cables: rows, switches: switchCount, layered }) {
	for (const node of nodes)
		Object.assign(node, { cables: [], neighbours: [], hosts: [], cases: [] });
	const switches = nodes.slice(0, switchCount), trunks = [];
	for (const [a, portA, loadA, b, portB, loadB, rate] of rows) {
		const cable = { nodes: [nodes[a], nodes[b]], ports: [portA, portB], loads: [loadA, loadB], rate };
		cable.nodes.forEach((node, side) => node.cables.push({ cable, side, port: cable.ports[side] }));
		if (b < switchCount && a !== b) {
			trunks.push(cable);
			nodes[a].neighbours.push(nodes[b]);
			nodes[b].neighbours.push(nodes[a]);
		} else if (a < switchCount && b >= switchCount && !nodes[b].aggregation) {
			nodes[a].hosts.push(nodes[b]);
		}
	}
	return {
		nodes, switches, trunks, layered, faultyPairs: [],
		byGuid: new Map(nodes.map((node) => [node.guid, node])),
		mostLoad: trunks.reduce((most, cable) => Math.max(most, ...cable.loads), 0),
		mostHosts: switches.reduce((most, node) => Math.max(most, node.hosts.length), 1),
	};
}

const fabric = readFabric(diagnosis.picture);
const isSwitch = (node) => node.type === "switch";
const switchesOf = (node) => isSwitch(node) ? [node] : node.cables.map(({ cable }) => cable.nodes[0]).filter(isSwitch);
const nodesOf = (one) => one.places.map((place) => fabric.byGuid.get(place.guid)).filter(Boolean);
const link = (text, onclick) => html("button", { class: "link", onclick }, text);

function markFaults({ check, severity }, one) {
	const nodes = nodesOf(one);
	for (const node of new Set(nodes))
		node.cases.push({ severity, text: one.text });
	if (check === "duplicate_description")
		return;
	for (const place of one.places) {
		const node = fabric.byGuid.get(place.guid);
		if (!node)
			continue;
		const cable = node.cables.find(({ port }) => port === place.port)?.cable;
		const mark = isSwitch(node) ? "severity" : "hostSeverity";
		for (const home of switchesOf(node))
			home[mark] = worse(home[mark], severity);
		if (cable && !cable.severity && cable.nodes.every(isSwitch))
			fabric.faultyPairs.push({ nodes: cable.nodes, severity });
		if (cable)
			cable.severity = worse(cable.severity, severity);
	}
	if (["missing_cable", "plan_missing"].includes(check) && nodes.length === 2 && nodes.every(isSwitch))
		fabric.faultyPairs.push({ nodes, severity });
}

function cableRow({ cable, side, port }) {
	const peer = cable.nodes[1 - side];
	const cells = [port, link(peer.name || peer.guid, () => choose(peer)), cable.ports[1 - side], cable.rate,
		cable.loads[side].toLocaleString("en"), cable.loads[1 - side].toLocaleString("en")];
	return html("tr", { class: cable.severity }, cells.map((cell) => html("td", {}, cell)));
}

function choose(node, others = []) {
	const homes = [...new Set([node, ...others].flatMap(switchesOf))];
	const headings = ["Port", "Leads to", "Its port", "Rate", "Load out", "Load in"];
	picture.highlight(homes);
	if (homes.length)
		picture.reveal(homes[0]);
	byId("detail").replaceChildren(html("h3", {}, node.name || node.guid),
		html("p", { class: "quiet" }, `${node.type}, GUID ${node.guid}, LID ${node.lids.join(", ") || "none"}`),
		...node.cases.map(({ severity, text }) => html("p", { class: severity }, text)),
		html("table", {}, html("tr", {}, headings.map((heading) => html("th", {}, heading))),
			node.cables.sort((a, b) => a.port - b.port).map(cableRow)));
}

function search() {
	const text = byId("search").value.trim().toLowerCase();
	const byLid = (node) => node.lids.includes(Number(text));
	const fits = (node) => node.name.toLowerCase().includes(text) || (text.length > 3 && node.guid.includes(text));
	const found = text ? [...new Set([...fabric.nodes.filter(byLid), ...fabric.nodes.filter(fits).sort(byName)])] : [];
	byId("detail").replaceChildren();
	byId("matches").replaceChildren(text && html("span", { class: "quiet" }, counted(found.length, "match", "matches")),
		...found.slice(0, MATCHES_SHOWN).map((node) => link(node.name || node.guid, () => choose(node))));
	picture.highlight([...new Set(found.flatMap(switchesOf))]);
	if (found.length === 1)
		choose(found[0]);
}

function caseItem(one) {
	const [first, ...others] = nodesOf(one);
	return html("li", {}, !first ? one.text : link(one.text, () => {
		choose(first, others);
		byId("fabric").scrollIntoView();
	}));
}

function showFinding(finding, index) {
	const omitted = finding.count - finding.cases.length;
	byId("findings").append(html("details", { class: finding.severity, open: index < 3 ? "" : undefined },
		html("summary", {}, html("b", {}, finding.severity === "error" ? "Error: " : "Warning: "), finding.summary,
			html("span", { class: "quiet" }, ` ${counted(finding.count, "case")}, ${finding.check}`)),
		html("ul", {}, finding.cases.map(caseItem), omitted ? html("li", {}, `and ${omitted} more`) : []),
		html("p", {}, html("b", {}, "What to do: "), finding.remedy)));
}

function showVerdict() {
	const { verdict, errors, warnings, source, unjudged = [] } = diagnosis;
	const origin = { file: "a saved file", scan: "a scan", daemon: "the daemon" }[source];
	fill(byId("verdict"), { class: verdict }, [errors ? `Problems: ${counted(errors, "error")}, ${counted(warnings, "warning")}`
		: warnings ? `Working, with ${counted(warnings, "warning")}` : "Healthy: no findings",
	unjudged.length ? `; not judged: ${unjudged.map(({ text }) => text).join(", ")}` : ""]);
	byId("facts").append(`${counted(diagnosis.switches, "switch", "switches")}, ${counted(diagnosis.hosts, "host")}, `,
		`${counted(diagnosis.cables, "cable")}. From ${origin}, ${new Date(diagnosis.made_ms).toLocaleString()}.`,
		...(diagnosis.managers ?? []).map(({ where, state }) => html("div", {}, `Manager on ${where}: ${state}`)),
		html("div", {}, `Checked: ${diagnosis.checked.join(", ").replaceAll("_", " ")}.`));
}

function showLoads() {
	const { engine } = diagnosis.picture, loads = fabric.trunks.flatMap((cable) => cable.loads);
	const origin = !engine ? "the installed tables" : diagnosis.source === "file"
		? `the routes that the ${engine} engine would install` : `the routes of the ${engine} engine`;
	if (fabric.mostLoad) {
		byId("legend").append("Load 0 ", ...LOAD_COLOURS.map((colour) => html("i", { style: `background: ${colour}` })),
			` ${fabric.mostLoad.toLocaleString("en")}`);
		byId("load-note").append(`Each direction of each cable between switches, under ${origin}. This counts routes, not traffic.`);
		drawHistogram(byId("histogram"), loads, fabric.mostLoad);
	} else {
		byId("load-note").append("No route between hosts crosses a cable between switches.");
		byId("histogram").remove();
	}
	byId("legend").append(html("b", { class: "error" }, "\u25cf error"), html("b", { class: "warning" }, "\u25cf warning"),
		html("b", {}, html("i", { style: "background: #a9b6c6" })), " a switch's hosts");
}

for (const finding of diagnosis.findings)
	for (const one of finding.cases)
		markFaults(finding, one);
showVerdict();
diagnosis.findings.forEach(showFinding);
showLoads();

const picture = new Picture(fabric, choose);
picture.draw();
byId("search").oninput = search;
byId("zoom-in").onclick = () => picture.zoomBy(2);
byId("zoom-out").onclick = () => picture.zoomBy(0.5);
window.onresize = () => picture.draw();
