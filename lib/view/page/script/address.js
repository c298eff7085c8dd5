// address.js - the state of the page, which is all in its address, so that Back, reload and links work.
/* exported OPENING_STATE, readAddress, writeAddress */
/* global Weights, lastOwnSite, processes, profile, ranks, tracks */

// The page opens folded if this much of its first view is under the user's code, as in view.c.
const OWN_SHARE_TO_FOLD = 0.25;

// The GPU's time if there is any. Otherwise the CPU's, unless for most of the run nothing ran.
function openingView() {
	const { views, duration } = profile;
	const mostlyWaited = views[0]?.unit === "ns" && views[0].weight < duration / 2;

	return (
		views.find(({ kind }) => kind === "gpu") ??
		views.find(({ event }) => event === "wall" && mostlyWaited) ??
		views[0]
	);
}

function opensFolded(view) {
	if (!view || !profile.canFold) return false;

	const weights = new Weights(view, {});
	const own = weights.sum(weights.members.filter((stack) => lastOwnSite(stack) >= 0));

	return own.weight >= OWN_SHARE_TO_FOLD * weights.whole.weight;
}

const oneOf = (values) => ({
	write: String,
	read: (text) => values.find((each) => `${each}` === text),
});
const numbersBelow = (limit) => ({
	write: (numbers) => numbers.join("."),
	read(text) {
		const numbers = text.split(".").map(Number);

		return /^\d+(\.\d+)*$/.test(text) && numbers.every((each) => each < limit)
			? numbers
			: undefined;
	},
});
const FLAG = oneOf([false, true]);
const PATH = numbersBelow(profile.functions.length);
const FUNCTION = { write: String, read: (text) => PATH.read(text)?.[0] };

// In the state these are slices, and in the address seconds since the start.
const TIMES = {
	write: (slices) =>
		slices
			.map((slice) =>
				Number(((profile.slices.start + slice * profile.slices.length) / 1e9).toFixed(6)),
			)
			.join("_"),
	read(text) {
		const { slices, sliceCount } = profile;
		const [from, to] = text
			.split("_")
			.map((seconds) =>
				Math.max(
					0,
					Math.min(sliceCount, Math.round((seconds * 1e9 - slices?.start) / slices?.length)),
				),
			);

		return from < to ? [from, to] : undefined;
	},
};

// For each part of the state: what it opens as, and how it is written. read() refuses what is not valid.
const FIELDS = {
	event: [openingView()?.id, oneOf(profile.views.map(({ id }) => id))],
	show: [profile.reversed ? "reversed" : "graph", oneOf(["graph", "reversed", "functions"])],
	folded: [opensFolded(openingView()), oneOf([false, profile.canFold])],
	hidden: [[], numbersBelow(profile.kinds.length)],
	zoom: [[], PATH],
	reversedZoom: [[], PATH],
	search: ["", { write: String, read: String }],
	function: [null, FUNCTION], // the one that is selected
	frame: [[], PATH], // and which of its frames, if it was selected in a graph
	time: [null, TIMES],
	magnified: [null, TIMES], // the time that the timeline shows
	rank: ["", oneOf(ranks)],
	process: ["", oneOf([...processes.keys()])],
	thread: ["", oneOf([...tracks.keys()])],
	parked: [false, FLAG],
	sort: ["", oneOf(["name", "own", "self", "total"])],
	ascending: [false, FLAG],
	before: [false, oneOf([false, profile.isDiff])],
	shares: [false, FLAG],
};

const OPENING_STATE = Object.fromEntries(
	Object.entries(FIELDS).map(([name, [opening]]) => [name, opening]),
);

function readAddress() {
	const given = new URLSearchParams(location.hash.slice(1));

	return Object.fromEntries(
		Object.entries(FIELDS).map(([name, [opening, { read }]]) => [
			name,
			(given.has(name) ? read(given.get(name)) : undefined) ?? opening,
		]),
	);
}

// A small step, such as a letter typed or an arrow key, replaces the last entry of the history.
function writeAddress(state, isSmallStep) {
	const changed = Object.entries(FIELDS).filter(
		([name, [opening]]) => `${state[name]}` !== `${opening}`,
	);
	const hash = new URLSearchParams(
		changed.map(([name, [, { write }]]) => [name, write(state[name])]),
	);

	if (`${hash}` === location.hash.slice(1)) return;
	try {
		history[isSmallStep ? "replaceState" : "pushState"](null, "", `#${hash}`);
	} catch {
		// Browsers refuse in a sandboxed frame, and when a key is held down. The page works on.
	}
}
