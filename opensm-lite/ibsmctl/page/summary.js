// The verdict, which cluster it is about, and what it rests on.
import { byId, fill, html, sign } from "./dom.js";
import { isSwitch } from "./fabric.js";
import { groupBy } from "./lists.js";
import { moment } from "./scales.js";
import { byText, counted, hostName } from "./text.js";

/**
 * The first and the last of the commonest kind of name, by which people know a cluster.
 * @param {Fabric} fabric
 */
function hostRange({ devices }) {
	const names = new Set(devices.filter((device) => !isSwitch(device) && !device.aggregation).map(hostName));
	const kinds = [...groupBy(names, (name) => name.replace(/\d+/g, "0")).values()]
		.filter(([name]) => name)
		.sort((a, b) => b.length - a.length);
	const ends = new Set(
		kinds.length
			? [1, -1].map((way) =>
					kinds[0].reduce((best, name) => (way * byText(name, best) < 0 ? name : best)),
				)
			: [],
	);
	return ends.size ? ` (${[...ends].join(" to ")}${kinds.length > 1 ? " and others" : ""})` : "";
}

/**
 * @param {Diagnosis} diagnosis
 * @param {Fabric} fabric
 */
export function showSummary(diagnosis, fabric) {
	const { errors, warnings, source, subject, unchecked, unjudged = [], managers = [] } = diagnosis;
	const origin = { file: "The file", scan: "A scan from", daemon: "The daemon on" }[source];
	const verdict = errors
		? `Problems: ${counted(errors, "error")}, ${counted(warnings, "warning")}`
		: warnings
			? `Working, with ${counted(warnings, "warning")}`
			: "Healthy: no findings";
	const gaps = [...unchecked, ...(unchecked.includes("routes") ? [] : unjudged.map(({ text }) => text))];
	document.title = `${subject}: ${verdict}`;
	fill(byId("verdict"), sign(errors ? "error" : warnings ? "warning" : ""), verdict).className =
		diagnosis.verdict;
	fill(
		byId("facts"),
		`${origin} `,
		html("b", {}, subject),
		`, ${moment(diagnosis.made_ms)}: `,
		`${counted(diagnosis.switches, "switch", "switches")}, ${counted(diagnosis.cables, "cable")}, `,
		`${counted(diagnosis.hosts, "host")}${hostRange(fabric)}.`,
	);
	fill(byId("gaps"), gaps.length > 0 && [html("b", {}, "Not checked: "), `${gaps.join(", ")}.`]);
	fill(
		byId("basis"),
		html("h2", {}, "What was checked"),
		managers.map(({ where, state }) => html("p", {}, `Manager on ${where}: ${state}.`)),
		html("p", {}, `Checked: ${diagnosis.checked.join(", ").replaceAll("_", " ")}.`),
		unchecked.length > 0 && html("p", {}, `This source does not show ${unchecked.join(", ")}.`),
		[...groupBy(unjudged, ({ why }) => why)].map(([why, own]) =>
			html("p", {}, `Not judged: ${own.map(({ text }) => text).join(", ")} (${why}).`),
		),
	);
}
