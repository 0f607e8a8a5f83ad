// The ways to colour cables. A worse grade is darker and thicker; red and amber are for faults.
import { isSwitch } from "./fabric.js";
import { groupBy } from "./lists.js";
import { counted, figure } from "./text.js";

const COLOURS = ["#b4bdc7", "#7496b0", "#1593c4", "#3a4fc4", "#8a1290"];
const WIDTHS = [0.7, 1, 1.8, 2.6, 3.6];
/** Loads are graded against the median, so that an even fabric looks calm. */
const LOAD_SHARES = [0, 0.75, 1.1, 1.25, 1.5];
/** @type {Record<string, number>} Gb/s of data on a lane */
const LANE_RATES = { SDR: 2, DDR: 4, QDR: 8, FDR10: 10, FDR: 13.64, EDR: 25, HDR: 50, NDR: 100, XDR: 200 };

/**
 * @param {string} label
 * @param {number} step 1 is the ordinary
 * @returns {Grade}
 */
const newGrade = (label, step) => ({ label, colour: COLOURS[step], width: WIDTHS[step], notable: step > 1 });

export const UNKNOWN = newGrade("not known", 0);

/** @type {(value: number, floors: number[]) => number} */
const gradeAmong = (value, floors) => floors.filter((floor) => value >= floor).length - 1;

/** @param {number} ms */
export const moment = (ms) => new Date(ms).toISOString().replace(/T(.{5}).*/, " $1 UTC");

/**
 * @param {Diagnosis} diagnosis
 * @param {PictureData} picture
 * @param {boolean} loaded
 */
function loadNote({ source, findings }, { routed, unrouted, engine }, loaded) {
	const partial = findings.some(({ check }) => check === "unreachable");
	if (!routed)
		return unrouted
			? `Not known, since the fabric could not be routed: ${unrouted}.`
			: "Not known, since there are no routes to count.";
	if (!loaded)
		return partial
			? "Not known, since routes are missing."
			: "No route between hosts crosses a cable between switches.";
	const origin = !engine
		? "the installed tables"
		: `the routes that ${engine} ${source === "file" ? "would install" : "made"}`;
	return (
		`Pairs of hosts routed over a cable between switches, in its busier direction, by ${origin}. ` +
		`This counts routes, not traffic.${partial ? " Pairs without a route are left out." : ""}`
	);
}

/**
 * @param {Fabric} fabric
 * @param {Diagnosis} diagnosis
 * @param {PictureData} picture
 * @returns {Scale}
 */
function loadScale(fabric, diagnosis, picture) {
	const counts = (/** @type {Cable} */ cable) => !cable.gone && isSwitch(cable.devices[1]);
	const valueOf = (/** @type {Cable} */ { loads }) => Math.max(loads[0], loads[1]);
	const loads = Float64Array.from(fabric.trunks.filter(counts), valueOf).sort(),
		used = loads.filter(Boolean);
	const limits = LOAD_SHARES.map((share) => share * used[used.length >> 1]);
	const steps = used.length ? [...groupBy(loads, (load) => gradeAmong(load, limits))] : [];
	const floors = steps.map(([, own]) => own[0]);
	const grades = steps.map(([step, own]) =>
		newGrade([...new Set([own[0], own[own.length - 1]])].map(figure).join("\u2013"), step),
	);
	return {
		key: "load",
		title: "Route load",
		worst: "Most loaded",
		ways: ["Load out", "In"],
		note: loadNote(diagnosis, picture, used.length > 0),
		grades,
		valueOf,
		gradeOf: (cable) => (counts(cable) ? gradeAmong(valueOf(cable), floors) : -1),
		textOf: (cable) => counted(valueOf(cable), "pair"),
		leaving: used.length ? (cable, side) => figure(cable.loads[side]) : undefined,
	};
}

/**
 * @param {Fabric} fabric
 * @returns {Scale}
 */
