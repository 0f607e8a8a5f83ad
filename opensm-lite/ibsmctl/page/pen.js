// Draws on a canvas, keeps labels apart, and remembers what lies where.
import { along } from "./geometry.js";
import { clamp } from "./lists.js";

export const INK = "#1c2530",
	QUIET = "#56626f",
	CHOSEN = "#ffe14d";
/** @type {Record<Severity, string>} */
export const TONES = { "": "#3d4c60", warning: "#b26200", error: "#c8171c" };
const FONT = "11px system-ui, sans-serif";

/** @typedef {{ spot?: Spot, box?: Box, hint: string }} Target */
/** @typedef {import("./geometry.js").Curve} Curve */

/** @type {(point: Point, width: number, height?: number) => Rectangle} */
export const around = ([x, y], width, height = width) => ({
	left: x - width / 2,
	right: x + width / 2,
	top: y - height / 2,
	bottom: y + height / 2,
});

/** @type {(a: Rectangle, b: Rectangle) => boolean} */
export const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

export class Pen {
	/** @param {HTMLCanvasElement} canvas */
	constructor(canvas) {
		this.canvas = canvas;
		this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
		/** @type {Map<string, number>} */
		this.widths = new Map();
		/** @type {(Rectangle & { text: string })[]} */
		this.labels = [];
		/** @type {(Rectangle & Target)[]} The topmost last. */
		this.areas = [];
		/** @type {(Curve & Target)[]} */
		this.curves = [];
		this.frame = around([0, 0], 0);
	}

	/**
	 * @param {number} width
	 * @param {number} height
	 * @param {number} density
	 */
	begin(width, height, density) {
		const { canvas, context } = this,
			[across, down] = [Math.round(width * density), Math.round(height * density)];
		if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
		context.setTransform(density, 0, 0, density, 0, 0);
		Object.assign(context, {
			font: FONT,
			textBaseline: "middle",
			textAlign: "center",
			lineJoin: "round",
		});
		[this.labels, this.areas, this.curves] = [[], [], []];
		this.frame = { left: 0, top: 0, right: width, bottom: height };
		this.fill(this.frame, "#fff");
	}

	/** @param {string} text */
	widthOf(text) {
		let width = this.widths.get(text);
		if (width === undefined) {
			this.context.font = FONT;
			this.widths.set(text, (width = this.context.measureText(text).width));
		}
		return width;
	}

	/**
	 * @param {Rectangle} rectangle
	 * @param {string} colour
	 */
	fill({ left, top, right, bottom }, colour) {
		this.context.fillStyle = colour;
		this.context.fillRect(left, top, right - left, bottom - top);
	}

	/**
	 * @param {Rectangle} rectangle
	 * @param {{ fill?: string, edge?: string, radius?: number, width?: number, dashed?: boolean }} style
	 */
	shape({ left, top, right, bottom }, { fill, edge, radius = 3, width = 1, dashed = false }) {
		const { context } = this;
		context.beginPath();
		context.roundRect(left, top, right - left, bottom - top, radius);
		if (fill) {
			context.fillStyle = fill;
			context.fill();
		}
		if (edge) this.stroke(edge, width, dashed ? [3, 2] : undefined);
	}

	/**
	 * @param {string} colour
	 * @param {number} width
	 * @param {number[]} [dashes]
	 */
	stroke(colour, width, dashes) {
		const { context } = this;
		context.strokeStyle = colour;
		context.lineWidth = width;
		if (dashes) context.setLineDash(dashes);
		context.stroke();
		if (dashes) context.setLineDash([]);
	}

	/**
	 * A path for each line: one path of thousands that cross takes far longer.
	 * @param {Curve} curve
	 * @param {string} colour
	 * @param {number} width
	 * @param {number[]} [dashes]
	 */
	line({ from, to, via }, colour, width, alpha = 1, dashes = undefined) {
		const { context } = this;
		context.beginPath();
		context.moveTo(from[0], from[1]);
		if (via) context.quadraticCurveTo(via[0], via[1], to[0], to[1]);
		else context.lineTo(to[0], to[1]);
		context.globalAlpha = alpha;
		this.stroke(colour, width, dashes);
		context.globalAlpha = 1;
	}

