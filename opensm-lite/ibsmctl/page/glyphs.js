// Draws boxes, switches and their hosts, with as much detail as there is room for.
import { endOf, lossOf, worse } from "./fabric.js";
import { LINE } from "./geometry.js";
import { clamp } from "./lists.js";
import { around, INK, overlap, QUIET, TONES } from "./pen.js";
import { counted, spotLabel } from "./text.js";

const BOX = "#f1f4f8",
	BOX_EDGE = "#c3ccd6",
	HOST = "#a7b4c3",
	HALO = "#ffffffd9";
const MANY_SIGNS = 60;

/** @typedef {import("./pen.js").Pen} Pen */
/** @typedef {import("./geometry.js").Geometry} Geometry */

/** @param {Cable} cable */
const dropSeverity = (cable) => worse(cable.severity, cable.devices[1].severity);

/**
 * @param {Pen} pen
 * @param {Geometry} geometry
 * @param {Box[]} boxes
 * @param {boolean} opaque
 */
export function drawBoxes(pen, geometry, boxes, opaque) {
	for (const box of boxes) {
		const area = geometry.outline(box),
			radius = box.round ? (area.right - area.left) / 2 : 5;
		if (!overlap(area, pen.frame)) continue;
		pen.shape(area, { fill: box.inner ? "#fff" : opaque ? BOX : `${BOX}b0`, edge: BOX_EDGE, radius });
		pen.areas.push({
			...area,
			box,
			hint: `${box.title}: ${counted(box.members.length, "switch", "switches")}`,
		});
	}
}

/**
 * A caption stays in view for as long as its box does.
 * @param {Pen} pen
 * @param {Geometry} geometry
 * @param {Box[]} boxes
 */
export function drawCaptions(pen, geometry, boxes) {
	const { tree, layout, margin } = geometry.camera;
	for (const box of boxes) {
		const area = geometry.outline(box);
		const left = Math.max(area.left, tree ? margin.left - 8 : 0),
			right = Math.min(area.right, pen.frame.right);
		const room = (right - left) * (box.round ? 0.5 : 1);
		const text = [box.title, box.short].find(
			(one) => 1.1 * pen.widthOf(one.replace(/ \d$/, " 00")) + 2 <= room,
		);
		const y = box.round
			? (area.top + area.bottom) / 2
			: tree
				? area.top + 10
				: clamp(8, area.top - 8, area.bottom);
		if (text && overlap(area, pen.frame))
			pen.label(text, [(left + right) / 2, y], {
				colour: QUIET,
				bold: true,
				halo: box.inner ? "#fff" : tree || box.round ? BOX : HALO,
			});
	}
	if (tree) pen.fill({ ...pen.frame, right: margin.left - 10 }, "#fff");
	pen.labels = pen.labels.filter((label) => !tree || label.left > margin.left - 10);
	layout.rows.forEach((row, y) =>
		[row, row.split(":")[0]].some(
			(text) =>
				1.12 * pen.widthOf(text) + 4 < geometry.camera.ky &&
				pen.label(text, [10, Math.max(geometry.camera.y(y), y ? -99 : 0.6 * pen.widthOf(text) + 4)], {
					colour: QUIET,
					bold: true,
					turn: -1,
				}),
		),
	);
}

/**
 * A host is a cell in the colour of its cable, or an empty one if it is gone.
 * @param {Pen} pen
 * @param {Geometry} geometry
 * @param {Device} station
 * @param {import("./geometry.js").Form} form
 * @param {import("./wires.js").Wires} wires
 */
