// Turns the diagnosis into devices, cables and the faults that lie on them.
import { byName, giveLabels } from "./text.js";

/** The places of these are the two ends of a cable that is not there. */
const MISSING = ["missing", "missing_cable", "plan_missing"];

/** @param {Device} device */
export const isSwitch = (device) => device.type === "switch";

/**
 * A plan may know a device by its name alone.
 * @param {Device} device
 */
export const idOf = (device) => device.guid || device.name;

/** @type {(one: Severity, other: Severity) => Severity} */
export const worse = (one, other) => (one === "error" ? one : other || one);

/**
 * A missing cable is as bad as the loss of the device that took it along.
 * @param {Cable} cable
 */
export const lossOf = (cable) =>
	cable.devices.reduce(
		(worst, device) => (device.gone ? worse(worst, device.severity) : worst),
		cable.severity,
	) || "error";

/** @type {(cable: Cable, side: number) => Spot} */
export const endOf = (cable, side) => ({ device: cable.devices[side], port: cable.ports[side] });

/** @type {(cable: Cable, spot: Spot) => number} */
export const sideOf = (cable, { device, port }) =>
	cable.devices[0] === device && cable.ports[0] === port
		? 0
		: cable.devices[1] === device && cable.ports[1] === port
			? 1
			: -1;

/**
 * The one that is there, before one that was.
 * @param {Spot} spot
 */
export const cableAt = (spot) =>
	spot.port ? spot.device.cables.find((cable) => sideOf(cable, spot) >= 0) : undefined;

/**
 * @param {string} name
 * @param {string} guid
 * @param {string} type
 * @returns {Device}
 */
function newDevice(name, guid, type) {
	return {
		name,
		label: "",
		guid: Number(guid) ? guid : "",
		type,
		ports: 0,
		ends: [],
		systemGuid: "",
		aggregation: false,
		gone: false,
		cables: [],
		drops: [],
		neighbours: [],
		faults: [],
		severity: "",
		level: -1,
		x: 0,
		y: 0,
		pitch: 1,
		cluster: null,
	};
}

/**
 * @param {Fabric} fabric
 * @param {Device[]} devices
 * @param {number[]} ports
 */
function addCable(fabric, devices, ports, loads = [0, 0], rate = "") {
	/** @type {Cable} */
	const cable = {
		devices,
		ports,
		loads,
		readings: [],
		rate,
		gone: false,
		avoided: false,
		severity: "",
		faults: [],
	};
	devices.forEach((device, side) => {
		device.ports = Math.max(device.ports, ports[side]);
		if (!side || device !== devices[0]) device.cables.push(cable);
	});
	fabric.cables.push(cable);
	return cable;
}

/**
 * A device that only a finding names is one that is gone.
 * @param {Fabric} fabric
 * @param {Place} place
 * @returns {Spot}
 */
function spotOf(fabric, { name, guid, type, port }) {
	const named = newDevice(name, guid, type);
	const device = fabric.byId.get(idOf(named)) ?? Object.assign(named, { gone: true });
	if (device === named) {
		fabric.devices.push(device);
		fabric.byId.set(idOf(device), device);
	}
	device.ports = Math.max(device.ports, port);
	return { device, port };
}

/**
 * @param {Fabric} fabric
 * @param {Spot[]} spots
 */
function missingCable(fabric, spots) {
	const ends = isSwitch(spots[0].device) ? spots : [...spots].reverse();
	// A guess from the tree's shape may lack a port that the daemon remembers.
	const fits = (/** @type {Cable} */ cable, /** @type {Spot} */ end) =>
		end.port ? sideOf(cable, end) >= 0 : cable.devices.includes(end.device);
	const known = ends[0].device.cables.find((cable) => cable.gone && ends.every((end) => fits(cable, end)));
	const cable =
		known ??
		addCable(
			fabric,
			ends.map((end) => end.device),
			ends.map((end) => end.port),
		);
	cable.gone = true;
	return cable;
}

/**
 * @param {Fabric} fabric
 * @param {Finding} finding
 * @param {string} id
 * @param {Finding["cases"][0]} one
 */
function addFault(fabric, finding, id, { text, places }) {
	const spots = places.map((place) => spotOf(fabric, place));
	const cables =
		MISSING.includes(finding.check) && spots.length === 2
			? [missingCable(fabric, spots)]
			: [...new Set(spots.flatMap((spot) => cableAt(spot) ?? []))];
	const fault = { id, finding, text, spots, cables };
	fabric.faults.push(fault);
	const devices = [...new Set(spots.map((spot) => spot.device))];
	for (const thing of [...devices, ...cables]) thing.faults.push(fault);
	// Adapters without a description are many, and would hide the rest.
	if (finding.check === "duplicate_description") return;
	// So would signs on all the neighbours of a device that is gone.
	const gone = MISSING.includes(finding.check) ? devices.filter((device) => device.gone) : [];
	for (const thing of [...(gone.length ? gone : devices), ...cables])
		thing.severity = worse(thing.severity, finding.severity);
}

/** @param {Fabric} fabric */
function connect(fabric) {
	for (const cable of fabric.cables) {
		const [a, b] = cable.devices;
		if (isSwitch(a) && !isSwitch(b)) {
			if (!b.aggregation || cable.severity) a.drops.push(cable);
			continue;
		}
		fabric.trunks.push(cable);
		if (a !== b && !a.neighbours.includes(b)) {
			a.neighbours.push(b);
			b.neighbours.push(a);
		}
	}
	fabric.stations = fabric.devices
		.filter((device) => isSwitch(device) || device.neighbours.length || !device.cables.length)
		.sort(byName);
	for (const station of fabric.stations) station.drops.sort((a, b) => a.ports[0] - b.ports[0]);
}

/**
 * @param {PictureData} picture
 * @param {Finding[]} findings
 */
export function readFabric(picture, findings) {
	const devices = picture.nodes.concat(picture.missing?.nodes ?? []).map((node) =>
		Object.assign(newDevice(node.name, node.guid, node.type), {
			ports: node.ports ?? 0,
			ends: node.ends ?? [],
			systemGuid: node.system_guid ?? "",
			aggregation: Boolean(node.aggregation),
			level: node.level ?? -1,
			gone: node.since_ms !== undefined,
		}),
	);
	/** @type {Fabric} */
	const fabric = {
		devices,
		stations: [],
		cables: [],
		trunks: [],
		faults: [],
		layered: picture.layered,
		byId: new Map(devices.map((device) => [idOf(device), device])),
	};
	for (const [a, portA, loadA, b, portB, loadB, rate] of picture.cables)
		addCable(fabric, [devices[a], devices[b]], [portA, portB], [loadA, loadB], rate);
	picture.measured?.ports.forEach((reading, i) => fabric.cables[i >> 1].readings.push(reading));
	for (const index of picture.avoided ?? []) fabric.cables[index].avoided = true;
	for (const [a, portA, b, portB] of picture.missing?.cables ?? [])
		missingCable(fabric, [
			{ device: devices[a], port: portA },
			{ device: devices[b], port: portB },
		]);
	findings.forEach((finding, i) =>
		finding.cases.forEach((one, j) => addFault(fabric, finding, `${i + 1}.${j + 1}`, one)),
	);
	giveLabels(fabric.devices);
	connect(fabric);
	return fabric;
}
