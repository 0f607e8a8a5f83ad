// Lays a dragonfly out as a ring of its groups, each a ring of switches.
import { groupBy, most, sum } from "./lists.js";

/**
 * Each switch joins the group with which it shares the most triangles: a group is full of them,
 * and a cable between groups is in hardly any.
 * @param {Device[]} stations
 * @param {number[][]} graph
 */
export function findGroups(stations, graph) {
	const sets = graph.map((peers) => new Set(peers)),
		groupOf = graph.map((_, u) => u);
	const weights = graph.map((peers, u) =>
		peers.map((v) => sum(graph[v], (w) => Number(sets[u].has(w))) ** 3 + 0.01),
	);
	for (let round = 0; round < 6; round++)
		graph.forEach((peers, u) => {
			const votes = new Map([[groupOf[u], 0.001]]);
			peers.forEach((v, i) => votes.set(groupOf[v], (votes.get(groupOf[v]) ?? 0) + weights[u][i]));
			groupOf[u] = [...votes].reduce((best, vote) => (vote[1] > best[1] ? vote : best))[0];
		});
	const groups = [...groupBy(graph.keys(), (u) => groupOf[u]).values()];
	const density = (/** @type {number[]} */ members) =>
		members.length < 3
			? 0
			: sum(members, (u) => graph[u].filter((v) => groupOf[v] === groupOf[u]).length) /
				(members.length * (members.length - 1));
	const share = (/** @type {number} */ least) =>
		sum(groups, (members) => (density(members) >= least ? members.length : 0)) / graph.length;
	return groups.length > 1 && share(0.7) >= 0.7 && share(0.6) >= 0.8
		? groups.map((members) => members.map((u) => stations[u]))
		: [];
}

/**
 * The radius of a ring of things that have this much room each.
 * @param {number} count
 * @param {number} room
 */
const ringRadius = (count, room) => (count > 1 ? room / 2 / Math.sin(Math.PI / count) : 0);

/**
 * Spines, if a group has them, face the middle.
 * @param {Device[][]} groups
 * @param {string} name
 * @returns {Layout | null}
 */
export function layOutGroups(groups, name) {
	if (!groups.length) return null;
	const reach =
		ringRadius(
			most(groups, (members) => members.length),
			1,
		) + 0.6;
	const radius = ringRadius(groups.length, 2 * reach * (groups.length > 12 ? 1.08 : 1.35)),
		middle = radius + reach;
	const boxes = groups.map((members, i) => {
		const angle = (2 * Math.PI * i) / groups.length;
		const x = middle + radius * Math.sin(angle),
			y = middle - radius * Math.cos(angle);
		const spines = members.filter(({ level }) => level > 0).length;
		members.forEach((station, j) => {
			const turn =
				(spines ? angle + Math.PI : 0) +
				(2 * Math.PI * (j - Math.max(0, spines - 1) / 2)) / members.length;
			station.x = x + (reach - 0.6) * Math.sin(turn);
			station.y = y - (reach - 0.6) * Math.cos(turn);
		});
		return {
			title: `Group ${i + 1}`,
			short: String(i + 1),
			members,
			round: true,
			left: x - reach,
			top: y - reach,
			right: x + reach,
			bottom: y + reach,
		};
	});
	return {
		kind: "groups",
		title: `${name} of ${groups.length} groups`,
		width: 2 * middle,
		height: 2 * middle,
		boxes,
		rows: [],
	};
}
