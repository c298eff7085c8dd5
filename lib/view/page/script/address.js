// address.js - the state of the page, which is all in its address, so that Back, reload and links work.
/* exported readAddress, writeAddress */
/* global opening, processes, profile, ranks, tracks */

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
	write(time) {
		const { start, length } = profile.slices;
		const secondsAt = (slice) => Number(((start + slice * length) / 1e9).toFixed(6));

		return time ? time.map(secondsAt).join("_") : "all";
	},
	read(text) {
		if (text === "all" || !profile.slices) return null;

		const { start, length } = profile.slices;
		const [from, to] = text
			.split("_")
			.map((seconds) => Math.round((seconds * 1e9 - start) / length));
		const time = [Math.max(from, 0), Math.min(to, profile.sliceCount)];

		return time[0] < time[1] ? time : undefined;
	},
};

// For each part of the state: what it opens as, and how it is written. read() refuses what is not valid.
const FIELDS = {
	event: [opening.event, oneOf(profile.views.map(({ id }) => id))],
	show: [profile.reversed ? "reversed" : "graph", oneOf(["graph", "reversed", "functions"])],
	folded: [opening.folded, oneOf([false, profile.canFold])],
	hidden: [[], numbersBelow(profile.kinds.length)],
	zoom: [[], PATH],
	reversedZoom: [[], PATH],
	search: ["", { write: String, read: String }],
	function: [null, FUNCTION], // the one that is selected
	frame: [[], PATH], // and which of its frames, if it was selected in a graph
	time: [opening.time, TIMES],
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

function readAddress() {
	const given = new URLSearchParams(location.hash.slice(1));
	const state = {};

	for (const [name, [first, { read }]] of Object.entries(FIELDS)) {
		const value = given.has(name) ? read(given.get(name)) : undefined;

		state[name] = value === undefined ? first : value;
	}
	return state;
}

// A small step, such as a letter typed or an arrow key, replaces the last entry of the history.
function writeAddress(state, isSmallStep) {
	const hash = new URLSearchParams();

	for (const [name, [first, { write }]] of Object.entries(FIELDS)) {
		if (`${state[name]}` !== `${first}`) hash.set(name, write(state[name]));
	}
	if (`${hash}` === location.hash.slice(1)) return;
	try {
		history[isSmallStep ? "replaceState" : "pushState"](null, "", `#${hash}`);
	} catch {
		// Browsers refuse in a sandboxed frame, and when a key is held down. The page works on.
	}
}
