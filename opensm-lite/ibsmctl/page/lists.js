// Sorting things into groups.

/**
 * @template T, K
 * @param {Iterable<T>} items
 * @param {(item: T) => K} keyOf
 */
export function groupBy(items, keyOf) {
	/** @type {Map<K, T[]>} */
	const groups = new Map();
	for (const item of items) {
		const key = keyOf(item),
			group = groups.get(key);
		if (group) group.push(item);
		else groups.set(key, [item]);
	}
	return groups;
}

/**
 * The commonest item and its count; the first of equals.
 * @template T
 * @param {T[]} items
 * @returns {[T | undefined, number]}
 */
export function commonest(items) {
	/** @type {Map<T, number>} */
	const counts = new Map();
	for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
	/** @type {[T | undefined, number]} */
	let best = [undefined, 0];
	for (const entry of counts) if (entry[1] > best[1]) best = entry;
	return best;
}

/**
 * Unlike Math.max, for any number of items.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} valueOf
 */
export const most = (items, valueOf) =>
	items.reduce((best, item) => Math.max(best, valueOf(item)), -Infinity);

/** @type {<T>(items: T[], valueOf: (item: T) => number) => number} */
export const least = (items, valueOf) => -most(items, (item) => -valueOf(item));

/** @type {<T>(items: T[], valueOf: (item: T) => number) => number} */
export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** Sets of the numbers below a size, which can be joined. */
export class Sets {
	/** @param {number} size */
	constructor(size) {
		this.parents = Int32Array.from({ length: size }, (_, index) => index);
	}

	/** @param {number} item */
	find(item) {
		const { parents } = this;
		for (; parents[item] !== item; item = parents[item]) parents[item] = parents[parents[item]];
		return item;
	}

	/**
	 * The first keeps its name.
	 * @param {number} one
	 * @param {number} other
	 */
	join(one, other) {
		this.parents[this.find(other)] = this.find(one);
	}
}
