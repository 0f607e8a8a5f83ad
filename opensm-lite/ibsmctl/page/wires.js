// Draws the cables: in bundles from afar, one by one from near, and always those that stand out.
import { endOf, lossOf } from "./fabric.js";
import { along } from "./geometry.js";
import { clamp, groupBy, most, sum } from "./lists.js";
import { around, CHOSEN, overlap, TONES } from "./pen.js";
import { UNKNOWN } from "./scales.js";
import { spotLabel } from "./text.js";

/** Cables: so few need no bundles; no picture has more; and a grade of so few is never bundled. */
const FEW = 3000,
	MOST = 6000,
	RARE = 150;
/** The room of a station, in pixels, from which bundles open: within a box, and between boxes. */
export const OPEN_WITHIN = 7,
	OPEN_BETWEEN = 24;
/** The share of the picture that the cables of one grade may cover. */
const COVER = 0.1;

/** @typedef {import("./geometry.js").Curve & { grade: number, cable?: Cable }} Wire */

export class Wires {
	/**
	 * @param {Fabric} fabric
	 * @param {import("./layout.js").Bundle[]} bundles
	 * @param {Scale} scale
	 */
	constructor({ stations, trunks }, bundles, scale) {
		const grades = groupBy(
			trunks.filter((cable) => !cable.gone),
			scale.gradeOf,
		);
		const rare = new Set(
			[...grades]
				.filter(([grade, cables]) => scale.grades[grade]?.notable && cables.length <= RARE)
				.map(([grade]) => grade),
		);
		this.scale = scale;
		this.worstDrops = new Map(stations.map((station) => [station, most(station.drops, scale.gradeOf)]));
		this.few = trunks.length <= FEW;
		this.faulty = trunks.filter((cable) => cable.severity || cable.gone);
		this.bundles = bundles.map(({ ends, cables }) => {
			const own = groupBy(cables, scale.gradeOf);
			return {
				ends,
				own,
				count: cables.length,
				grade: Math.max(-1, ...[...own.keys()].filter((grade) => !rare.has(grade))),
				rare: [...own].filter(([grade]) => rare.has(grade)),
			};
		});
	}

	/** @param {number} grade */
	style(grade) {
		return this.scale.grades[grade] ?? UNKNOWN;
	}

	/**
	 * @param {import("./pen.js").Pen} pen
	 * @param {import("./geometry.js").Geometry} geometry
	 * @param {boolean} within the cables within boxes, or else those between them
	 * @param {number} strength
	 */
	draw(pen, geometry, within, strength) {
		const { camera } = geometry;
		/** @type {Wire[]} */
		const wires = [];
		/** @type {(cluster: Cluster) => Point} */
		const middle = ({ left, right, top, bottom }) => [
			camera.x((left + right) / 2),
			camera.y((top + bottom) / 2),
		];
		const seen = (/** @type {Cluster} */ { left, right, top, bottom }) =>
			overlap(pen.frame, {
				left: camera.x(left) - 1,
				right: camera.x(right) + 1,
				top: camera.y(top) - 1,
				bottom: camera.y(bottom) + 1,
			});
		const bundles = this.bundles.filter(
			({ ends }) => (ends[0].box === ends[1].box) === within && ends.some(seen),
		);
		const least = within
			? camera.tree
				? OPEN_WITHIN
				: 0
			: camera.layout.kind === "grid"
				? Infinity
				: OPEN_BETWEEN;
		const open =
			(camera.tree && this.few) ||
			(camera.pitch * camera.kx >= least && (within || sum(bundles, ({ count }) => count) <= MOST));
		const inView = (/** @type {Device} */ station) =>
			!camera.tree || camera.shows([camera.x(station.x), 0], -20);
		for (const { ends, own, grade, rare } of bundles) {
			for (const [one, cables] of open ? own : rare)
				for (const cable of cables.filter(({ devices }) => devices.some(inView)))
					wires.push({ ...geometry.curveOf(cable), grade: one, cable });
			if (open || own.size === rare.length || ends[0] === ends[1]) continue;
			const [from, to] = ends.map(middle);
			if (camera.tree && from[1] !== to[1] && (within || this.bundles.length < 8))
				this.drawBand(pen, camera, ends, grade, strength);
			else if (camera.layout.kind === "grid" && this.bundles.length < 64)
				pen.line(
					{ from, to },
					this.style(grade).colour,
					8 + 2 * this.style(grade).width,
					0.5 * strength,
				);
			else wires.push({ ...(camera.tree ? geometry.curve(from, to) : { from, to }), grade });
		}
		// Within the small boxes of a map, there is less paper than the whole frame.
		const small = camera.layout.kind === "groups" ? clamp((camera.kx / 40) ** 2, 0.2, 1) : 1;
		const paper = within ? small : camera.tree ? 1 : 0.6;
		this.drawGrades(pen, wires, COVER * paper * camera.width * camera.height, strength);
	}

