// Builds elements. Outside text only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} tag
 * @param {Record<string, string | undefined>} attributes
 * @param {(Child | Child[])[]} children
 */
export function html(tag, attributes, ...children) {
	const element = document.createElement(tag);
	for (const [name, value] of Object.entries(attributes))
		if (value !== undefined) element.setAttribute(name, value);
	return fill(element, ...children);
}

/**
 * @param {HTMLElement} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
	element.textContent = "";
	for (const child of children.flat()) if (child) element.append(child);
	return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Severity} severity */
export const sign = (severity) =>
	severity && html("span", { class: `sign ${severity}`, role: "img", "aria-label": `${severity}:` });
