// Finds what NAMING THINGS of ibsmctl(1) names, and failing that, parts of names and GUIDs.
import { cableAt, endOf, isSwitch, sideOf } from "./fabric.js";
import { groupBy } from "./lists.js";
import { byName, hostName } from "./text.js";

const LONGEST_LIST = 200000;

/** @type {(devices: Device[] | undefined) => Spot[]} */
const whole = (devices = []) => devices.map((device) => ({ device, port: 0 }));

/** @param {(() => Spot[])[]} ways */
function firstOf(...ways) {
	for (const way of ways) {
		const found = way();
		if (found.length) return found;
	}
	return [];
}

/**
 * The names of "rack[1-2]-gpu[0-7,9]", or none if that is no list.
 * @param {string} item
 */
function expand(item) {
	const parts = item.split(/\[([^\]]*)\]/);
	let names = [parts[0]];
	for (let i = 1; i < parts.length; i += 2) {
		/** @type {string[]} */
		const numbers = [];
		for (const range of parts[i].split(",")) {
			const ends = /^\s*(\d{1,10})\s*(?:-\s*(\d{1,10}))?\s*$/.exec(range) ?? [],
				first = ends[1],
				last = ends[2] ?? first;
			if (!first || (numbers.length + Number(last) - Number(first)) * names.length > LONGEST_LIST)
				return [];
			for (let number = Number(first); number <= Number(last); number++)
				numbers.push(String(number).padStart(first.length, "0"));
		}
		names = names.flatMap((name) => numbers.map((number) => name + number + parts[i + 1]));
	}
	return parts.length > 1 ? names : [];
}

/**
 * Each piece between stars takes its first fit and keeps it, so that no glob can take long.
 * @param {string} glob
 */
function globExpression(glob) {
	const pieces = glob
		.split("*")
		.map((piece) =>
			piece.replace(/\[[!^]?[^\]\\]+\]|\W/g, (token) =>
				token === "?" ? "." : token.length > 1 ? token.replace("[!", "[^") : `\\${token}`,
			),
		);
	const source = pieces.map((piece, i) =>
		!i ? piece : i === pieces.length - 1 ? `.*${piece}` : `(?=(.*?${piece}))(?:\\${i})`,
	);
	try {
		return new RegExp(`^${source.join("")}$`, "i");
	} catch {
		return null; // a range that runs backwards
	}
}

export class Search {
	/** @param {Fabric} fabric */
	constructor(fabric) {
		this.devices = [...fabric.devices].sort(byName);
		this.byId = fabric.byId;
		this.byDescription = groupBy(this.devices, (device) => device.name.trim().toLowerCase());
		this.byHost = groupBy(this.devices, (device) => hostName(device).toLowerCase());
		this.byLabel = groupBy(this.devices, (device) => device.label.toLowerCase());
		/** @type {string[]} The members of the last list that fit nothing. */
		this.unknown = [];
	}

	/**
	 * The address of a switch, or of an adapter's only port, stands for the device.
	 * @param {(end: End) => boolean} fits
	 */
	ends(fits) {
		return this.devices.flatMap((device) =>
			device.ends.filter(fits).map(([port]) => ({ device, port: device.ports > 1 ? port : 0 })),
		);
	}

	/** @param {string} name */
	guid(name) {
		const bare = /^([\da-f]{4}:){3}[\da-f]{4}$/.test(name) ? name.replaceAll(":", "") : name;
		const digits = /^(?:[shr]-)?(?:0x)?([\da-f]{1,16})$/.exec(bare)?.[1];
		if (!digits || name.length <= 5) return [];
		const guid = "0x" + digits.padStart(16, "0"),
			device = this.byId.get(guid);
		return device ? whole([device]) : this.ends((end) => end[1] === guid);
	}

	/** @param {string} name */
	lid(name) {
		const lid = Number(/^(?:lid\s*[:=]?\s*)?(0x[\da-f]+|\d+)$/.exec(name)?.[1]);
		return lid ? this.ends(([, , base, lmc]) => base > 0 && lid >= base && lid < base + 2 ** lmc) : [];
	}

