// profile.js - the profile that data.c wrote into the page. Nothing here changes once it is read.
/* exported OWNER, forEachRow, profile */
/* global Digits, embedded, readStacks */

const OWNER = { system: 0, library: 1, user: 2 }; // enum code_owner

// A site is a function at one source line. Its symbol, binary and file are numbers of texts.
function readSites({ sites, siteCount }) {
	const digits = new Digits(sites);
	const columns = Array.from({ length: 6 }, () => new Uint32Array(siteCount));
	const [fn, symbol, binary, file, line, owner] = columns;

	for (let site = 0; site < siteCount; site++) {
		for (const column of columns) column[site] = digits.next();
	}
	return { length: siteCount, fn, symbol, binary, file, line, owner };
}

// The reverse of write_row(). visit() gets one row after another in the same object. Its cells are three
// numbers each: the slice, or -1 for what has no time, the count and the weight.
function forEachRow(event, visit) {
	const digits = new Digits(event.rows);
	const cells = [];
	const row = { cells };

	while (!digits.done) {
		row.stack = digits.next();

		const thread = digits.next();

		row.thread = thread >> 1;
		row.isParked = thread % 2 === 1;
		row.length = 3 * digits.next();
		for (let at = 0, slice = -1; at < row.length; at += 3) {
			cells[at] = slice += digits.next();
			cells[at + 1] = digits.next();
			cells[at + 2] = digits.next() * event.step;
		}
		visit(row);
	}
}

// These are of one moment, which a chosen time would mostly miss.
const TIMELESS_EVENTS = ["gpu-memory", "gpu-oom", "gpu-oom-held"];

// A view shows one event, or for the wall time two together. In a diff it has each run's.
function listViews({ events, earlierEvents }) {
	const views = events.map((event, i) => ({ ...event, parts: [event], earlier: earlierEvents[i] }));
	const [running, waiting] = ["cpu", "wait"].map((kind) =>
		views.find(
			(view) => view.kind === kind && view.unit === "ns" && (view.earlier ?? view).unit === "ns",
		),
	);

	for (const view of views) {
		view.earlierParts = view.earlier ? [view.earlier] : [];
		view.ignoresTime = TIMELESS_EVENTS.includes(view.event);
	}
	if (running && waiting && running.event !== "wall") {
		views.splice(views.indexOf(waiting) + 1, 0, {
			...running,
			label: "Wall",
			event: "wall",
			counts: "",
			parts: [...running.parts, ...waiting.parts],
			earlierParts: [...running.earlierParts, ...waiting.earlierParts],
		});
	}
	// The address names a view, and two events can have one name and different units.
	views.forEach((view, i) => {
		view.id =
			views.findIndex(({ event }) => event === view.event) < i
				? `${view.event}.${i}`
				: view.event;
	});
	return views;
}

function readProfile(data) {
	const sites = readSites(data);
	const functions = data.functions.map(([name, kind, shade]) => ({
		name,
		kind,
		shade,
		isOwn: false,
	}));

	for (let site = 0; site < sites.length; site++) {
		const fn = functions[sites.fn[site]];

		fn.site ??= site;
		fn.isOwn ||= sites.owner[site] === OWNER.user;
	}

	const kindNamed = Object.fromEntries(data.kinds.map(({ name }, kind) => [name, kind]));
	const codeKinds = ["Python", "runtime", "JIT", "native", "kernel"].map((name) => kindNamed[name]);

	for (const fn of functions) fn.isCode = codeKinds.includes(fn.kind);
	return {
		...data,
		sites,
		functions,
		stacks: readStacks(data, sites.fn),
		views: listViews(data),
		sources: new Map(data.sources),
		isDiff: Boolean(data.runs),
		canFold: functions.some(({ isOwn }) => isOwn) && functions.some((fn) => fn.isCode && !fn.isOwn),
		isAllOwn: functions.every((fn) => fn.isOwn || !fn.isCode) && sites.line.some(Boolean),
		kindNamed,
		sliceCount: data.slices
			? Math.ceil((data.duration - data.slices.start) / data.slices.length)
			: 0,
	};
}

const profile = readProfile(embedded);
