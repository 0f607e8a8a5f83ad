// What the tests ask of a page: what a reader would see, and where to point.

export const page = await window.report;
export const { camera, geometry, pen } = page.picture;
export const { stations, trunks } = page.fabric;

/** Events and the frame that they ask for are over. */
export const settle = () =>
	new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))));

/** @param {string} selector */
export const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {string} selector */
export const texts = (selector) =>
	all(selector).map((element) => element.innerText.trim().replace(/\s+/g, " "));

/**
 * Whether it is wholly in the window, and nothing clips or covers it.
 * @param {Element} element
 */
export function inSight(element) {
	const { left, top, right, bottom } = element.getBoundingClientRect();
	return [
		[left + 3, top + 3],
		[right - 3, bottom - 3],
	].every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
}

/** @param {string} selector */
export const seen = (selector) => all(selector).length > 0 && all(selector).every(inSight);

/** @type {(selector: string, text: string) => number[]} */
export function pointOn(selector, text) {
	const [element] = all(selector).filter(({ innerText }) => innerText.includes(text));
	element.scrollIntoView({ block: "nearest" });
	const { left, top, width, height } = element.getClientRects()[0];
	return [left + width / 2, top + height / 2].map(Math.round);
}

/** @param {string} label */
export const station = (label) => stations.filter((one) => one.label === label)[0];

/**
 * Where a switch is in the window.
 * @param {string} label
 */
export function pointAt(label) {
	const { left, top } = pen.canvas.getBoundingClientRect(),
		[x, y] = geometry.at(station(label));
	return [left + x, top + y].map(Math.round);
}

/** The texts that are drawn whole on the canvas. */
export const labels = () =>
	pen.labels
		.filter(({ left, top, right, bottom }) => camera.shows([left, top]) && camera.shows([right, bottom]))
		.map(({ text }) => text);

/**
 * How many pixels along a cable have just this colour, which a faded one has not.
 * @param {Cable} cable
 * @param {string} colour
 */
export function pixelsOn(cable, colour) {
	const { from, to } = geometry.curveOf(cable),
		[x, y] = [0, 1].map((i) => 0.7 * from[i] + 0.3 * to[i]);
	const { data } = pen.context.getImageData(x - 10, y - 10, 20, 20);
	return new Uint32Array(data.buffer).filter(
		(_, i) =>
			data[4 * i] * 65536 + data[4 * i + 1] * 256 + data[4 * i + 2] === parseInt(colour.slice(1), 16),
	).length;
}

/**
 * What a search finds, as GUIDs with ports.
 * @param {string} text
 */
export const found = (text) =>
	page
		.choiceOf(new URLSearchParams({ find: text }))
		.spots.map(({ device, port }) => `${device.guid}:${port}`);

/** The title, the sizes of the boxes, and how many switches lie on another. */
export function shape() {
	const sizes = new Set(camera.layout.boxes.map(({ members }) => members.length));
	return (
		`${texts("#shape")}; ${camera.layout.boxes.length} boxes of ${[...sizes].sort((a, b) => a - b)}; ` +
		`${stations.length - new Set(stations.map(({ x, y }) => `${x} ${y}`)).size} hidden`
	);
}

/** The cables within a grid's plane that neither join neighbours nor span a whole row or column. */
export function crooked() {
	return trunks.filter(({ devices: [a, b] }) => {
		const [dx, dy] = [Math.abs(a.x - b.x), Math.abs(a.y - b.y)].map(Math.round),
			plane = a.cluster;
		if (!plane || plane !== b.cluster) return false;
		const spans = dx
			? dx === Math.round(plane.right - plane.left)
			: dy === Math.round(plane.bottom - plane.top);
		return dx * dy > 0 || (dx + dy > 1 && !spans && !camera.layout.title.startsWith("HyperX"));
	}).length;
}

/** The milliseconds of each frame while zooming all the way in. Reading a pixel ends a frame. */
export function frameTimes() {
	const times = [];
	for (let before = 0; camera.zoom > before;) {
		const started = performance.now();
		before = camera.zoom;
		camera.zoomBy(1.15);
		page.picture.draw();
		pen.context.getImageData(0, 0, 1, 1);
		times.push(Math.round(performance.now() - started));
	}
	return times;
}
