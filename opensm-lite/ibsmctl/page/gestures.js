// Dragging, pinching, the wheel and the keys.

/** Pixels that a click may slip. */
const SLIP = 4,
	STEP = 80;

/**
 * @param {HTMLElement} element
 * @param {import("./camera.js").Camera} camera
 * @param {{ moved(): void, hovered(point: Point): void, clicked(point: Point): void }} listener
 */
export function listenTo(element, camera, listener) {
	/** @type {Map<number, Point>} */
	const pointers = new Map();
	let travelled = 0;
	/** @type {(event: MouseEvent) => Point} */
	const pointOf = ({ clientX, clientY }) => {
		const { left, top } = element.getBoundingClientRect();
		return [clientX - left, clientY - top];
	};

	element.onpointerdown = (event) => {
		if (event.button) return;
		travelled = pointers.size ? Infinity : 0;
		pointers.set(event.pointerId, pointOf(event));
		element.setPointerCapture(event.pointerId);
	};
	element.onpointerup = element.onpointercancel = (event) => pointers.delete(event.pointerId);
	element.onpointermove = (event) => {
		const from = pointers.get(event.pointerId),
			to = pointOf(event);
		if (!from) return listener.hovered(to);
		const other = [...pointers.values()].find((point) => point !== from);
		pointers.set(event.pointerId, to);
		travelled += Math.hypot(to[0] - from[0], to[1] - from[1]);
		if (other)
			camera.zoomBy(
				Math.hypot(to[0] - other[0], to[1] - other[1]) /
					Math.hypot(from[0] - other[0], from[1] - other[1]) || 1,
				other,
			);
		else camera.pan(to[0] - from[0], to[1] - from[1]);
		return listener.moved();
	};
	element.onclick = (event) => travelled <= SLIP && listener.clicked(pointOf(event));
	element.addEventListener(
		"wheel",
		(event) => {
			const unit = event.deltaMode ? 30 : 1;
			event.preventDefault();
			if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) camera.pan(-event.deltaX * unit, 0);
			else camera.zoomBy(2 ** ((-event.deltaY * unit) / (event.ctrlKey ? 80 : 240)), pointOf(event));
			listener.moved();
		},
		{ passive: false },
	);

	/** @type {Record<string, () => void>} */
	const keys = {
		ArrowLeft: () => camera.pan(STEP, 0),
		ArrowRight: () => camera.pan(-STEP, 0),
		ArrowUp: () => camera.pan(0, STEP),
		ArrowDown: () => camera.pan(0, -STEP),
		"+": () => camera.zoomBy(2),
		"=": () => camera.zoomBy(2),
		"-": () => camera.zoomBy(0.5),
		0: () => camera.zoomBy(0),
	};
	element.onkeydown = (event) => {
		if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
		event.preventDefault();
		keys[event.key]();
		listener.moved();
	};
}
