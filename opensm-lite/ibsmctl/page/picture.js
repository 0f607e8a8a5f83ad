// Draws the switches and their cables, and the histogram. Outside text only ever becomes text nodes.

const LOAD_COLOURS = ["#b8c4d0", "#8fd0c4", "#4fb3c4", "#2b8cbe", "#2f62ad", "#4a3c9c", "#6a1b8a", "#30063f"];

function fill(element, attributes, children) {
	for (const [name, value] of Object.entries(attributes))
		if (name === "onclick")
			element.onclick = value;
		else if (value !== undefined)
			element.setAttribute(name, value);
	for (const child of children.flat())
		element.append(child);
	return element;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
	fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const counted = (count, one, several = one + "s") => `${count.toLocaleString("en")} ${count === 1 ? one : several}`;
const shade = (load, most) => Math.ceil(load / (most || 1) * (LOAD_COLOURS.length - 1));

function shortName(node) {
	const name = node.name.replace(/^MF0;([^:]+):.*/, "$1") || node.guid;
	return name.length > 20 ? name.slice(0, 19) + "\u2026" : name;
}

class Picture {
	constructor(fabric, onChoice) {
		this.fabric = fabric;
		this.onChoice = onChoice;
		this.element = document.getElementById("picture");
		this.frame = this.element.parentElement;
		this.rows = fabric.layered ? layOutLevels(fabric.switches) : layOutFreely(fabric.switches);
		this.zoom = 1;
		this.focus = [];
	}

	// A tree only grows wider.
	measure() {
		const count = this.fabric.switches.length, room = this.frame.clientWidth;
		this.width = room * this.zoom;
		if (this.rows) {
			this.height = 150 + (this.rows.length - 1) * 210;
			this.box = { left: 10, top: 40, width: this.width - 20, height: this.height - 150 };
		} else {
			this.height = Math.min(680, 160 + 40 * count) * this.zoom;
			const width = Math.min(this.width - 120, 1.6 * this.height);
			this.box = { left: (this.width - width) / 2, top: 30, width, height: this.height - 70 };
		}
	}

	at(node) {
		return [Math.round(10 * (this.box.left + node.x * this.box.width)) / 10,
			Math.round(this.box.top + node.y * this.box.height)];
	}

	roomFor(node) {
		return this.rows ? this.box.width / this.rows[node.level].length
			: Math.sqrt(this.box.width * this.box.height / this.fabric.switches.length);
	}

	segment([a, b]) {
		const [from, to] = [this.at(a), this.at(b)];
		// Within a level, a straight line would hide behind the switches.
		return this.rows && a.level === b.level
			? `M${from}Q${(from[0] + to[0]) / 2},${from[1] - 60} ${to}` : `M${from}L${to}`;
	}

	// One path for each colour keeps ten thousand cables quick. The busiest lie on top, and the
	// rarer a colour is, the thicker.
	cablePaths(cables) {
		const paths = LOAD_COLOURS.map(() => new Set());
		for (const cable of cables)
			paths[shade(Math.max(...cable.loads), this.fabric.mostLoad)].add(this.segment(cable.nodes));
		return paths.map((segments, i) => svg("path", {
			d: [...segments].join(""),
			stroke: LOAD_COLOURS[i],
			"stroke-width": Math.max(0.1, Math.min(1.5, 0.25 * this.width / Math.sqrt(this.zoom) / segments.size)),
		}));
	}

	label(node, text, below) {
		const [x, y] = this.at(node), upright = this.roomFor(node) >= (this.rows ? 7 * text.length : 0);
		const at = y + (this.rows && node.level ? -11 : below);
		if (upright)
			return svg("text", { x, y: at, "text-anchor": "middle" }, text);
		return svg("text", { transform: `translate(${x - 4},${y + below - 8}) rotate(90)` }, text);
	}

	drawSwitch(node) {
		const [x, y] = this.at(node), room = this.roomFor(node);
		const width = Math.max(1, Math.min(this.rows ? 28 : 16, room * (this.rows ? 0.75 : 0.25)));
		const tall = this.rows ? 12 : width, hosts = node.hosts.length;
		const pile = hosts && Math.max(2, 1.5 * tall * hosts / this.fabric.mostHosts * (this.rows ? 1 : 0.5));
		const group = svg("g", { onclick: () => this.onChoice(node) },
			svg("title", {}, `${node.name}\n${counted(hosts, "host")}`),
			svg("rect", { class: `switch ${node.severity ?? ""}`, x: x - width / 2, y: y - tall / 2, width, height: tall }));
		if (hosts)
			group.append(svg("rect", { class: `hosts ${node.hostSeverity ?? ""}`, x: x - width / 2, y: y + tall / 2 + 1, width, height: pile }));
		if (node.severity || node.hostSeverity)
			group.append(svg("circle", { class: `mark ${worse(node.severity, node.hostSeverity)}`, cx: x + width / 2, cy: y - tall / 2, r: 4 }));
		if (room >= (this.rows ? 13 : 80))
			group.append(this.label(node, shortName(node), this.rows ? (hosts ? 38 : 20) : tall / 2 + pile + 13));
		return group;
	}

	captions() {
		return this.rows.flatMap((row, level) => {
			const hosts = row.reduce((sum, node) => sum + node.hosts.length, 0);
			const text = `${level ? `Level ${level + 1}` : "Leaves"}: ${counted(row.length, "switch", "switches")}`;
			return svg("text", { class: "caption", x: 8, y: this.at(row[0])[1] - 26 }, hosts ? `${text}, ${counted(hosts, "host")}` : text);
		});
	}

	draw() {
		const { trunks, switches, faultyPairs } = this.fabric;
		this.measure();
		this.overlay = svg("g", {});
		this.element.replaceChildren();
		fill(this.element, { width: this.width, height: this.height }, [
			svg("g", { class: "cables" }, this.cablePaths(trunks)),
			faultyPairs.map(({ nodes, severity }) => svg("path", { class: `fault ${severity}`, d: this.segment(nodes) })),
			this.overlay, switches.map((node) => this.drawSwitch(node)), this.rows ? this.captions() : [],
		]);
		this.highlight(this.focus);
	}

	// Rings the switches; of one or two, it also brings out the cables.
	highlight(switches) {
		const few = switches.length > 0 && switches.length <= 2;
		const cables = few ? this.fabric.trunks.filter((cable) => cable.nodes.some((node) => switches.includes(node))) : [];
		this.focus = switches;
		this.element.classList.toggle("focused", few);
		this.overlay.replaceChildren(...this.cablePaths(cables),
			...switches.map((node) => svg("circle", { class: "ring", cx: this.at(node)[0], cy: this.at(node)[1], r: Math.min(22, 9 + this.roomFor(node) / 3) })));
	}

	reveal(node) {
		const [x, y] = this.at(node);
		this.frame.scrollTo(x - this.frame.clientWidth / 2, y - this.frame.clientHeight / 2);
	}

	zoomBy(factor) {
		const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.frame;
		const middle = { x: (scrollLeft + clientWidth / 2) / this.width, y: (scrollTop + clientHeight / 2) / this.height };
		this.zoom = Math.max(1, Math.min(64, this.zoom * factor));
		this.draw();
		this.reveal(this.focus[0] ?? middle);
	}
}

const worse = (one, other) => one === "error" ? one : other ?? one;

function drawHistogram(element, loads, most) {
	const magnitude = 10 ** Math.max(0, Math.floor(Math.log10(most / 24)));
	const step = [1, 2, 5, 10, 20].map((factor) => factor * magnitude).find((size) => 24 * size > most);
	const bins = new Array(Math.floor(most / step) + 1).fill(0);
	for (const load of loads)
		bins[Math.floor(load / step)]++;
	const tallest = Math.max(...bins), width = 860 / bins.length;
	bins.forEach((count, i) => {
		const x = 20 + i * width, height = count && Math.max(2, 135 * count / tallest);
		element.append(svg("rect", { x: x + 1, y: 150 - height, width: width - 2, height, fill: LOAD_COLOURS[shade(Math.min(most, (i + 1) * step - 1), most)] },
			svg("title", {}, `${counted(count, "link")} with ${i * step} to ${(i + 1) * step - 1} pairs`)));
		if (count)
			element.append(svg("text", { x: x + width / 2, y: 146 - height }, String(count)));
		if (i % 2 === 0)
			element.append(svg("text", { x: step > 1 ? x : x + width / 2, y: 164 }, (i * step).toLocaleString("en")));
	});
	element.append(svg("path", { d: "M20,150H880", stroke: LOAD_COLOURS[0] }),
		svg("text", { x: 450, y: 184 }, "pairs of hosts whose route crosses the link"));
}