function drawHosts(pen, geometry, station, form, wires) {
	const { scale } = wires;
	const [x, y] = geometry.at(station),
		top = y + form.height / 2;
	const colourOf = (/** @type {number} */ grade) =>
		scale.grades[grade]?.notable ? scale.grades[grade].colour : HOST;
	if (form.hosts === "bar") {
		if (form.depth)
			pen.fill(
				{ ...around([x, y], form.width), top: top + 2, bottom: top + form.depth },
				colourOf(wires.worstDrops.get(station) ?? -1),
			);
		return;
	}
	if (form.hosts === "list" && form.depth)
		pen.fill(
			{
				...around([x, y], geometry.sizeOf(station).hostLabel + 42),
				top: top + 1,
				bottom: top + form.depth,
			},
			HALO,
		);
	station.drops.forEach((cable, i) => {
		const point = geometry.hostAt(station, i, form),
			grade = scale.gradeOf(cable),
			host = cable.devices[1];
		const area = around(point, form.cell - 1),
			severity = dropSeverity(cable);
		if (cable.gone) pen.shape(area, { fill: "#fff", edge: TONES[lossOf(cable)], radius: 0 });
		else pen.fill(area, severity ? TONES[severity] : colourOf(grade));
		if (form.hosts === "list") {
			const text = `${cable.ports[0]}  ${host.label}`,
				width = pen.widthOf(text);
			pen.label(text, [point[0] + 8 + width / 2, point[1]], {
				colour: severity ? TONES[severity] : INK,
			});
			Object.assign(area, {
				right: area.right + 6 + width,
				top: point[1] - LINE / 2,
				bottom: point[1] + LINE / 2,
			});
		}
		pen.areas.push({
			...area,
			spot: endOf(cable, 1),
			hint: `${host.label}, on ${spotLabel(endOf(cable, 0))}`,
		});
	});
}

/**
 * @param {Pen} pen
 * @param {Geometry} geometry
 * @param {Device[]} stations
 * @param {import("./wires.js").Wires} wires
 */
export function drawStations(pen, geometry, stations, wires) {
	const { tree, layout } = geometry.camera;
	for (const station of stations) {
		const form = geometry.form(station),
			[x, y] = geometry.at(station),
			area = around([x, y], form.width, form.height);
		const tone = TONES[station.gone ? station.severity || "error" : ""];
		drawHosts(pen, geometry, station, form, wires);
		if (station.gone) pen.shape(area, { fill: "#fff", edge: tone, width: 1.5, dashed: true, radius: 2 });
		else if (form.width > 8) pen.shape(area, { fill: tone, radius: 2 });
		else pen.fill(area, tone);
		pen.areas.push({
			...around([x, y], Math.max(form.width, Math.min(form.room, 16)), form.height + 6),
			spot: { device: station, port: 0 },
			hint: station.name,
		});
		const below = area.bottom + form.depth + 4;
		if (form.named) pen.label(station.label, [x, y], { colour: station.gone ? tone : "#fff" });
		else if (tree && form.room >= LINE - 2)
			pen.label(station.label, [x, below + pen.widthOf(station.label) / 2], {
				turn: 1,
				halo: station.level ? HALO : "",
			});
		else if (
			!tree &&
			form.room >= (layout.kind === "grid" ? Math.min(90, geometry.sizeOf(station).label + 14) : 32)
		)
			pen.label(station.label, [x, below + 4], { halo: HALO });
	}
}

/**
 * Signs do not shrink with distance. Of those that would cover each other, the worst is drawn.
 * @param {Pen} pen
 * @param {Geometry} geometry
 * @param {Device[]} stations
 */
export function drawSigns(pen, geometry, stations) {
	/** @type {Map<string, { point: Point, severity: Severity, spot: Spot }>} */
	const signs = new Map();
	/** @type {(point: Point, severity: Severity, spot: Spot) => void} */
	const add = (point, severity, spot) => {
		const cell = point.map((value) => Math.round(value / 12)).join();
		if (severity && (!signs.has(cell) || severity === "error"))
			signs.set(cell, { point, severity, spot });
	};
	for (const station of stations) {
		const form = geometry.form(station),
			[x, y] = geometry.at(station);
		if (station.severity)
			add([x + form.width / 2, y - form.height / 2 - 3], station.severity, {
				device: station,
				port: 0,
			});
		station.drops.forEach(
			(cable, i) =>
				dropSeverity(cable) &&
				add(geometry.hostAt(station, i, form), dropSeverity(cable), endOf(cable, 1)),
		);
	}
	for (const { point, severity, spot } of signs.values()) {
		pen.sign(point, severity, signs.size > MANY_SIGNS ? 0.6 : 1);
		pen.areas.push({
			...around(point, 14),
			spot,
			hint: spot.device.faults[0]?.text ?? spot.device.label,
		});
	}
}
