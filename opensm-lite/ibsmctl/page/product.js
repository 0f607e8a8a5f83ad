// Sees a torus, a mesh or a HyperX in a graph, in spite of missing and stray edges. They are
// products of rings, paths or cliques: two edges of different dimensions that meet span one
// square, and two of the same dimension none.
import { groupBy, Sets, sum } from "./lists.js";

/**
 * @typedef {[number, number]} Edge
 * @typedef {{ size: number, clique: boolean, ring: boolean, edges: Edge[], places: number[] }} Dimension
 */

/** Counts between things that can be joined. */
class Tally {
	constructor() {
		/** @type {Map<number, Map<number, number>>} */
		this.rows = new Map();
	}

	/** @param {number} a */
	row(a) {
		const row = this.rows.get(a) ?? new Map();
		this.rows.set(a, row);
		return row;
	}

	/** @type {(a: number, b: number) => number} */
	get(a, b) {
		return this.row(a).get(b) ?? 0;
	}

	/** @type {(a: number, b: number, count?: number) => void} */
	add(a, b, count = 1) {
		if (a === b) return;
		this.row(a).set(b, this.get(a, b) + count);
		this.row(b).set(a, this.get(a, b));
	}

	/** @type {(kept: number, joined: number) => void} */
	join(kept, joined) {
		for (const [other, count] of this.row(joined)) {
			this.row(other).delete(joined);
			this.add(kept, other, count);
		}
		this.rows.delete(joined);
	}

	/** The greatest first. */
	pairs() {
		return [...this.rows]
			.flatMap(([a, row]) => [...row].filter(([b]) => a < b).map(([b, count]) => [a, b, count]))
			.sort((one, other) => other[2] - one[2]);
	}
}

/**
 * The cycles of four whose opposite corners have no other way between them.
 * @param {number[][]} graph
 */
function findSquares(graph) {
	/** @type {Map<number, number[]>} */
	const diagonals = new Map();
	const size = graph.length,
		ways = new Int32Array(size),
		first = new Int32Array(size);
	graph.forEach((peers, u) => {
		/** @type {number[][]} */
		const twice = [];
		ways.fill(0);
		for (const v of peers) ways[v] = 3;
		for (const v of peers)
			for (const x of graph[v])
				if (x > u && ++ways[x] === 1) first[x] = v;
				else if (x > u && ways[x] === 2)
					twice.push([u, Math.min(first[x], v), x, Math.max(first[x], v)]);
		for (const square of twice) if (ways[square[2]] === 2) diagonals.set(u * size + square[2], square);
	});
	return [...diagonals.values()].filter(([u, v, , w]) => u < v && diagonals.has(v * size + w));
}

/**
 * Opposite edges of a square are parallel, and parallels that meet but hardly ever span a square
 * are of one dimension.
 * @param {number[][]} graph
 * @param {Edge[]} edges
 */
function sortEdges(graph, edges) {
	const size = graph.length,
		squares = findSquares(graph),
		sets = new Sets(edges.length);
	if (4 * squares.length < edges.length / 2) return [];
	const numbers = new Map(edges.map(([a, b], i) => [a * size + b, i])),
		squared = new Set();
	/** @type {(a: number, b: number) => number} */
	const kind = (a, b) => sets.find(numbers.get(Math.min(a, b) * size + Math.max(a, b)) ?? 0);
	for (const [u, v, x, w] of squares) {
		sets.join(kind(u, v), kind(w, x));
		sets.join(kind(u, w), kind(v, x));
	}
	const meetings = new Tally(),
		crossings = new Tally();
	for (const [u, v, , w] of squares) {
		crossings.add(kind(u, v), kind(u, w), 4);
		squared.add(kind(u, v)).add(kind(u, w));
	}
	graph.forEach((peers, u) => {
		const kinds = peers.map((v) => kind(u, v)).filter((one) => squared.has(one));
		kinds.forEach((one, i) => kinds.slice(0, i).forEach((other) => meetings.add(one, other)));
	});
	for (const pair of meetings.pairs()) {
		const [a, b] = [sets.find(pair[0]), sets.find(pair[1])];
		if (a !== b && 4 * crossings.get(a, b) < meetings.get(a, b)) {
			sets.join(a, b);
			meetings.join(a, b);
			crossings.join(a, b);
		}
	}
	return [...groupBy(edges, ([a, b]) => kind(a, b)).values()].filter((own) => 5 * own.length >= size);
}

