// Keeps the picture, the panel, the controls and the focus in step with the address.
import { addressOf, readAddress, spotAddress } from "./address.js";
import { showDevice, showMatches } from "./detail.js";
import { byId, fill, html } from "./dom.js";
import { cableAt } from "./fabric.js";
import { markFinding } from "./findings.js";
import { listenTo } from "./gestures.js";
import { showScale } from "./legend.js";
import { Picture } from "./picture.js";
import { Search } from "./search.js";

/** The state of the history's entry at which the page was opened. */
const ENTRANCE = "entrance";

export class Page {
	/**
	 * @param {Fabric} fabric
	 * @param {Layout} layout
	 * @param {Scale[]} scales
	 */
	constructor(fabric, layout, scales) {
		this.fabric = fabric;
		this.scales = scales;
		this.scale = scales.find(({ key }) => key === readAddress().get("by")) ?? scales[0];
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("picture"));
		this.box = /** @type {HTMLInputElement} */ (byId("search"));
		this.menu = /** @type {HTMLSelectElement} */ (
			fill(
				byId("colour"),
				scales.map(({ key, title }) => html("option", { value: key }, title)),
			)
		);
		this.picture = new Picture(this.canvas, fabric, layout, this.scale);
		/** @type {Search | null} Made at the first search. */
		this.search = null;
		/** @type {HTMLElement} Where the focus returns when the panel closes. */
		this.origin = this.canvas;
		history.replaceState(ENTRANCE, "");
		showScale(fabric, this.scale);
		this.listenToControls();
		this.listenToPicture();
		this.follow();
	}

	/**
	 * @param {URLSearchParams} address
	 * @returns {Choice}
	 */
	choiceOf(address) {
		const fault = this.fabric.faults.find(({ id }) => id === address.get("case"));
		const text = address.get("at") ?? address.get("find") ?? "";
		if (fault) return { spots: fault.spots, cables: fault.cables, fault, several: false };
		const [guid, port = 0] = text.split(":"),
			device = address.has("at") && this.fabric.byId.get(guid);
		const spots =
			device && Number(port) <= device.ports
				? [{ device, port: Number(port) }]
				: text
					? (this.search ??= new Search(this.fabric)).find(text)
					: [];
		const several =
			Boolean(text) && (spots.length !== 1 || (!device && Boolean(this.search?.unknown.length)));
		const cables = spots.flatMap(
			(spot) => cableAt(spot) ?? (several || spot.device.cluster ? [] : spot.device.cables),
		);
		return { spots, cables, fault: null, several };
	}

	follow() {
		const address = readAddress(),
			choice = this.choiceOf(address),
			panel = byId("detail");
		const focused = document.activeElement,
			inPanel = panel.contains(focused);
		const scale = this.scales.find(({ key }) => key === address.get("by")) ?? this.scale;
		if (scale !== this.scale) showScale(this.fabric, (this.scale = scale));
		// Links do not name the scale, but an address that is copied should.
		if (scale !== this.scales[0] && !address.has("by"))
			history.replaceState(
				history.state,
				"",
				addressOf({ ...Object.fromEntries(address), by: scale.key }),
			);
		this.menu.value = scale.key;
		if (focused !== this.box || this.box.value.trim() !== (address.get("find") ?? ""))
			this.box.value = address.get("find") ?? "";
		panel.hidden = !choice.several && !choice.spots.length;
		if (choice.several)
			showMatches(address.get("at") ?? this.box.value, choice.spots, this.search?.unknown ?? []);
		else if (choice.spots.length) showDevice(choice, this.fabric, scale);
		markFinding(choice.fault);
		this.picture.colourBy(scale);
		this.measure();
		this.picture.choose(choice);
		this.picture.draw();
		this.keepInView(focused, inPanel);
	}

	/**
	 * The panel's links are made anew, and in a narrow window the findings scroll away.
	 * @param {Element | null} focused before the change
	 * @param {boolean} inPanel
	 */
	keepInView(focused, inPanel) {
		const panel = byId("detail"),
			side = byId("side");
		const stacked = getComputedStyle(side).display === "contents";
		const current = /** @type {HTMLElement | null} */ (panel.querySelector("[aria-current] a"));
		if (focused instanceof HTMLElement && focused !== document.body && !inPanel) this.origin = focused;
		if (panel.hidden && inPanel) this.origin.focus();
		if (panel.hidden) return;
		if (!focused?.isConnected || (stacked && side.contains(focused)))
			(current ?? byId("detail-title")).focus({ preventScroll: true });
		if (stacked) byId("stage").scrollIntoView();
	}

	measure() {
		const { clientWidth, clientHeight } = byId("frame");
		if (clientWidth && clientHeight) this.picture.camera.resize(clientWidth, clientHeight);
	}

	/**
	 * @param {Record<string, string>} parts
	 * @param {boolean} instead it takes the place of the last step in the history
	 */
	go(parts, instead) {
		if (instead) history.replaceState(history.state, "", addressOf(parts));
		else history.pushState(null, "", addressOf(parts));
		this.follow();
	}

	listenToControls() {
		const { box, menu } = this;
		window.onhashchange = () => this.follow();
		// The link to the present place changes no address, and must lead there all the same.
		document.onclick = ({ target }) => {
			if (target instanceof Element && target.closest("a")?.hash === location.hash) this.follow();
		};
		box.oninput = () => this.go({ find: box.value.trim() }, readAddress().has("find"));
		box.onkeydown = (event) => {
			if (!["Enter", "ArrowDown"].includes(event.key) || byId("detail").hidden) return;
			event.preventDefault();
			(byId("detail-body").querySelector("[aria-current]") ?? byId("detail-body"))
				.querySelector("a")
				?.focus();
		};
		menu.onchange = () => this.go({ ...Object.fromEntries(readAddress()), by: menu.value }, true);
		byId("back").onclick = () => (history.state === ENTRANCE ? this.go({}, false) : history.back());
		byId("close").onclick = () => this.go({}, false);
		byId("skip").onclick = () => {
			box.focus();
			byId("stage").scrollIntoView();
		};
		document.onkeydown = (event) => {
			if (event.key === "Escape" && !byId("detail").hidden) this.go({}, false);
			else if (event.key === "/" && event.target !== box) box.focus();
			else return;
			event.preventDefault();
		};
		box.onfocus = () => box.select();
	}

	listenToPicture() {
		const { picture, canvas } = this,
			{ camera, pen } = picture;
		const moved = () => picture.drawSoon();
		listenTo(canvas, camera, {
			moved,
			hovered(point) {
				const target = pen.targetAt(point);
				canvas.title = target?.hint ?? "";
				canvas.style.cursor = target?.spot ? "pointer" : target ? "zoom-in" : "";
			},
			clicked(point) {
				const { spot, box } = pen.targetAt(point) ?? {};
				if (spot) location.hash = spotAddress(spot);
				else if (box) camera.frame(box.members, 160);
				moved();
			},
		});
		for (const [id, factor] of Object.entries({ "zoom-in": 2, "zoom-out": 0.5, "zoom-all": 0 }))
			byId(id).onclick = () => {
				camera.zoomBy(factor);
				moved();
			};
		new ResizeObserver(() => {
			const { clientWidth, clientHeight } = byId("frame");
			if (clientWidth === camera.width && clientHeight === camera.height) return;
			this.measure();
			picture.draw();
		}).observe(byId("frame"));
	}
}
