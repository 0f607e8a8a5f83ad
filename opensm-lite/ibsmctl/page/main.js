// Unpacks the data and starts the page.
import { byId, fill } from "./dom.js";
import { readFabric } from "./fabric.js";
import { showFindings } from "./findings.js";
import { layOut } from "./layout.js";
import { Page } from "./page.js";
import { findScales } from "./scales.js";
import { showSummary } from "./summary.js";

/** @returns {Promise<PictureData>} */
function unpackPicture() {
	const text = atob(byId("packed-picture").textContent ?? ""),
		bytes = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
	return new Response(new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"))).json();
}

/** @param {Page} page */
function prepareToPrint(page) {
	/** @type {Element[]} */
	let opened = [];
	window.onbeforeprint = () => {
		opened = [...document.querySelectorAll("details:not([open])")];
		opened.forEach((details) => details.setAttribute("open", ""));
		page.picture.print(/** @type {HTMLCanvasElement} */ (byId("printed")));
	};
	window.onafterprint = () => opened.forEach((details) => details.removeAttribute("open"));
}

async function start() {
	/** @type {Diagnosis} */
	const diagnosis = JSON.parse(byId("data").textContent ?? "");
	const picture = await unpackPicture(),
		fabric = readFabric(picture, diagnosis.findings);
	showSummary(diagnosis, fabric);
	showFindings(diagnosis.findings, fabric.faults);
	const layout = layOut(fabric);
	fill(byId("shape"), layout.title);
	const page = new Page(fabric, layout, findScales(fabric, diagnosis, picture));
	prepareToPrint(page);
	requestAnimationFrame(() => setTimeout(() => performance.mark("first picture")));
	return page;
}

// A canvas cannot be inspected, so tests and the browser's console get the page itself.
window.report = start();
window.report.catch((error) => fill(byId("gaps"), `This browser could not draw the report: ${error}`));
