// Where stations, hosts and cables lie in pixels, and how much of them there is room to show.
import { isSwitch } from "./fabric.js";
import { clamp, most } from "./lists.js";

/** Pixels: a line of text, a switch with its name inside, and the least room for hosts one by one. */
export const LINE = 14,
	PLATE = 18,
	SINGLE_HOSTS = 11;

/**
 * How a station is drawn at some zoom.
 * @typedef {object} Form
 * @property {number} room
 * @property {number} width
 * @property {number} height
 * @property {boolean} named its label lies inside
 * @property {"bar" | "cells" | "list"} hosts
 * @property {number} cell the side of a host's cell
 * @property {number} columns
 * @property {number} depth what its hosts take below it
 */

/** @typedef {{ from: Point, to: Point, via?: Point }} Curve */

export class Geometry {
	/**
	 * @param {import("./camera.js").Camera} camera
	 * @param {Cluster[]} clusters
	 * @param {(text: string) => number} widthOf
	 */
	constructor(camera, clusters, widthOf) {
		this.camera = camera;
		const longest = (/** @type {Device[]} */ devices) =>
			devices.reduce((best, { label }) => (label.length > best.length ? label : best), "");
		this.sizes = clusters.map(({ members }) => ({
			label: Math.max(
				0,
				most(members, ({ label }) => widthOf(label)),
			),
			hostLabel: widthOf(
				longest(members.flatMap(({ drops }) => drops.map((cable) => cable.devices[1]))),
			),
			hosts: most(members, ({ drops }) => drops.length),
		}));
		this.leaves = clusters
			.filter((cluster) => cluster.bottom === camera.layout.height)
			.map((cluster) => cluster.members[0]);
	}

	/** @param {Device} station */
	sizeOf(station) {
		return this.sizes[station.cluster?.id ?? 0];
	}

	/**
	 * @param {Device} station
	 * @returns {Form}
	 */
	form(station, kx = this.camera.kx) {
		const { tree } = this.camera,
			size = this.sizeOf(station),
			room = station.pitch * kx,
			count = station.drops.length;
		const named = size.label + 10 <= room * (tree ? 0.94 : 0.7);
		const width = named ? size.label + 10 : tree ? clamp(0.72 * room, 1, 28) : clamp(0.34 * room, 3, 20);
		const height = named ? PLATE : tree ? 10 : width;
		const listed = tree ? !station.level : size.hosts * LINE + 2 * PLATE <= 0.55 * room;
		if (named && listed && size.hostLabel + 44 <= room)
			return {
				room,
				width,
				height,
				named,
				hosts: "list",
				cell: 8,
				columns: 1,
				depth: count && count * LINE + 4,
			};
		if (room < (tree ? SINGLE_HOSTS : 4 * SINGLE_HOSTS))
			return {
				room,
				width,
				height,
				named,
				hosts: "bar",
				cell: 0,
				columns: 1,
				depth: count && (tree ? 2 + Math.max(2, (14 * count) / size.hosts) : 0),
			};
		const cell = clamp(room / (tree ? 4 : 14), 3, 9),
			columns = clamp(Math.floor((room * (tree ? 0.8 : 0.5)) / cell), 1, Math.min(8, count || 1));
		return {
			room,
			width,
			height,
			named,
			hosts: "cells",
			cell,
			columns,
			depth: count && 3 + Math.ceil(count / columns) * cell,
		};
	}

	/**
	 * What a tree needs below its leaves.
	 * @param {number} kx
	 */
	tail(kx) {
		return (
			22 +
			Math.max(
				0,
				most(this.leaves, (leaf) => {
					const { hosts, cell, columns, named, room } = this.form(leaf, kx),
						size = this.sizeOf(leaf);
					const depth =
						hosts === "list"
							? size.hosts * LINE
							: hosts === "bar"
								? 16
								: Math.ceil(
										size.hosts /
											Math.max(columns, Math.min(8, Math.floor((0.8 * room) / cell))),
									) * cell;
					return depth + 12 + (named || room < LINE - 2 ? 0 : size.label);
				}),
			)
		);
	}

