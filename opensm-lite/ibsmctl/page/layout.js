// Picks the layout that fits the cabling, and bundles the cables between its parts.
import { layOutGrid } from "./grid.js";
import { findGroups, layOutGroups } from "./groups.js";
import { groupBy, least, most } from "./lists.js";
import { layOutFreely } from "./stress.js";
import { findJoinedPods, layOutTree, levelTheMissing } from "./tree.js";

/** @typedef {{ ends: Cluster[], cables: Cable[] }} Bundle */

/** @param {Fabric} fabric */
export function layOut({ stations, layered }) {
	if (layered) {
		levelTheMissing(stations);
		return layOutGroups(findJoinedPods(stations), "Dragonfly+") ?? layOutTree(stations);
	}
	const numbers = new Map(stations.map((station, i) => [station, i]));
	const graph = stations.map((station) => station.neighbours.map((peer) => numbers.get(peer) ?? 0));
	return (
		layOutGrid(stations, graph) ??
		layOutGroups(findGroups(stations, graph), "Dragonfly") ??
		layOutFreely(stations, graph)
	);
}

/**
 * A cluster is the stations of one box, and in a tree, of one level.
 * @param {Fabric} fabric
 * @param {Layout} layout
 */
export function findClusters({ stations }, layout) {
	const boxOf = new Map(
		layout.boxes.filter((box) => !box.inner).flatMap((box) => box.members.map((member) => [member, box])),
	);
	/** @type {Cluster[]} */
	const clusters = [];
	for (const [box = null, boxed] of groupBy(stations, (station) => boxOf.get(station)))
		for (const members of groupBy(boxed, (station) =>
			layout.kind === "tree" ? station.level : 0,
		).values()) {
			const cluster = {
				id: clusters.length,
				box,
				members,
				left: least(members, ({ x }) => x),
				right: most(members, ({ x }) => x),
				top: least(members, ({ y }) => y),
				bottom: most(members, ({ y }) => y),
			};
			clusters.push(cluster);
			for (const member of members) member.cluster = cluster;
		}
	return clusters;
}

/**
 * @param {Fabric} fabric
 * @param {Cluster[]} clusters
 * @returns {Bundle[]}
 */
export function findBundles({ trunks }, clusters) {
	const keyOf = (/** @type {Cable} */ { devices }) => {
		const a = devices[0].cluster?.id ?? 0,
			b = devices[1].cluster?.id ?? 0;
		return Math.min(a, b) * clusters.length + Math.max(a, b);
	};
	return [
		...groupBy(
			trunks.filter((cable) => !cable.gone),
			keyOf,
		),
	].map(([key, cables]) => ({
		ends: [clusters[Math.floor(key / clusters.length)], clusters[key % clusters.length]],
		cables,
	}));
}
