// Lays a tree out in levels, and finds its pods, planes, chassis and rails.
import { commonest, groupBy, most, Sets, sum } from "./lists.js";
import { byName, byText, counted, figure, hostName } from "./text.js";

/** @typedef {{ title: string, short: string, members: Device[] }} Part */

/** @type {(device: Device, step: number) => Device[]} */
const beside = (device, step) => device.neighbours.filter((peer) => peer.level === device.level + step);

/**
 * A switch that is gone stands with the one that has most of its neighbours.
 * @param {Device[]} stations
 */
export function levelTheMissing(stations) {
	const missing = stations.filter((station) => station.level < 0);
	for (const station of missing) {
		const [twin] = commonest(
			station.neighbours
				.flatMap((peer) => (peer.gone ? [] : peer.neighbours))
				.filter((peer) => peer.level >= 0),
		);
		station.level = twin?.level ?? (station.neighbours.some((peer) => peer.level === 0) ? 1 : 0);
	}
}

/**
 * Sorts switches by the neighbours that they share. Those with the most found the sets, since
 * damage only takes neighbours away.
 * @param {Device[]} switches
 * @param {(device: Device) => Device[]} neighboursOf
 */
function kindred(switches, neighboursOf) {
	/** @type {Map<Device, Device>} */
	const claims = new Map(),
		heads = new Map();
	const own = new Map(switches.map((device) => [device, neighboursOf(device)]));
	for (const [device, peers] of [...own].sort((a, b) => b[1].length - a[1].length)) {
		const [claimant, shared] = commonest(peers.flatMap((peer) => claims.get(peer) ?? []));
		const head = claimant && 2 * shared >= peers.length ? claimant : device;
		heads.set(device, head);
		for (const peer of peers) if (!claims.has(peer)) claims.set(peer, head);
	}
	return [...groupBy(switches, (device) => heads.get(device)).values()];
}

/**
 * @param {string} word
 * @param {Device[][]} sets
 * @returns {Part[]}
 */
const numbered = (word, sets) =>
	sets.map((members, i) => ({ title: `${word} ${i + 1}`, short: String(i + 1), members }));

/**
 * A director's chips share a system GUID, or the name before their slot.
 * @param {Device[]} stations
 * @returns {Part[]}
 */
function findChassis(stations) {
	const keyOf = (/** @type {Device} */ chip) =>
		/^mf0;[^:]+:[^/]*\/\w+\/U\d/i.test(chip.name) ? hostName(chip) : chip.systemGuid;
	return [...groupBy(stations, keyOf)]
		.filter(([key, chips]) => key && chips.some((chip) => chip.level !== chips[0].level))
		.map(([key, members], i) => ({
			title: `Chassis ${key}`,
			short: key.startsWith("0x") ? `Chassis ${i + 1}` : key,
			members,
		}));
}

/**
 * Leaves with their spines, if there are several such sets and most leaves lead to one only.
 * @param {Device[]} leaves
 * @param {Device[]} spines
 */
function findPods(leaves, spines) {
	const sets = kindred(leaves, (leaf) => beside(leaf, 1));
	const podOf = new Map(sets.flatMap((members) => members.map((leaf) => [leaf, members])));
	let inside = 0;
	for (const spine of spines) {
		const [pod, count] = commonest(
			beside(spine, -1).flatMap((leaf) => (podOf.has(leaf) ? [podOf.get(leaf)] : [])),
		);
		pod?.push(spine);
		inside += count;
	}
	const pods = sets.filter((members) => members.some((member) => member.level));
	return pods.length > 1 && inside >= 0.8 * sum(leaves, (leaf) => beside(leaf, 1).length)
		? numbered("Pod", pods)
		: [];
}

/**
 * The groups of a dragonfly+, each with its spines first: pods that only cables between spines join.
 * @param {Device[]} stations
 */
export function findJoinedPods(stations) {
	const [leaves, spines] = [0, 1].map((level) => stations.filter((station) => station.level === level));
	if (
		leaves.length + spines.length < stations.length ||
		sum(spines, (spine) => beside(spine, 0).length) < spines.length
	)
		return [];
	const pods = findPods(leaves, spines).map(({ members }) => members.sort((a, b) => b.level - a.level));
	const strays = stations.filter((station) => !pods.some((members) => members.includes(station)));
	return pods.length < 3 ? [] : strays.length ? [...pods, strays] : pods;
}

/**
 * Networks above the leaves that only the leaves join, as directors are.
 * @param {Device[]} upper
 */
function findBlocks(upper) {
	const index = new Map(upper.map((device, i) => [device, i])),
		sets = new Sets(upper.length);
	upper.forEach((device, i) => device.neighbours.forEach((peer) => sets.join(i, index.get(peer) ?? i)));
	const blocks = [...groupBy(upper, (device) => sets.find(index.get(device) ?? 0)).values()].filter(
		(block) => block.length > 2,
	);
	return blocks.length > 1 ? numbered("Plane", blocks) : [];
}

/**
 * Where hosts have several adapters, a leaf's rail is which of them it mostly has: their first,
 * say, whatever they call it.
 * @param {Device[]} leaves
 */