	/**
	 * @param {Point[]} corners
	 * @param {string} colour
	 */
	polygon(corners, colour, alpha = 1) {
		const { context } = this;
		context.beginPath();
		corners.forEach(([x, y]) => context.lineTo(x, y));
		context.closePath();
		Object.assign(context, { fillStyle: colour, globalAlpha: alpha }).fill();
		context.globalAlpha = 1;
	}

	/**
	 * An error is a disc with a cross, and a warning a triangle with a bar.
	 * @param {Point} point
	 * @param {Severity} severity
	 */
	sign([x, y], severity, size = 1) {
		const { context } = this;
		context.save();
		context.transform(size, 0, 0, size, x, y);
		if (severity === "error") {
			this.shape(around([0, 0], 14), { fill: TONES.error, edge: "#fff", radius: 7 });
			for (const side of [-2.7, 2.7]) this.line({ from: [-side, -2.7], to: [side, 2.7] }, "#fff", 1.7);
		} else {
			this.polygon(
				[
					[0, -8],
					[8, 6],
					[-8, 6],
				],
				TONES.warning,
			);
			this.stroke("#fff", 1);
			this.line({ from: [0, -3], to: [0, 4.5] }, "#fff", 1.7, 1, [4.5, 1.3]);
		}
		context.restore();
	}

	/**
	 * Writes the whole text, or nothing if it would cover another.
	 * @param {string} text
	 * @param {Point} middle
	 * @param {{ colour?: string, turn?: number, halo?: string, bold?: boolean }} style turn is in quarters
	 */
	label(text, middle, { colour = INK, turn = 0, halo = "", bold = false } = {}) {
		const { context } = this,
			length = this.widthOf(text) * (bold ? 1.12 : 1) + 3;
		const area = turn ? around(middle, 11, length) : around(middle, length, 11);
		if (!overlap(area, this.frame) || this.labels.some((other) => overlap(area, other))) return false;
		this.labels.push({ ...area, text });
		context.save();
		context.translate(middle[0], middle[1]);
		context.rotate((turn * Math.PI) / 2);
		if (halo) this.fill(around([0, 0], length, 12), halo);
		Object.assign(context, { fillStyle: colour, font: (bold ? "600 " : "") + FONT }).fillText(
			text,
			0,
			0.5,
		);
		context.restore();
		return true;
	}

	/**
	 * A dark tag that names a point, in view and clear of other tags.
	 * @param {string} text
	 * @param {Point} point
	 * @param {number} way -1 for above, 1 for below
	 * @param {Rectangle[]} tags
	 */
	tag(text, [x, y], way, tags) {
		const width = this.widthOf(text) + 14,
			{ right, bottom } = this.frame;
		const places = [26, -26, 50, -50, 74, -74].map(
			(offset) =>
				/** @type {Point} */ ([
					clamp(x, width / 2 + 2, right - width / 2 - 2),
					clamp(y + way * offset, 12, bottom - 12),
				]),
		);
		const middle =
			places.find((place) => !tags.some((other) => overlap(around(place, width, 20), other))) ??
			places[0];
		const area = around(middle, width, 20);
		tags.push(area);
		this.line({ from: [x, y + Math.sign(middle[1] - y) * 8], to: middle }, INK, 1.5);
		this.shape(area, { fill: INK, edge: "#fff", radius: 4 });
		this.labels = this.labels.filter((other) => !overlap(area, other));
		this.label(text, middle, { colour: "#fff" });
	}

	/**
	 * Devices come before cables, and those before boxes.
	 * @param {Point} point
	 * @returns {Target | undefined}
	 */
	targetAt(point) {
		const area = this.areas.filter((one) => overlap(one, around(point, 0.1))).pop();
		const near = (/** @type {Curve} */ curve) => {
			const [dx, dy] = [curve.to[0] - curve.from[0], curve.to[1] - curve.from[1]];
			const [x, y] = along(
				curve,
				clamp(
					((point[0] - curve.from[0]) * dx + (point[1] - curve.from[1]) * dy) / (dx * dx + dy * dy),
					0,
					1,
				),
			);
			return Math.hypot(x - point[0], y - point[1]) < 4;
		};
		return area?.spot ? area : (this.curves.filter(near).pop() ?? area);
	}
}
