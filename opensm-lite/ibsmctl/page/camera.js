// Maps a layout to pixels. A tree only grows wider with zoom; all else grows both ways.
import { clamp, least, most } from "./lists.js";

/** Pixels: the most room for one station, the room at which it can be read, and between levels. */
const CLOSEST = 480,
	READABLE = 34,
	TALLEST_LEVEL = 340;

export class Camera {
	/**
	 * @param {Layout} layout
	 * @param {Device[]} stations
	 */
	constructor(layout, stations) {
		this.layout = layout;
		this.tree = layout.kind === "tree";
		this.pitch = Math.min(
			layout.width,
			least(stations, (station) => station.pitch),
		);
		this.margin = this.tree ? { left: 30, right: 10, top: 44 } : { left: 24, right: 24, top: 30 };
		this.width = this.height = this.fit = this.kx = this.ky = this.zoom = 1;
		this.left = this.top = 0;
		/** @type {(kx: number) => number} The pixels needed below the lowest stations. */
		this.tail = () => 0;
	}

	/** @param {number} x */
	x(x) {
		return this.left + x * this.kx;
	}

	/** @param {number} y */
	y(y) {
		return this.top + y * this.ky;
	}

	/** @param {Point} point */
	shows([x, y], inset = 0) {
		return x >= inset && x <= this.width - inset && y >= inset && y <= this.height - inset;
	}

	/**
	 * Keeps the middle where it is and, unless all was in view, the scale too.
	 * @param {number} width
	 * @param {number} height
	 */
	resize(width, height) {
		const { layout, margin, kx } = this;
		const middle = [(this.width / 2 - this.left) / kx, (this.height / 2 - this.top) / this.ky];
		const across = Math.max(1, width - margin.left - margin.right) / layout.width;
		[this.width, this.height] = [width, height];
		this.fit = Math.min(
			across,
			this.tree ? 220 / this.pitch : clamp((height - 2 * margin.top) / layout.height, 0.01, 220),
		);
		this.scale(this.zoom > 1 ? kx / this.fit : 1);
		this.moveTo(width / 2 - middle[0] * this.kx, height / 2 - middle[1] * this.ky);
	}

	/** @param {number} zoom */
	scale(zoom) {
		this.zoom = clamp(zoom, 1, Math.max(2, CLOSEST / this.pitch / this.fit));
		this.kx = this.zoom * this.fit;
		this.ky = this.tree
			? clamp(
					(this.height - this.margin.top - this.tail(this.kx)) / this.layout.height,
					64,
					TALLEST_LEVEL,
				)
			: this.kx;
	}

	/**
	 * What fits is centred; what does not, cannot be lost from view.
	 * @param {number} left
	 * @param {number} top
	 */
	moveTo(left, top) {
		/** @type {(offset: number, start: number, end: number) => number} */
		const bound = (offset, start, end) => (end >= start ? (start + end) / 2 : clamp(offset, end, start));
		const { margin, layout } = this;
		this.left = bound(left, margin.left, this.width - margin.right - layout.width * this.kx);
		this.top = bound(
			top,
			margin.top,
			this.height - (this.tree ? this.tail(this.kx) : margin.top) - layout.height * this.ky,
		);
	}

	/**
	 * @param {number} dx
	 * @param {number} dy
	 */
	pan(dx, dy) {
		this.moveTo(this.left + dx, this.top + dy);
	}

	/**
	 * @param {number} factor
	 * @param {Point} point which stays where it is
	 */
	zoomBy(factor, [x, y] = [this.width / 2, this.height / 2]) {
		const at = [(x - this.left) / this.kx, (y - this.top) / this.ky];
		this.scale(this.zoom * factor);
		this.moveTo(x - at[0] * this.kx, y - at[1] * this.ky);
	}

	/**
	 * Shows all of these, as near as is needed to read them.
	 * @param {Device[]} stations
	 */
	frame(stations, room = READABLE) {
		const [left, right] = [least(stations, ({ x }) => x), most(stations, ({ x }) => x)];
		const [top, bottom] = [least(stations, ({ y }) => y), most(stations, ({ y }) => y)];
		const widest = Math.min(
			(0.75 * this.width) / (right - left),
			this.tree ? Infinity : (0.75 * this.height) / (bottom - top),
		);
		const pitch = least(stations, (station) => station.pitch);
		this.scale(
			room === READABLE && pitch * this.fit >= room / 2 ? 1 : Math.min(widest, room / pitch) / this.fit,
		);
		this.moveTo(
			this.width / 2 - ((left + right) / 2) * this.kx,
			this.height / 2 - ((top + bottom) / 2) * this.ky,
		);
	}
}
