// Lays a torus, a mesh or a HyperX out as a grid; beyond two dimensions, as a grid of grids.
import { commonest, groupBy, sum } from "./lists.js";
import { factorise } from "./product.js";

/** @typedef {import("./product.js").Dimension} Axis */

/**
 * The graph cannot tell which two dimensions of two make a ring of four; their ports can.
 * @param {Axis[]} dimensions
 * @param {Device[]} stations
 */
function pairUp(dimensions, stations) {
	/** @type {(edge: number[]) => number} */
	const portsOf = ([a, b]) =>
		sum(
			stations[a].cables.find((cable) => cable.devices.includes(stations[b]))?.ports ?? [],
			(port) => port,
		);
	const twos = dimensions
		.filter(({ size }) => size === 2)
		.map((axis) => ({ axis, port: sum(axis.edges, portsOf) / axis.edges.length }))
		.sort((a, b) => a.port - b.port);
	const axes = dimensions.filter(({ size }) => size > 2);
	while (twos.length > 1) {
		const gaps = twos.slice(1).map(({ port }, i) => port - twos[i].port);
		const [{ axis: high }, { axis: low }] = twos.splice(gaps.indexOf(Math.min(...gaps)), 2);
		const places = high.places.map((place, u) =>
			place < 0 || low.places[u] < 0 ? -1 : 2 * place + (place ^ low.places[u]),
		);
		axes.push({ size: 4, clique: false, ring: true, edges: [], places });
	}
	return [...axes, ...twos.map(({ axis }) => axis)].sort((a, b) => b.size - a.size);
}

/**
 * Each vertex's cell. One that the dimensions do not place takes the free cell that is most like
 * those of its neighbours, or else a new one.
 * @param {Axis[]} axes
 * @param {number[][]} graph
 */
function assignCells(axes, graph) {
	const strides = axes.map((_, d) => axes.slice(0, d).reduce((product, { size }) => product * size, 1));
	const count = axes.reduce((product, { size }) => product * size, 1);
	const free = new Set(Array(count).keys());
	const cells = graph.map((_, u) => {
		const cell = axes.reduce(
			(total, { places }, d) => (places[u] < 0 ? NaN : total + places[u] * strides[d]),
			0,
		);
		return free.delete(cell) ? cell : -1;
	});
	/** @type {(a: number, b: number) => boolean} */
	const adjacent = (a, b) =>
		sum(
			axes.map(({ size, clique, ring }, d) => {
				const apart = Math.abs(
					(Math.floor(a / strides[d]) % size) - (Math.floor(b / strides[d]) % size),
				);
				return clique || (ring && apart === size - 1) ? Math.min(apart, 1) : apart;
			}),
			(steps) => steps,
		) === 1;
	let extra = count;
	return cells.map((cell, u) => {
		if (cell >= 0) return cell;
		const [best = extra++] = commonest(
			graph[u].flatMap((v) => [...free].filter((one) => cells[v] >= 0 && adjacent(one, cells[v]))),
		);
		free.delete(best);
		return best;
	});
}

/**
 * @param {Device[]} stations
 * @param {number[][]} graph
 * @returns {Layout | null}
 */
export function layOutGrid(stations, graph) {
	const axes = pairUp(factorise(graph), stations);
	if (axes.length < 2) return null;
	const [columns, rows] = [axes[0].size, axes[1].size],
		cells = assignCells(axes, graph);
	const panels = groupBy(stations.keys(), (u) => Math.floor(cells[u] / (columns * rows)));
	const count = Math.max(...panels.keys()) + 1,
		gap = count > 1 ? 0.9 : 0;
	const across =
		axes.length > 3 ? axes[2].size : Math.min(count, Math.ceil(Math.sqrt((count * rows) / columns)));
	/** @type {Box[]} */
	const boxes = [];
	for (const [panel, members] of [...panels].sort((a, b) => a[0] - b[0])) {
		// Back and forth, so that neighbours along a third dimension stay neighbours.
		const row = Math.floor(panel / across),
			column = axes.length === 3 && row % 2 ? across - 1 - (panel % across) : panel % across;
		const left = column * (columns + gap),
			top = row * (rows + gap);
		for (const u of members) {
			stations[u].x = left + (cells[u] % columns) + 0.5;
			stations[u].y = top + (Math.floor(cells[u] / columns) % rows) + 0.5;
		}
		const short =
			axes.length > 2
				? axes
						.slice(2)
						.map(({ places }) => places[members[0]] + 1)
						.join(", ")
				: "";
		boxes.push({
			title: short && `Plane ${short}`,
			short,
			members: members.map((u) => stations[u]),
			left,
			top,
			right: left + columns,
			bottom: top + rows,
		});
	}
	const name = axes.some(({ clique }) => clique)
		? "HyperX"
		: axes.some(({ ring }) => ring)
			? "Torus"
			: "Mesh";
	return {
		kind: "grid",
		title: `${name} ${axes.map(({ size }) => size).join(" \u00d7 ")}`,
		rows: [],
		boxes: count > 1 ? boxes : [],
		width: across * (columns + gap) - gap,
		height: Math.ceil(count / across) * (rows + gap) - gap,
	};
}