	/** @param {string} name */
	literally(name) {
		const lower = name.toLowerCase(),
			described = this.byDescription.get(lower) ?? [];
		return firstOf(
			() => whole(described.filter((device) => device.name.trim() === name)),
			() => whole(described),
			() => this.guid(lower),
			() => this.lid(lower),
			() => whole(this.byHost.get(lower)),
			() => whole(this.byLabel.get(lower)),
		);
	}

	/** @param {string} name */
	ranges(name) {
		return this.members(expand(name), (member) => this.literally(member));
	}

	/**
	 * @param {string[]} names
	 * @param {(name: string) => Spot[]} match
	 */
	members(names, match) {
		const found = names.map(match);
		if (found.some((spots) => spots.length))
			this.unknown = this.unknown.concat(names.filter((_, i) => !found[i].length));
		return found.flat();
	}

	/** @param {string} name */
	glob(name) {
		const expression = /[*?[]/.test(name) && globExpression(name);
		return expression
			? whole(
					this.devices.filter(
						(device) => expression.test(device.name.trim()) || expression.test(hostName(device)),
					),
				)
			: [];
	}

	/** @param {string} name */
	ports(name) {
		const [, node, digits] =
			/^(.+)(?:[:/]| port )(\d+)$/i.exec(name) ?? /^(.+)\[(\d+)\]$/.exec(name) ?? [];
		if (!node) return [];
		const port = Number(digits),
			owner = node.trim();
		return firstOf(
			() => this.literally(owner),
			() => this.ranges(owner),
			() => this.glob(owner),
		)
			.filter(({ device }) => port <= device.ports && (port || isSwitch(device)))
			.map(({ device }) => ({ device, port }));
	}

	/** @param {string} name */
	item(name) {
		return firstOf(
			() => this.literally(name),
			() => this.ports(name),
			() => this.ranges(name),
			() => this.glob(name),
		);
	}

	/** @param {string} text */
	list(text) {
		const name = text.trim();
		const items = name
			.split(/,(?![^[]*\])/)
			.map((item) => item.trim())
			.filter(Boolean);
		return firstOf(
			() => this.literally(name),
			() => this.members(items, (item) => this.item(item)),
		);
	}

	/** @param {string} name */
	cables(name) {
		const dashes = name.indexOf("--");
		if (dashes < 0) return [];
		const [near, far] = [name.slice(0, dashes), name.slice(dashes + 2)].map((side) => this.list(side));
		const farPorts = groupBy(far, (spot) => spot.device),
			seen = new Set();
		return near
			.flatMap(({ device, port }) =>
				(port
					? [port]
					: device.cables.flatMap((cable) =>
							cable.ports.filter((_, side) => cable.devices[side] === device),
						)
				).map((one) => ({ device, port: one })),
			)
			.filter((spot) => {
				const cable = cableAt(spot);
				if (!cable || seen.has(cable)) return false;
				const peer = endOf(cable, 1 - sideOf(cable, spot));
				return (
					farPorts.get(peer.device)?.some(({ port }) => !port || port === peer.port) &&
					seen.add(cable)
				);
			});
	}

	/** @param {string} name */
	parts(name) {
		const lower = name.toLowerCase(),
			digits = /^(?:0x)?([\da-f]{4,})$/.exec(lower)?.[1];
		return whole(
			this.devices.filter(
				(device) =>
					device.name.toLowerCase().includes(lower) ||
					(digits &&
						[device.guid, device.systemGuid, ...device.ends.map((end) => end[1])].some((guid) =>
							guid.includes(digits),
						)),
			),
		);
	}

	/** @param {string} text */
	find(text) {
		const name = text.trim().replace(/^(["'])(.*)\1$/, "$2");
		this.unknown = [];
		return name
			? firstOf(
					() => this.list(name),
					() => this.cables(name),
					() => this.parts(name),
				)
			: [];
	}
}
