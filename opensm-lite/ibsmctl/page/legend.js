// What the colours mean, how many cables have each, and which cables are the worst.
import { spotLink } from "./address.js";
import { byId, fill, html, sign } from "./dom.js";
import { endOf } from "./fabric.js";
import { groupBy, most } from "./lists.js";
import { figure, spotLabel } from "./text.js";

const WORST_SHOWN = 8;

/** @param {Grade} grade */
const swatch = ({ colour, width }) =>
	html("i", { style: `border-top: ${Math.ceil(1.3 * width)}px solid ${colour}` });

/**
 * @param {Fabric} fabric
 * @param {Scale} scale
 */
export function showScale(fabric, scale) {
	const graded = groupBy(fabric.cables, scale.gradeOf),
		counts = scale.grades.map((_, grade) => graded.get(grade)?.length ?? 0);
	const tallest = most(counts, (count) => count) || 1;
	const worst = scale.grades
		.flatMap((_, grade) => graded.get(grade) ?? [])
		.filter((cable) => scale.valueOf(cable) > 0)
		.sort((a, b) => scale.valueOf(b) - scale.valueOf(a))
		.slice(0, WORST_SHOWN);
	fill(
		byId("legend"),
		html("b", {}, `${scale.title}:`),
		!scale.grades.length && html("span", {}, "none to show"),
		scale.grades.map((grade) => html("span", {}, swatch(grade), grade.label)),
		html("span", {}, sign("error"), "error"),
		html("span", {}, sign("warning"), "warning"),
		html("span", {}, html("i", { class: "gone" }), "missing"),
		html("span", {}, html("i", { class: "host" }), "hosts"),
	);
	fill(
		byId("scale"),
		html("h2", {}, scale.title),
		html("p", { class: "quiet" }, scale.note),
		counts.length > 0 &&
			html(
				"table",
				{ class: "histogram", "aria-label": "Cables in each grade" },
				scale.grades.map((grade, i) =>
					html(
						"tr",
						{},
						html("th", {}, swatch(grade), grade.label),
						html(
							"td",
							{},
							html("span", {
								style: `width: ${counts[i] && Math.max(1, (100 * counts[i]) / tallest)}%; background: ${grade.colour}`,
							}),
						),
						html("td", { class: "number" }, figure(counts[i])),
					),
				),
			),
		worst.length > 0 && [
			html("h3", {}, scale.worst),
			html(
				"table",
				{ class: "worst" },
				worst.map((cable) =>
					html(
						"tr",
						{},
						html(
							"td",
							{},
							spotLink(
								endOf(cable, 0),
								`${spotLabel(endOf(cable, 0))} \u2013 ${cable.devices[1].label}`,
							),
						),
						html("td", { class: "number" }, scale.textOf(cable)),
					),
				),
			),
		],
	);
}
