// toolbar.js - the switches, menus and legend around the graph. All that narrows the view is said here.
/* exported toggleKind, toolbar */
/* global describeTime, formatWeight, make, makeButton, opening, page, processes, profile, ranks, redraw,
	setPressed, shorterNames, swatch, timeline, tracks, ui */

// Each of these buttons sets one part of the state, and is pressed while that is so.
const SWITCHES = {
	showGraph: ["show", "graph"],
	showReversed: ["show", "reversed"],
	showFunctions: ["show", "functions"],
	ownCode: ["folded", true],
	allCode: ["folded", false],
	before: ["before", true],
	after: ["before", false],
	amounts: ["shares", false],
	shares: ["shares", true],
};

function toggleKind(kind) {
	const hidden = new Set(page.state.hidden);

	if (!hidden.delete(kind)) hidden.add(kind);
	page.go({ hidden: [...hidden] });
}

function startToolbar() {
	for (const [id, [name, value]] of Object.entries(SWITCHES)) {
		ui[id].addEventListener("click", () => page.go({ [name]: value }));
	}
	ui.rank.addEventListener("change", () => page.go({ rank: ui.rank.value, process: "", thread: "" }));
	ui.process.addEventListener("change", () => page.go({ process: ui.process.value, thread: "" }));
	ui.thread.addEventListener("change", () => page.go({ thread: ui.thread.value }));
	ui.folds.hidden = ui.foldKey.hidden = !profile.canFold;
	ui.sides.hidden = !profile.isDiff;
}

function drawMenu(menu, everything, choices, chosen) {
	menu.hidden = choices.length < 2 && !chosen;
	menu.replaceChildren(
		new Option(everything, ""),
		...choices.map(({ id, name }) => new Option(name, id)),
	);
	menu.value = chosen;
}

function drawMenus({ rank, process, thread }) {
	const busiest = [...tracks.values()].sort((a, b) => b.running - a.running);
	const inRank = busiest.filter((track) => !rank || track.rank === rank);
	const inProcess = inRank.filter((track) => !process || track.process === processes.get(process));
	const rankChoices = ranks.map((id) => ({ id, name: `rank ${id}` }));
	const processChoices = [...new Set(inRank.map((track) => track.process))].filter(
		({ isKnown }) => isKnown,
	);
	const threadChoices = inProcess.filter(({ isKnown }) => isKnown);

	drawMenu(ui.rank, "All ranks", rankChoices, rank);
	drawMenu(ui.process, "All processes", processChoices, process);
	drawMenu(ui.thread, "All threads", threadChoices, thread);
}

// A chip names one thing that narrows the view, and undoes it.
function chip(text, undo) {
	return makeButton("button.chip", `${text}: undo`, undo, make("span", text), "×");
}

function timeChips({ time, magnified }, { view, weights }) {
	const isSteady = `${time}` === `${opening.time}`;
	const canMagnify = time && `${time}` !== `${magnified}`;
	const untimed = formatWeight(weights.untimed, view.unit);
	const text = time && [
		isSteady ? "Steady part only" : describeTime(time),
		weights.untimed && `without ${untimed} that has no time`,
		view.ignoresTime && "but this event is shown whole",
	];
	const chooseSteady = () => page.go({ time: opening.time });
	const magnify = () => timeline.toggleMagnified();

	return [
		time && chip(text.filter(Boolean).join(", "), () => page.go({ time: null, magnified: null })),
		opening.time &&
			!isSteady &&
			makeButton("button", "Without start-up and exit", chooseSteady, "Steady part"),
		(canMagnify || magnified) &&
			makeButton("button", "(m)", magnify, canMagnify ? "Magnify" : "Whole timeline"),
	];
}

function zoomChips({ zoom, reversedZoom }) {
	const nameOf = (fn) => shorterNames(profile.functions[fn].name)[0];
	const via = reversedZoom.length > 1 ? ` via ${nameOf(reversedZoom.at(-1))}` : "";

	return [
		zoom.length > 0 && chip(`Under ${nameOf(zoom.at(-1))}`, () => page.go({ zoom: [] })),
		reversedZoom.length > 0 &&
			chip(`Ending in ${nameOf(reversedZoom[0])}${via}`, () => page.go({ reversedZoom: [] })),
	];
}

function hidingChips({ hidden, parked, thread }, { weights }) {
	const kindChip = (kind) =>
		chip(`${profile.kinds[kind].name} frames are hidden`, () => toggleKind(kind));
	const text = `${parked ? "With" : "Without"} ${formatWeight(weights.parked, "ns")} of parked threads`;

	return [
		...hidden.map(kindChip),
		weights.parked > 0 && !thread && chip(text, () => page.go({ parked: !parked })),
	];
}

function drawLegend({ hidden }) {
	const { painter } = page;
	const kinds = [...new Set(profile.functions.map(({ kind }) => kind))].sort((a, b) => a - b);
	const changes = profile.isDiff ? ["grew", "unchanged", "shrank"] : [];
	const kindButton = (kind) => {
		const { name } = profile.kinds[kind];
		const colour = !profile.isDiff && swatch(painter.kindFill(kind));
		const button = makeButton(
			"button",
			`Hide or show ${name} frames`,
			() => toggleKind(kind),
			colour,
			name,
		);

		return setPressed(button, !hidden.includes(kind));
	};

	redraw(
		ui.legend,
		...changes.map((name, i) => make("span", swatch(painter.changeFill(1 - i)), name)),
		...kinds.map(kindButton),
	);
}

function whyEmpty({ hidden }, { wholeWidth, tree, view }) {
	if (!wholeWidth) {
		const where = profile.isDiff ? "this run" : "the chosen time and threads";

		return `No ${view.label} samples are in ${where}.`;
	}
	return hidden.length && tree?.children(tree.root).length === 0
		? "Every frame is of a hidden kind."
		: "";
}

function drawToolbar(state, scene) {
	for (const [id, [name, value]] of Object.entries(SWITCHES))
		setPressed(ui[id], state[name] === value);
	ui.basis.hidden = !scene.change?.hasChoice;
	ui.empty.textContent = whyEmpty(state, scene);
	drawMenus(state);
	redraw(ui.chips, ...timeChips(state, scene), ...zoomChips(scene), ...hidingChips(state, scene));
	drawLegend(state);
}

const toolbar = { start: startToolbar, draw: drawToolbar };
