// The fabric on a canvas, with what is chosen on top.
import { Camera } from "./camera.js";
import { endOf, sideOf } from "./fabric.js";
import { Geometry, homesOf } from "./geometry.js";
import { drawBoxes, drawCaptions, drawSigns, drawStations } from "./glyphs.js";
import { findBundles, findClusters } from "./layout.js";
import { around, CHOSEN, INK, Pen } from "./pen.js";
import { spotLabel } from "./text.js";
import { Wires } from "./wires.js";

const MOST_TAGS = 4,
	PAPER = [1000, 640];

export class Picture {
	/**
	 * @param {HTMLCanvasElement} canvas
	 * @param {Fabric} fabric
	 * @param {Layout} layout
	 * @param {Scale} scale
	 */
	constructor(canvas, fabric, layout, scale) {
		this.fabric = fabric;
		this.clusters = findClusters(fabric, layout);
		this.bundles = findBundles(fabric, this.clusters);
		this.pen = new Pen(canvas);
		this.geometry = this.newGeometry(layout);
		this.camera = this.geometry.camera;
		this.wires = new Wires(fabric, this.bundles, scale);
		/** @type {Choice} */
		this.choice = { spots: [], cables: [], fault: null, several: false };
		this.pending = false;
	}

	/** @param {Layout} layout */
	newGeometry(layout) {
		const camera = new Camera(layout, this.fabric.stations);
		const geometry = new Geometry(camera, this.clusters, (text) => this.pen.widthOf(text));
		camera.tail = (kx) => geometry.tail(kx);
		return geometry;
	}

	/** @param {Scale} scale */
	colourBy(scale) {
		if (scale !== this.wires.scale) this.wires = new Wires(this.fabric, this.bundles, scale);
	}

	/** The chosen spots, and the far ends of the chosen cables. */
	spots() {
		const { spots, cables, several } = this.choice;
		const peers = several ? [] : cables.flatMap((cable) => [endOf(cable, 0), endOf(cable, 1)]);
		return [...peers, ...spots.filter(({ device }) => !peers.some((peer) => peer.device === device))];
	}

	/**
	 * @param {Geometry} geometry
	 * @param {Spot} spot
	 */
	pointsOf(geometry, spot) {
		if (spot.device.cluster) return [geometry.at(spot.device)];
		const own = spot.device.cables.filter((cable) => sideOf(cable, spot) >= 0);
		return (own.length ? own : spot.device.cables).map((cable) => geometry.endAt(cable, 1));
	}

	/**
	 * Moves only if it must.
	 * @param {Choice} choice
	 */
	choose(choice) {
		const { camera } = this;
		this.choice = choice;
		const spots = this.spots(),
			homes = spots.flatMap(homesOf);
		const points = () => spots.flatMap((spot) => this.pointsOf(this.geometry, spot));
		if (
			homes.length &&
			(camera.pitch * camera.kx < 12 || !points().every((point) => camera.shows(point, 16)))
		)
			camera.frame(homes);
	}

	/**
	 * @param {Pen} pen
	 * @param {Geometry} geometry
	 */
	paint(pen, geometry) {
		const { camera } = geometry,
			{ wires, choice } = this,
			{ boxes } = camera.layout;
		const spots = this.spots(),
			strength = spots.length && !choice.several ? 0.3 : 1;
		const stations = this.fabric.stations.filter((station) => {
			const [x, y] = geometry.at(station),
				reach = station.pitch * camera.kx;
			return camera.shows([x, camera.tree ? 0 : y], -reach);
		});
		const shown = new Set(stations);
		if (camera.tree) drawBoxes(pen, geometry, boxes, true);
		wires.draw(pen, geometry, false, strength);
		if (!camera.tree)
			drawBoxes(pen, geometry, boxes, camera.pitch * camera.kx < 24 || camera.layout.kind === "grid");
		wires.draw(pen, geometry, true, strength);
		if (choice.spots.length === 1 && !choice.cables.length)
			wires.drawSingly(
				pen,
				geometry,
				spots[0].device.cables.filter((cable) => cable.devices[1].cluster),
			);
		wires.drawSingly(
			pen,
			geometry,
			wires.faulty.filter(({ devices }) => devices.some((device) => shown.has(device))),
			Math.max(strength, 0.5),
		);
		wires.drawChosen(pen, geometry, choice.cables.slice(0, 2000));
		const marks = new Map(
			spots.flatMap((spot) =>
				this.pointsOf(geometry, spot).map((point) => [
					point.map((value) => Math.round(value / 3)).join(),
					{ point, spot },
				]),
			),
		);
		for (const {
			point,
			spot: { device },
		} of marks.values()) {
			const { width, height } = device.cluster ? geometry.form(device) : { width: 6, height: 6 },
				pad = marks.size > 40 ? 4 : 11;
			pen.shape(around(point, width + pad, height + pad), {
				fill: CHOSEN,
				edge: marks.size > 40 ? undefined : INK,
				radius: 6,
				width: 1.5,
			});
		}
		drawStations(pen, geometry, stations, wires.scale);
		drawCaptions(pen, geometry, boxes);
		drawSigns(pen, geometry, stations);
		/** @type {Rectangle[]} */
		const tags = [];
		const lowest = Math.max(...[...marks.values()].slice(0, MOST_TAGS).map(({ point }) => point[1]));
		for (const spot of spots.length <= MOST_TAGS ? spots : [])
			for (const point of this.pointsOf(geometry, spot).filter((one) => camera.shows(one)))
				pen.tag(spotLabel(spot), point, spots.length > 1 && point[1] >= lowest - 1 ? 1 : -1, tags);
	}

	draw() {
		const { pen, camera } = this;
		this.pending = false;
		pen.begin(camera.width, camera.height, window.devicePixelRatio);
		this.paint(pen, this.geometry);
	}

	drawSoon() {
		if (!this.pending) requestAnimationFrame(() => this.pending && this.draw());
		this.pending = true;
	}

	/**
	 * The whole fabric, whatever the screen shows.
	 * @param {HTMLCanvasElement} canvas
	 */
	print(canvas) {
		const pen = new Pen(canvas),
			geometry = this.newGeometry(this.camera.layout);
		const [width, height] = geometry.camera.tree
			? PAPER
			: [PAPER[0], Math.min(1, this.camera.layout.height / this.camera.layout.width + 0.06) * PAPER[0]];
		geometry.camera.resize(width, height);
		pen.begin(width, height, 2.5);
		this.paint(pen, geometry);
	}
}
