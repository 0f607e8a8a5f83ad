// The part of the address behind "#" says what is chosen, so every place has a link and a way back.
import { html } from "./dom.js";
import { idOf } from "./fabric.js";
import { spotLabel } from "./text.js";

/** `at` is a GUID with a port, `case` a fault, `find` a search and `by` a scale. */
export const readAddress = () => new URLSearchParams(location.hash.slice(1));

/** @param {Record<string, string>} parts */
export const addressOf = (parts) =>
	"#" +
	new URLSearchParams(Object.entries(parts).filter(([, value]) => value)).toString().replaceAll("%3A", ":");

/** @param {Spot} spot */
export const spotAddress = ({ device, port }) =>
	addressOf({ at: port ? `${idOf(device)}:${port}` : idOf(device) });

/**
 * @param {Spot} spot
 * @param {string} [text]
 */
export const spotLink = (spot, text = spotLabel(spot)) => html("a", { href: spotAddress(spot) }, text);

/**
 * @param {Fault} fault
 * @param {(Node | string)[]} content
 */
export const faultLink = (fault, ...content) =>
	html("a", { href: addressOf({ case: fault.id }) }, ...content);
