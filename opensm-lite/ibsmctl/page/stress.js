// Lays any graph out so that distances in the picture follow those in hops.
import { least, most } from "./lists.js";

const ROUNDS = 30,
	TERMS = 1e5;

/**
 * @param {number[][]} graph
 * @param {number} start
 */
function hopsFrom(graph, start) {
	const hops = new Map([[start, 0]]);
	for (const [u, distance] of hops) for (const v of graph[u]) if (!hops.has(v)) hops.set(v, distance + 1);
	return hops;
}

/**
 * Gradient descent on stress, between neighbours and from a sample of switches to all others.
 * @param {Device[]} stations
 * @param {number[][]} graph
 */
function descend(stations, graph) {
	/** @type {[Device, Device, number, number][]} */
	const terms = [];
	let seed = 1;
	const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
	stations.forEach((station, u) => {
		[station.x, station.y] = [random(), random()];
		const sampled = random() * stations.length <= Math.max(20, TERMS / stations.length);
		const hops = sampled ? hopsFrom(graph, u) : new Map(graph[u].map((v) => [v, 1]));
		const apart = sampled ? most([...hops.values()], (count) => count) + 1 : 0;
		for (const v of sampled ? graph.keys() : graph[u])
			if (v !== u) terms.push([station, stations[v], hops.get(v) ?? apart, random()]);
	});
	terms.sort((a, b) => a[3] - b[3]);
	const longest = most(terms, (term) => term[2]) ** 2;
	for (let round = 0; round < ROUNDS; round++) {
		const step = longest * (0.01 / longest) ** (round / (ROUNDS - 1));
		for (const [a, b, hops] of terms) {
			const dx = a.x - b.x,
				dy = a.y - b.y,
				length = Math.sqrt(dx * dx + dy * dy) || 1;
			const pull = (Math.min(1, step / hops ** 2) * (length - hops)) / (2 * length);
			a.x -= pull * dx;
			a.y -= pull * dy;
			b.x += pull * dx;
			b.y += pull * dy;
		}
	}
}

/**
 * Moves each outwards on a spiral until it has room.
 * @param {Device[]} stations
 */
function separate(stations) {
	/** @type {Map<string, Device[]>} */
	const cells = new Map();
	/** @type {(x: number, y: number) => boolean} */
	const crowded = (x, y) =>
		[-1, 0, 1].some((i) =>
			[-1, 0, 1].some((j) =>
				cells
					.get(`${Math.floor(x) + i} ${Math.floor(y) + j}`)
					?.some((other) => Math.hypot(other.x - x, other.y - y) < 1),
			),
		);
	for (const station of stations) {
		const { x, y } = station;
		for (let turn = 1; crowded(station.x, station.y); turn++) {
			station.x = x + 0.4 * Math.sqrt(turn) * Math.cos(2.4 * turn);
			station.y = y + 0.4 * Math.sqrt(turn) * Math.sin(2.4 * turn);
		}
		const cell = `${Math.floor(station.x)} ${Math.floor(station.y)}`;
		cells.set(cell, [...(cells.get(cell) ?? []), station]);
	}
}

/**
 * @param {Device[]} stations
 * @param {number[][]} graph
 * @returns {Layout}
 */
export function layOutFreely(stations, graph) {
	/** @param {"x" | "y"} axis */
	const span = (axis) =>
		most(stations, (station) => station[axis]) - least(stations, (station) => station[axis]);
	descend(stations, graph);
	const stretch = Math.max(1.1, (1.5 * Math.sqrt(stations.length)) / (Math.max(span("x"), span("y")) || 1));
	for (const station of stations) {
		station.x *= stretch;
		station.y *= stretch;
	}
	separate(stations);
	const left = least(stations, ({ x }) => x) - 0.5,
		top = least(stations, ({ y }) => y) - 0.5;
	for (const station of stations) {
		station.x -= left;
		station.y -= top;
	}
	return {
		kind: "free",
		title: "Placed by distance in hops",
		width: Math.max(0, span("x")) + 1,
		height: Math.max(0, span("y")) + 1,
		boxes: [],
		rows: [],
	};
}