function findRails(leaves) {
	const adaptersOf = (/** @type {Device} */ leaf) => leaf.drops.map((cable) => cable.devices[1]);
	const hosts = [...groupBy(new Set(leaves.flatMap(adaptersOf)), hostName).values()].filter(
		(adapters) => adapters.length > 1,
	);
	const [usual] = commonest(hosts.map((adapters) => adapters.length));
	const ranks = new Map(
		hosts
			.filter(
				(adapters) =>
					adapters.length === usual && new Set(adapters.map(({ name }) => name)).size === usual,
			)
			.flatMap((adapters) => adapters.sort(byName).map((adapter, i) => [adapter, String(i + 1)])),
	);
	/** @type {Map<Device, string>} */
	const rails = new Map();
	for (const leaf of leaves) {
		const known = adaptersOf(leaf).flatMap((adapter) => ranks.get(adapter) ?? []),
			[rail, count] = commonest(known);
		if (rail && count >= 0.75 * known.length) rails.set(leaf, rail);
	}
	return 2 * rails.size > leaves.length ? rails : new Map();
}

/**
 * Every station is in one part; those without a title get no box.
 * @param {Device[]} stations
 * @param {number} top
 */
function findParts(stations, top) {
	const parts = findChassis(stations),
		taken = new Set(parts.flatMap((part) => part.members));
	const free = (/** @type {number} */ level) =>
		stations.filter((station) => station.level === level && !taken.has(station));
	const take = (/** @type {Part[]} */ found) => {
		for (const part of found) {
			parts.push(part);
			part.members.forEach((member) => taken.add(member));
		}
		return found.length;
	};
	const pods = take(findPods(free(0), free(1)));
	if (!pods && top > 1)
		take(findBlocks(stations.filter((station) => station.level && !taken.has(station))));
	for (let level = top; level >= 0; level--) {
		const sets = kindred(free(level), (device) => beside(device, level ? -1 : 1));
		if (pods && level > 1 && sets.length > 1 && 2 * sets.length <= free(level).length)
			take(numbered("Plane", sets));
		take(free(level).length ? [{ title: "", short: "", members: free(level) }] : []);
	}
	return parts;
}

/**
 * Parts that share a level stand side by side, across the whole width.
 * @param {Part[]} parts
 * @param {number} top
 */
function findShelves(parts, top) {
	const levels = new Sets(top + 1);
	for (const { members } of parts)
		for (const member of members) levels.join(members[0].level, member.level);
	return [...groupBy(parts, (part) => levels.find(part.members[0].level)).values()];
}

/** @param {Part} part */
const rowsOf = (part) => [...groupBy(part.members, (member) => member.level).values()];

/** @param {Part} part */
const breadthOf = (part) => most(rowsOf(part), (row) => row.length);

/**
 * @param {Part} part
 * @param {Map<Device, string>} rails
 * @returns {Box[]}
 */
function boxesOf(part, rails) {
	const around = (/** @type {Device[]} */ members) => ({
		members,
		left: -most(members, ({ x, pitch }) => pitch / 2 - x),
		right: most(members, ({ x, pitch }) => x + pitch / 2),
		top: -most(members, ({ y }) => -y),
		bottom: most(members, ({ y }) => y),
	});
	const own = [
		...groupBy(
			part.members.filter((member) => rails.has(member)),
			(leaf) => rails.get(leaf) ?? "",
		),
	];
	const whole = part.title && own.length === 1;
	return [
		...(part.title
			? [
					{
						...around(part.members),
						short: part.short,
						title: part.title + (whole ? `, rail ${own[0][0]}` : ""),
					},
				]
			: []),
		...(whole
			? []
			: own.map(([rail, leaves]) => ({
					...around(leaves),
					title: `Rail ${rail}`,
					short: `R${rail}`,
					inner: Boolean(part.title),
				}))),
	];
}

/**
 * @param {Device[]} stations in the order of their names
 * @returns {Layout}
 */
export function layOutTree(stations) {
	const top = most(stations, (station) => station.level);
	const rails = findRails(stations.filter((station) => !station.level));
	const parts = findParts(stations, top),
		shelves = findShelves(parts, top);
	const gapOf = (/** @type {Part[]} */ shelf) =>
		shelf.length > 1 ? 0.4 + (0.08 * sum(shelf, breadthOf)) / shelf.length : 0;
	const lengthOf = (/** @type {Part[]} */ shelf) => sum(shelf, (part) => breadthOf(part) + gapOf(shelf));
	const width = most(shelves, lengthOf);
	const railOf = (/** @type {Device} */ leaf) => rails.get(leaf) ?? "\uffff";
	for (const shelf of shelves) {
		const unit = width / lengthOf(shelf),
			gap = gapOf(shelf) * unit;
		let left = gap / 2;
		for (const part of shelf) {
			const breadth = breadthOf(part) * unit;
			for (const row of rowsOf(part))
				row.sort((a, b) => byText(railOf(a), railOf(b))).forEach((station, i) => {
					station.pitch = breadth / row.length;
					station.x = left + (i + 0.5) * station.pitch;
					station.y = top - station.level;
				});
			left += breadth + gap;
		}
	}
	const levels = groupBy(
		stations.filter((station) => !station.gone),
		(station) => station.level,
	);
	const rows = Array.from(
		{ length: top + 1 },
		(_, y) =>
			`${y === top ? "Leaves" : `Level ${top - y + 1}`}: ${figure(levels.get(top - y)?.length ?? 0)}`,
	);
	const counts = Object.entries({ Pod: "pods", Plane: "planes", Chassis: "chassis" })
		.map(([word, several]) =>
			counted(parts.filter(({ title }) => title.startsWith(word)).length, word.toLowerCase(), several),
		)
		.concat(counted(new Set(rails.values()).size, "rail"))
		.filter((text) => !text.startsWith("0"));
	return {
		kind: "tree",
		title: [`Tree of ${top + 1} levels`, ...counts].join(", "),
		width,
		height: top,
		rows,
		boxes: parts.flatMap((part) => boxesOf(part, rails)),
	};
}
