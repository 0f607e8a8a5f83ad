// The findings, each case a link to its place.
import { faultLink } from "./address.js";
import { byId, fill, html, sign } from "./dom.js";
import { counted, figure } from "./text.js";

/** So that one finding of many cases does not bury the next. */
const SHOWN = 5;

/**
 * Names devices as the picture does. Their GUIDs are in the table that a case leads to, and on paper.
 * @param {Fault} fault
 */
export function caseText({ text, spots }) {
	/** @type {(HTMLElement | string)[]} */
	let parts = [text];
	for (const { name, guid, label } of new Set(spots.map(({ device }) => device)))
		parts = parts.flatMap((part) =>
			typeof part !== "string"
				? part
				: part
						.split(guid ? `"${name}" (${guid})` : `"${name}"`)
						.flatMap((rest, i) =>
							i
								? [
										html("b", {}, label),
										html("span", { class: "guid" }, guid && ` (${guid})`),
										rest,
									]
								: rest,
						),
		);
	return parts;
}

/**
 * @param {Finding} finding
 * @param {Fault[]} faults
 */
function describeFinding(finding, faults) {
	const items = faults.map((fault) =>
		html(
			"li",
			{ id: `case-${fault.id}` },
			fault.spots.length ? faultLink(fault, ...caseText(fault)) : fault.text,
		),
	);
	const shown = items.length > SHOWN + 1 ? SHOWN : items.length,
		omitted = finding.count - items.length;
	return html(
		"article",
		{ class: finding.severity },
		html("h3", {}, sign(finding.severity), finding.summary),
		html(
			"p",
			{ class: "quiet" },
			`${finding.severity === "error" ? "Error" : "Warning"}, ${counted(finding.count, "case")}, ${finding.check}`,
		),
		html("ul", {}, items.slice(0, shown)),
		shown < items.length &&
			html(
				"details",
				{},
				html("summary", {}, `${figure(items.length - shown)} more`),
				html("ul", {}, items.slice(shown)),
			),
		omitted > 0 && html("p", {}, `Another ${figure(omitted)} are neither listed nor marked.`),
		html("p", {}, html("b", {}, "What to do: "), finding.remedy),
	);
}

/**
 * @param {Finding[]} findings
 * @param {Fault[]} faults
 */
export function showFindings(findings, faults) {
	fill(
		byId("findings"),
		html("h2", {}, "Findings"),
		!findings.length && html("p", {}, "None."),
		findings.map((finding) =>
			describeFinding(
				finding,
				faults.filter((fault) => fault.finding === finding),
			),
		),
	);
}

/** @param {Fault | null} fault */
export function markFinding(fault) {
	document.querySelector("#findings [aria-current]")?.removeAttribute("aria-current");
	if (!fault) return;
	const item = byId(`case-${fault.id}`);
	item.setAttribute("aria-current", "true");
	item.closest("details")?.setAttribute("open", "");
	item.scrollIntoView({ block: "nearest" });
}