function speedScale({ cables }) {
	const gigabits = (/** @type {string} */ rate) => parseInt(rate) * LANE_RATES[rate.split("x")[1]] || 0;
	const rates = [
		...new Set(
			cables.filter((cable) => !cable.gone && !cable.devices[1].aggregation).map((cable) => cable.rate),
		),
	]
		.filter(gigabits)
		.sort((a, b) => gigabits(b) - gigabits(a));
	const gradeOf = (/** @type {Cable} */ cable) =>
		cable.gone || cable.devices[1].aggregation ? -1 : rates.indexOf(cable.rate);
	return {
		key: "speed",
		title: "Speed",
		worst: "Slowest",
		gradeOf,
		grades: rates.map((rate, i) =>
			newGrade(rate, 1 + Math.round((3 * i) / Math.max(1, rates.length - 1))),
		),
		valueOf: gradeOf,
		note: rates.length
			? "The width and speed at which each link runs."
			: "The source does not tell speeds.",
		textOf: (cable) => cable.rate,
	};
}

/**
 * @param {Pick<Scale, "key" | "title" | "worst" | "ways" | "note">} names
 * @param {number} column of a reading
 * @param {[number, string][]} steps the floor and the label of each grade
 * @param {(reading: Reading) => string} format
 * @returns {Scale}
 */
function measuredScale(names, column, steps, format) {
	const floors = steps.map(([floor]) => floor);
	const valueAt = (/** @type {Cable} */ cable, /** @type {number} */ side) =>
		cable.readings[side]?.[column] ?? -1;
	const valueOf = (/** @type {Cable} */ cable) => Math.max(valueAt(cable, 0), valueAt(cable, 1));
	const leaving = (/** @type {Cable} */ cable, /** @type {number} */ side) => {
		const reading = cable.readings[side];
		return reading ? format(reading) : "?";
	};
	return {
		...names,
		grades: steps.map(([, label], i) => newGrade(label, i && i + COLOURS.length - steps.length)),
		valueOf,
		leaving,
		gradeOf: (cable) => gradeAmong(valueOf(cable), floors),
		textOf: (cable) => leaving(cable, Number(valueAt(cable, 1) > valueAt(cable, 0))),
	};
}

/** @param {NonNullable<PictureData["measured"]>} measured */
function measuredScales({ read_ms: read, recent_since_ms: since }) {
	const when = `between the last two readings, at ${moment(read)}`;
	return [
		measuredScale(
			{
				key: "traffic",
				title: "Traffic",
				worst: "Busiest",
				ways: ["Sends", "Receives"],
				note: `The share of a link's rate in use, in its busier direction, ${when}.`,
			},
			1,
			[
				[0, "below 5%"],
				[50, "5\u201325%"],
				[250, "25\u201350%"],
				[500, "50\u201380%"],
				[800, "80% or more"],
			],
			([bytes]) => `${(bytes * 8e-9).toFixed(1)} Gb/s`,
		),
		measuredScale(
			{
				key: "congestion",
				title: "Congestion",
				worst: "Most congested",
				ways: ["Waits", "Peer waits"],
				note: `The share of time that a port waited to send (PortXmitWait), ${when}.`,
			},
			2,
			[
				[0, "below 1%"],
				[10, "1\u20135%"],
				[50, "5\u201320%"],
				[200, "20\u201350%"],
				[500, "50% or more"],
			],
			([, , waiting]) => `${(waiting / 10).toFixed(1)}%`,
		),
		measuredScale(
			{
				key: "errors",
				title: "Errors",
				worst: "Most errors",
				ways: ["Errors", "Peer's"],
				note: `How far a port's error counters rose from ${moment(since)} to ${moment(read)}.`,
			},
			3,
			[
				[0, "none"],
				[1, "1\u20139"],
				[10, "10\u201399"],
				[100, "100 or more"],
			],
			([, , , errors]) => figure(errors),
		),
	];
}

/**
 * @param {Fabric} fabric
 * @param {Diagnosis} diagnosis
 * @param {PictureData} picture
 */
export const findScales = (fabric, diagnosis, picture) => [
	loadScale(fabric, diagnosis, picture),
	speedScale(fabric),
	...(picture.measured ? measuredScales(picture.measured) : []),
];
