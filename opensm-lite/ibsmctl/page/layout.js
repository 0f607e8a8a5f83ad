"use strict";
// Gives each switch an x and a y from 0 to 1.

const byName = (() => {
	const collator = new Intl.Collator("en", { numeric: true });
	return (a, b) => collator.compare(a.name, b.name);
})();

// Leaves go pod by pod; every other switch follows the pod of its median child.
function layOutLevels(switches) {
	const rows = [], familyPlaces = new Map();
	for (const node of [...switches].sort(byName)) {
		(rows[node.level] ??= []).push(node);
		if (!familyPlaces.has(node.family))
			familyPlaces.set(node.family, familyPlaces.size);
	}
	rows.forEach((row, level) => {
		for (const node of row) {
			const below = node.neighbours.filter((peer) => peer.level < level)
				.map((peer) => familyPlaces.get(peer.family)).sort((a, b) => a - b);
			node.place = below[below.length >> 1] ?? familyPlaces.get(node.family);
		}
		row.sort((a, b) => a.place - b.place);
		row.forEach((node, place) => {
			node.x = (place + 0.5) / row.length;
			node.y = 1 - level / (rows.length - 1);
		});
	});
	return rows;
}

function hopsFrom(start) {
	const hops = new Map([[start, 0]]);
	for (const [node, distance] of hops)
		for (const peer of node.neighbours)
			if (!hops.has(peer))
				hops.set(peer, distance + 1);
	return hops;
}

// Gradient descent on stress: distances in the picture follow those in hops.
function layOutFreely(switches) {
	const PIVOTS = Math.max(20, 2e5 / switches.length), ROUNDS = 30;
	const terms = [];
	let seed = 1, farthest = 1;
	const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
	for (const node of switches) {
		[node.x, node.y] = [random(), random()];
		for (const peer of node.neighbours)
			terms.push([node, peer, 1, random()]);
		if (random() * switches.length > PIVOTS)
			continue;
		for (const [peer, hops] of hopsFrom(node))
			if (hops > 1) {
				terms.push([node, peer, hops, random()]);
				farthest = Math.max(farthest, hops);
			}
	}
	terms.sort((a, b) => a[3] - b[3]);
	for (let round = 0; round < ROUNDS; round++) {
		const step = farthest ** 2 * (0.01 / farthest ** 2) ** (round / (ROUNDS - 1));
		for (const [a, b, hops] of terms) {
			const dx = a.x - b.x, dy = a.y - b.y, length = Math.sqrt(dx * dx + dy * dy) || 1;
			const pull = Math.min(1, step / hops ** 2) * (length - hops) / (2 * length);
			a.x -= pull * dx;
			a.y -= pull * dy;
			b.x += pull * dx;
			b.y += pull * dy;
		}
	}
	for (const axis of ["x", "y"]) {
		const values = switches.map((node) => node[axis]);
		const least = Math.min(...values), span = Math.max(...values) - least;
		for (const node of switches)
			node[axis] = span ? (node[axis] - least) / span : 0.5;
	}
}
