// The panel beside the picture: a device with all its ports, or the matches of a search.
import { faultLink, spotLink } from "./address.js";
import { byId, fill, html, sign } from "./dom.js";
import { cableAt, endOf, isSwitch, sideOf, worse } from "./fabric.js";
import { caseText } from "./findings.js";
import { homesOf } from "./geometry.js";
import { byName, counted, figure, hostName, spotLabel } from "./text.js";

const MATCHES_SHOWN = 300,
	FAULTS_SHOWN = 3;

/** @param {End} end */
const lidsOf = ([, , lid, lmc]) =>
	!lid ? "no LID" : lmc ? `LIDs ${lid}\u2013${lid + 2 ** lmc - 1}` : `LID ${lid}`;

/**
 * @param {Spot} spot
 * @param {Scale} scale
 * @param {boolean} chosen
 */
function portRow(spot, scale, chosen) {
	const cable = cableAt(spot),
		side = cable ? sideOf(cable, spot) : 0,
		peer = cable && endOf(cable, 1 - side);
	const severity = spot.device.faults
		.filter((fault) =>
			fault.spots.some(({ device, port }) => device === spot.device && port === spot.port),
		)
		.reduce((worst, fault) => worse(worst, fault.finding.severity), cable?.severity ?? "");
	const up = cable && !cable.gone,
		{ leaving } = scale;
	return html(
		"tr",
		{ class: up ? severity : `down ${severity}`, "aria-current": chosen ? "true" : undefined },
		html("th", { scope: "row" }, spotLink(spot, String(spot.port)), sign(severity)),
		html(
			"td",
			{},
			!up && (peer ? "missing: " : "no link"),
			peer && spotLink(peer),
			cable?.avoided && " (routes avoid it)",
		),
		html("td", {}, up ? cable.rate : "down"),
		leaving
			? [side, 1 - side].map((end) => html("td", { class: "number" }, up && leaving(cable, end)))
			: [],
	);
}

/**
 * @param {Device} device
 * @param {number[]} chosen
 * @param {Scale} scale
 */
function portTable(device, chosen, scale) {
	const ways = scale.leaving ? (scale.ways ?? []) : [];
	return html(
		"table",
		{ class: "ports" },
		html(
			"thead",
			{},
			html(
				"tr",
				{},
				["Port", "Leads to", "Rate"].map((text) => html("th", {}, text)),
				ways.map((text) => html("th", { class: "number" }, text)),
			),
		),
		html(
			"tbody",
			{},
			Array.from({ length: device.ports }, (_, i) =>
				portRow({ device, port: i + 1 }, scale, chosen.includes(i + 1)),
			),
		),
	);
}

/**
 * @param {string} title
 * @param {(HTMLElement | false | null)[]} head
 * @param {(HTMLElement | false | null)[]} body
 */
function showPanel(title, head, body) {
	fill(byId("detail-title"), title);
	fill(byId("detail-head"), head);
	const list = fill(byId("detail-body"), body),
		row = list.querySelector("[aria-current]");
	list.scrollTop = 0;
	if (row)
		list.scrollTop =
			row.getBoundingClientRect().top -
			list.getBoundingClientRect().top -
			list.clientHeight / 2 +
			row.clientHeight / 2;
}

/**
 * @param {Choice} choice
 * @param {Fabric} fabric
 * @param {Scale} scale
 */
export function showDevice({ spots, fault }, fabric, scale) {
	const spot = spots.find(({ port }) => port) ?? spots[0],
		{ device } = spot;
	const faults = fault ? [fault] : spot.port ? (cableAt(spot)?.faults ?? []) : device.faults;
	const others = [...new Set(spots.map((one) => one.device))].filter((one) => one !== device);
	const siblings = isSwitch(device)
		? []
		: fabric.devices
				.filter((one) => one !== device && !isSwitch(one) && hostName(one) === hostName(device))
				.sort(byName);
	const places = [...new Set(homesOf(spot).map((home) => home.cluster?.box?.title))].filter(Boolean);
	/** @type {(title: string, devices: Device[]) => HTMLElement | false} */
	const list = (title, devices) =>
		devices.length > 0 &&
		html(
			"p",
			{},
			`${title}: `,
			devices
				.slice(0, 24)
				.flatMap((one, i) => [
					i > 0 && ", ",
					spotLink(spots.find((named) => named.device === one) ?? { device: one, port: 0 }),
				]),
		);
	/** @type {(one: Fault) => HTMLElement} */
	const note = (one) =>
		html(
			"p",
			{ class: `note ${one.finding.severity}` },
			sign(one.finding.severity),
			html("b", {}, `${one.finding.summary}: `),
			one === fault ? caseText(one) : faultLink(one, ...caseText(one)),
		);
	showPanel(
		spotLabel(spot),
		[
			html(
				"p",
				{ class: "quiet" },
				[
					device.label !== device.name && device.name,
					`${device.gone ? "missing " : ""}${device.type} ${device.guid}`,
					...places,
					...device.ends.map((end) =>
						end[0] ? `port ${end[0]}: ${end[1]}, ${lidsOf(end)}` : lidsOf(end),
					),
				]
					.filter(Boolean)
					.join(" \u00b7 "),
			),
			...faults.slice(0, FAULTS_SHOWN).map(note),
			list("Also named", others),
		],
		[
			portTable(
				device,
				spots.filter((one) => one.device === device).map(({ port }) => port),
				scale,
			),
			...faults.slice(FAULTS_SHOWN).map(note),
			siblings.length <= 32 && list("Other adapters of this host", siblings),
		],
	);
}

/**
 * @param {string} text
 * @param {Spot[]} spots
 * @param {string[]} unknown
 */
export function showMatches(text, spots, unknown) {
	/** @param {Spot} spot */
	const where = (spot) => {
		const cable = cableAt(spot) ?? (isSwitch(spot.device) ? undefined : spot.device.cables[0]);
		return cable
			? spotLabel(endOf(cable, Number(cable.devices[0] === spot.device)))
			: spot.device.cluster?.box?.title;
	};
	showPanel(
		spots.length ? counted(spots.length, "match", "matches") : `Nothing fits \u201c${text}\u201d`,
		[
			unknown.length > 0 &&
				html(
					"p",
					{},
					`Not in this fabric: ${unknown.slice(0, 8).join(", ")}`,
					unknown.length > 8 && `, and ${figure(unknown.length - 8)} more`,
				),
			!spots.length &&
				html(
					"p",
					{ class: "quiet" },
					"Give a name, a GUID, a LID, a host list such as node[01-16], a glob, " +
						"a port such as leaf3:7, or a cable such as leaf3--spine1.",
				),
		],
		[
			html(
				"table",
				{},
				spots
					.slice(0, MATCHES_SHOWN)
					.map((spot) =>
						html(
							"tr",
							{},
							html(
								"td",
								{},
								spotLink(spot),
								sign(spot.port ? (cableAt(spot)?.severity ?? "") : spot.device.severity),
								spot.device.gone && " (missing)",
							),
							html("td", { class: "quiet" }, where(spot)),
						),
					),
			),
			spots.length > MATCHES_SHOWN &&
				html("p", {}, `The picture also marks the other ${figure(spots.length - MATCHES_SHOWN)}.`),
		],
	);
}