/**
 * Without a dimension's edges, the graph falls into its layers. Missing edges may break a layer:
 * its pieces have the same layers beside them, and no line of the dimension runs through two.
 * @param {number} size
 * @param {Edge[]} own
 * @param {Edge[]} others
 */
function findLayers(size, own, others) {
	const layers = new Sets(size),
		lines = new Sets(size),
		beside = new Tally(),
		alike = new Tally();
	others.forEach(([a, b]) => layers.join(a, b));
	own.forEach(([a, b]) => lines.join(a, b));
	own.forEach(([a, b]) => beside.add(layers.find(a), layers.find(b)));
	const crossed = new Map(
		[...groupBy(own.flat(), (u) => layers.find(u))].map(([layer, members]) => [
			layer,
			new Set(members.map((u) => lines.find(u))),
		]),
	);
	for (const row of beside.rows.values())
		[...row.keys()].forEach((a, i, all) => all.slice(0, i).forEach((b) => alike.add(a, b)));
	for (const pair of alike.pairs()) {
		const [a, b] = [layers.find(pair[0]), layers.find(pair[1])];
		const mine = crossed.get(a) ?? new Set(),
			theirs = [...(crossed.get(b) ?? [])];
		if (a !== b && !theirs.some((line) => mine.has(line))) {
			layers.join(a, b);
			beside.join(a, b);
			theirs.forEach((line) => mine.add(line));
		}
	}
	return { layers, beside };
}

/**
 * @param {number} size
 * @param {Edge[]} edges
 * @param {Edge[]} others
 * @returns {Dimension} with the place -1 for a vertex that has none
 */
function measure(size, edges, others) {
	const { layers, beside } = findLayers(size, edges, others);
	const layerOf = Array.from({ length: size }, (_, u) => layers.find(u));
	const left = [...new Set(layerOf)].filter((layer) => beside.row(layer).size);
	const clique =
		left.length > 3 &&
		sum(left, (layer) => beside.row(layer).size) > 0.7 * left.length * (left.length - 1);
	const order = left.splice(
		Math.max(
			0,
			left.findIndex((layer) => beside.row(layer).size === 1),
		),
		1,
	);
	while (left.length) {
		const ties = left.map((layer) => (clique ? 0 : beside.get(order[order.length - 1], layer)));
		const strongest = Math.max(...ties);
		order.push(
			...left.splice(
				ties.findIndex((tie) => 2 * tie >= strongest),
				1,
			),
		);
	}
	const ring = order.length > 2 && beside.get(order[0], order[order.length - 1]) > 0;
	return { size: order.length, clique, ring, edges, places: layerOf.map((layer) => order.indexOf(layer)) };
}

/**
 * @param {number[][]} graph the neighbours of each vertex
 * @returns {Dimension[]} none if it is no product. A ring of four comes as two dimensions of two.
 */
export function factorise(graph) {
	const edges = graph.flatMap((peers, a) =>
		peers.filter((b) => a < b).map((b) => /** @type {Edge} */ ([a, b])),
	);
	const sorted = sortEdges(graph, edges);
	if (sorted.length < 2 || sum(sorted, (own) => own.length) < 0.8 * edges.length) return [];
	const dimensions = sorted.map((own) =>
		measure(graph.length, own, sorted.filter((other) => other !== own).flat()),
	);
	const cells = dimensions.reduce((product, { size }) => product * size, 1);
	const taken = new Set(graph.map((_, u) => dimensions.map(({ places }) => places[u]).join())).size;
	return cells <= 1.5 * graph.length &&
		taken >= 0.9 * graph.length &&
		dimensions.every(({ size }) => size > 1)
		? dimensions
		: [];
}
