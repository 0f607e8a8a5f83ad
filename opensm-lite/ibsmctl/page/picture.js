// The fabric on a canvas, with what is chosen on top.
import { Camera } from "./camera.js";
import { endOf, sideOf } from "./fabric.js";
import { Geometry, homesOf } from "./geometry.js";
import { drawBoxes, drawCaptions, drawSigns, drawStations } from "./glyphs.js";
import { findBundles, findClusters } from "./layout.js";
import { most } from "./lists.js";
import { around, CHOSEN, INK, Pen } from "./pen.js";
import { spotLabel } from "./text.js";
import { OPEN_BETWEEN, Wires } from "./wires.js";

/** In pixels, for a chosen station. */
const LEAST_ROOM = 12;
const MOST_TAGS = 4,
	MANY_MARKS = 40,
	MOST_CHOSEN = 2000,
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
		const clear = (/** @type {Spot} */ spot) =>
			this.pointsOf(this.geometry, spot).every((point) => camera.shows(point, 16));
		if (homes.some((home) => home.pitch * camera.kx < LEAST_ROOM) || !spots.every(clear))
			camera.frame(homes);
	}

	/**
	 * @param {Pen} pen
	 * @param {Geometry} geometry
	 */
	paint(pen, geometry) {
		const { camera } = geometry,
			spots = this.spots();
		const stations = this.fabric.stations.filter((station) => {
			const [x, y] = geometry.at(station);
			return camera.shows([x, camera.tree ? 0 : y], -station.pitch * camera.kx);
		});
		this.paintCables(pen, geometry, new Set(stations));
		this.paintMarks(pen, geometry, spots);
		drawStations(pen, geometry, stations, this.wires);
		drawCaptions(pen, geometry, camera.layout.boxes);
		drawSigns(pen, geometry, stations);
		if (spots.length <= MOST_TAGS) this.paintTags(pen, geometry, spots);
	}

	/**
	 * In a map, the cables between boxes pass under them. All else fades behind what is chosen.
	 * @param {Pen} pen
	 * @param {Geometry} geometry
	 * @param {Set<Device>} shown
	 */
	paintCables(pen, geometry, shown) {
		const { wires } = this,
			{ spots, cables, several } = this.choice,
			{ tree, layout, kx } = geometry.camera;
		const strength = spots.length && !several ? 0.35 : 1;
		const own = spots.length === 1 && !cables.length ? spots[0].device.cables : [];
		const faulty = wires.faulty.filter(({ devices }) => devices.some((device) => shown.has(device)));
		if (tree) drawBoxes(pen, geometry, layout.boxes, true);
		wires.draw(pen, geometry, false, strength);
		if (!tree) drawBoxes(pen, geometry, layout.boxes, kx < OPEN_BETWEEN || layout.kind === "grid");
		wires.draw(pen, geometry, true, strength);
		wires.drawSingly(pen, geometry, faulty, Math.max(strength, 0.5));
		wires.drawSingly(
			pen,
			geometry,
			own.filter((cable) => cable.devices[1].cluster),
		);
		wires.drawChosen(pen, geometry, cables.slice(0, MOST_CHOSEN));
	}

	/**
	 * @param {Pen} pen
	 * @param {Geometry} geometry
	 * @param {Spot[]} spots
	 */
	paintMarks(pen, geometry, spots) {
		const done = new Set(),
			many = spots.length > MANY_MARKS,
			pad = many ? 5 : 11;
		for (const spot of spots)
			for (const point of this.pointsOf(geometry, spot)) {
				const cell = Math.round(point[0] / 3) * 1e5 + Math.round(point[1] / 3);
				if (done.has(cell) || !geometry.camera.shows(point, -pad)) continue;
				done.add(cell);
				const { width, height } = spot.device.cluster
					? geometry.form(spot.device)
					: { width: 6, height: 6 };
				pen.shape(around(point, width + pad, height + pad), {
					fill: CHOSEN,
					edge: many ? "#b89b00" : INK,
					radius: 6,
					width: many ? 0.5 : 1.5,
				});
			}
	}

	/**
	 * The tags of a cable's ends point away from it.
	 * @param {Pen} pen
	 * @param {Geometry} geometry
	 * @param {Spot[]} spots
	 */
	paintTags(pen, geometry, spots) {
		/** @type {Rectangle[]} */
		const tags = [];
		const places = spots.flatMap((spot) =>
			this.pointsOf(geometry, spot).map((point) => ({ spot, point })),
		);
		const lowest = most(places, ({ point }) => point[1]);
		for (const { spot, point } of places)
			if (geometry.camera.shows(point))
				pen.tag(spotLabel(spot), point, places.length > 1 && point[1] === lowest ? 1 : -1, tags);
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