	/**
	 * @param {Device} station
	 * @returns {Point}
	 */
	at(station) {
		return [this.camera.x(station.x), this.camera.y(station.y)];
	}

	/**
	 * The middle of the cell of one of a switch's hosts.
	 * @param {Device} station
	 * @param {number} index
	 * @returns {Point}
	 */
	hostAt(station, index, form = this.form(station)) {
		const [x, y] = this.at(station),
			top = y + form.height / 2 + 3;
		if (form.hosts === "list")
			return [x - this.sizeOf(station).hostLabel / 2 - 14, top + (index + 0.5) * LINE];
		if (form.hosts === "bar") return [x, y + form.height / 2 + form.depth / 2];
		return [
			x + ((index % form.columns) - (form.columns - 1) / 2) * form.cell,
			top + (Math.floor(index / form.columns) + 0.5) * form.cell,
		];
	}

	/**
	 * Where one end of a cable is.
	 * @param {Cable} cable
	 * @param {number} side
	 */
	endAt(cable, side) {
		const [home] = cable.devices,
			device = cable.devices[side];
		return device.cluster ? this.at(device) : this.hostAt(home, Math.max(0, home.drops.indexOf(cable)));
	}

	/**
	 * A line that would run through other stations bends away from them.
	 * @param {Point} from
	 * @param {Point} to
	 * @returns {Curve}
	 */
	curve(from, to) {
		const { tree, layout, kx } = this.camera;
		const dx = Math.abs(to[0] - from[0]),
			dy = Math.abs(to[1] - from[1]),
			length = Math.max(dx, dy);
		if (length < 0.01)
			return { from: [from[0] - 5, from[1]], to: [to[0] + 5, to[1]], via: [from[0], from[1] - 50] };
		if (!(tree ? dy < 0.01 : layout.kind === "grid" && Math.min(dx, dy) < 0.01 && length > 1.1 * kx))
			return { from, to };
		const bend = tree ? Math.min(76, 24 + dx / 10) : kx * Math.min(0.85, 0.3 + (0.06 * length) / kx);
		return {
			from,
			to,
			via: [(from[0] + to[0]) / 2 - (dx < dy ? bend : 0), (from[1] + to[1]) / 2 - (dx < dy ? 0 : bend)],
		};
	}

	/** @param {Cable} cable */
	curveOf(cable) {
		return this.curve(this.endAt(cable, 0), this.endAt(cable, 1));
	}

	/**
	 * @param {Box} box
	 * @returns {Rectangle}
	 */
	outline(box) {
		const { camera } = this,
			pad = box.inner ? 2 : 1;
		const [left, right] = [camera.x(box.left) + pad, camera.x(box.right) - pad];
		if (!camera.tree) return { left, right, top: camera.y(box.top), bottom: camera.y(box.bottom) };
		const below = box.bottom === camera.layout.height ? this.tail(camera.kx) - (box.inner ? 16 : 12) : 16;
		return { left, right, top: camera.y(box.top) - 30, bottom: camera.y(box.bottom) + below };
	}
}

/**
 * The stations at which a device is drawn.
 * @param {Spot} spot
 */
export const homesOf = ({ device, port }) =>
	device.cluster
		? [device]
		: device.cables
				.filter(
					(cable) =>
						!port ||
						cable.ports[1] === port ||
						!device.cables.some(({ ports }) => ports[1] === port),
				)
				.map((cable) => cable.devices[0])
				.filter(isSwitch);

/**
 * @param {Curve} curve
 * @returns {Point}
 */
export function along({ from, to, via }, t = 0.5) {
	const [x, y] = [0, 1].map(
		(i) =>
			(1 - t) ** 2 * from[i] + 2 * t * (1 - t) * (via?.[i] ?? (from[i] + to[i]) / 2) + t ** 2 * to[i],
	);
	return [x, y];
}