	/**
	 * All cables between two rows of a tree, as an area.
	 * @param {import("./pen.js").Pen} pen
	 * @param {import("./camera.js").Camera} camera
	 * @param {Cluster[]} ends
	 * @param {number} grade
	 * @param {number} strength
	 */
	drawBand(pen, camera, [a, b], grade, strength) {
		const corners = [
			[a.left, a.top],
			[a.right, a.top],
			[b.right, b.top],
			[b.left, b.top],
		];
		pen.polygon(
			corners.map(([x, y]) => [camera.x(x), camera.y(y)]),
			this.style(grade).colour,
			0.35 * strength,
		);
	}

	/**
	 * Each grade gets about the same ink, so a common one recedes and a rare one stands out.
	 * A worse grade lies on top, and is never the thinner.
	 * @param {import("./pen.js").Pen} pen
	 * @param {Wire[]} wires
	 * @param {number} ink in square pixels
	 * @param {number} strength
	 */
	drawGrades(pen, wires, ink, strength) {
		let thickness = 0;
		for (const [grade, own] of [...groupBy(wires, (wire) => wire.grade)].sort((a, b) => a[0] - b[0])) {
			const { colour, width } = this.style(grade),
				every = Math.ceil(own.length / MOST);
			const length =
				sum(own, ({ from, to }) =>
					Math.min(pen.frame.right, Math.hypot(to[0] - from[0], to[1] - from[1])),
				) / every;
			thickness = Math.max(thickness, clamp((0.4 * ink) / length, Math.min(1, width), width));
			const alpha = strength * clamp(ink / length / thickness, 0.05, 0.9);
			own.forEach((wire, i) => {
				if (i % every === 0) pen.line(wire, colour, thickness, alpha);
				if (wire.cable && own.length <= 2 * RARE) this.offer(pen, wire, wire.cable);
			});
		}
	}

	/**
	 * @param {import("./pen.js").Pen} pen
	 * @param {import("./geometry.js").Curve} curve
	 * @param {Cable} cable
	 */
	offer(pen, curve, cable) {
		const ends = [endOf(cable, 0), endOf(cable, 1)];
		pen.curves.push({
			...curve,
			spot: ends.find(({ port }) => port) ?? ends[0],
			hint: ends.map(spotLabel).join(" \u2013 "),
		});
	}

	/**
	 * At full strength. A missing cable is dashed, and one with another fault is doubled.
	 * @param {import("./pen.js").Pen} pen
	 * @param {import("./geometry.js").Geometry} geometry
	 * @param {Cable[]} cables
	 */
	drawSingly(pen, geometry, cables, strength = 1, halo = "#fff") {
		for (const cable of cables) {
			const curve = geometry.curveOf(cable),
				{ colour, width, notable } = this.style(this.scale.gradeOf(cable));
			if (cable.gone) {
				if (cables.length <= RARE && strength === 1 && halo) pen.line(curve, halo, 4, 0.8);
				pen.line(curve, TONES[lossOf(cable)], cables.length > RARE ? 1 : 2, strength, [6, 4]);
			} else if (cable.severity) {
				pen.line(curve, TONES[cable.severity], 4, strength);
				pen.line(curve, "#fff", 1.2, strength);
			} else {
				pen.line(curve, notable ? colour : TONES[""], Math.max(1.3, width), strength);
			}
			this.offer(pen, curve, cable);
		}
	}

	/**
	 * @param {import("./pen.js").Pen} pen
	 * @param {import("./geometry.js").Geometry} geometry
	 * @param {Cable[]} cables
	 */
	drawChosen(pen, geometry, cables) {
		for (const cable of cables) pen.line(geometry.curveOf(cable), CHOSEN, cables.length > 8 ? 5 : 11);
		this.drawSingly(pen, geometry, cables, 1, "");
		for (const cable of cables.filter(
			(one) => one.severity && cables.length <= 8 && one.devices[1].cluster,
		)) {
			const point = along(geometry.curveOf(cable));
			pen.sign(point, cable.severity);
			pen.areas.push({
				...around(point, 14),
				spot: endOf(cable, 0),
				hint: cable.faults[0]?.text ?? "",
			});
		}
	}
}
