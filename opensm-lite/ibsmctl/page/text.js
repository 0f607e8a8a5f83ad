// Numbers and names, as the page shows them.

const NUMBERS = new Intl.NumberFormat("en");
const COLLATOR = new Intl.Collator("en", { numeric: true });

/** @param {number} number */
export const figure = (number) => NUMBERS.format(number);

/**
 * @param {number} count
 * @param {string} one
 */
export const counted = (count, one, several = one + "s") => `${figure(count)} ${count === 1 ? one : several}`;

/** @type {(a: string, b: string) => number} */
export const byText = COLLATOR.compare;

/** @type {(a: Device, b: Device) => number} */
export const byName = (a, b) => byText(a.name, b.name);

/**
 * "node17" of "node17 mlx5_0", and "leaf3" of "MF0;leaf3:MQM8700/U1".
 * @param {Device} device
 */
export function hostName(device) {
	const name = device.name.trim();
	return /^mf0;/i.test(name) ? name.slice(4).split(":")[0].trim() : name.split(" ")[0];
}

/**
 * Drops the model and keeps the slot. Namesakes get the end of their GUID.
 * @param {Device[]} devices
 */
export function giveLabels(devices) {
	/** @type {Map<string, number>} */
	const uses = new Map();
	for (const device of devices) {
		const managed = /^mf0;([^:]+):[^/]*(.*)/i.exec(device.name);
		device.label = managed ? managed[1] + managed[2].replace(/^\/U1$/, "") : device.name.trim();
		uses.set(device.label, (uses.get(device.label) ?? 0) + 1);
	}
	for (const device of devices)
		if (!device.label) device.label = device.guid;
		else if (uses.get(device.label) !== 1) device.label += ` \u2026${device.guid.slice(-6)}`;
}

/** @param {Spot} spot */
export const spotLabel = ({ device, port }) =>
	port && (device.ports > 1 || device.type === "switch") ? `${device.label} port ${port}` : device.label;
