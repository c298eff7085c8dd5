// controls.js - the buttons, menus and messages around the graph. All that narrows the view is said here.
/* exported drawControls, startControls, toggleKind */
/* global describeTime, eventMeaning, formatShare, formatWeight, graph, make, makeButton, page, plural,
	processes, profile, ranks, redraw, setPressed, shorterNames, signed,
	swatch, timeline, tracks, ui */

function toggleKind(kind) {
	const { hidden } = page.state;

	page.go({
		hidden: hidden.includes(kind) ? hidden.filter((each) => each !== kind) : [...hidden, kind],
	});
}

function fillBanner(banner, heading, lines) {
	banner.hidden = !lines.length;
	banner.querySelector("summary").append(heading);
	banner.querySelector("ul").append(...lines.map((line) => make("li", line)));
}

function startControls() {
	const clicks = {
		showGraph: () => page.go({ show: "graph" }),
		showReversed: () => page.go({ show: "reversed" }),
		showFunctions: () => page.go({ show: "functions" }),
		ownCode: () => page.go({ folded: true }),
		allCode: () => page.go({ folded: false }),
		before: () => page.go({ before: true }),
		after: () => page.go({ before: false }),
		amounts: () => page.go({ shares: false }),
		shares: () => page.go({ shares: true }),
		nextMatch: () => graph.goToMatch(1),
		showHelp: () => ui.help.showModal(),
	};

	ui.title.textContent = ui.title.title = document.title;
	fillBanner(ui.lost, "This profile is incomplete", profile.lost);
	fillBanner(ui.notes, `Notes (${profile.notes.length})`, profile.notes);
	ui.lost.open = profile.lost.length < 4 && innerWidth > 700;
	for (const [id, action] of Object.entries(clicks)) ui[id].addEventListener("click", action);
	ui.search.addEventListener("input", () =>
		page.go({ search: ui.search.value }, Boolean(page.state.search)),
	);
	ui.rank.addEventListener("change", () => page.go({ rank: ui.rank.value, process: "", thread: "" }));
	ui.process.addEventListener("change", () => page.go({ process: ui.process.value, thread: "" }));
	ui.thread.addEventListener("change", () => page.go({ thread: ui.thread.value }));
}

function drawViews(state, { view, totals, weights, change }) {
	redraw(
		ui.views,
		...profile.views.map((each, i) =>
			setPressed(
				makeButton(
					"button",
					`${eventMeaning(each)} (${i + 1})`,
					() => page.go({ event: each.id }),
					each.label,
					make("small", formatWeight(totals[i].weight, each.unit)),
				),
				each === view,
			),
		),
	);
	ui.meaning.textContent = eventMeaning(view);
	ui.runs.hidden = ui.sides.hidden = !change;
	ui.basis.hidden = !change?.hasChoice;
	if (!change) return;

	const { weight, earlier } = weights.whole;
	const ratio =
		change.hasChoice && ` ${signed(weight - earlier, (size) => formatShare(size, earlier))}`;

	ui.runs.replaceChildren(
		"Before: ",
		make("code", profile.runs[0]),
		`, ${formatWeight(earlier, view.earlier.unit)}. `,
		"After: ",
		make("code", profile.runs[1]),
		`, ${formatWeight(weight, view.unit)}.`,
		make("b", ratio),
	);
	setPressed(ui.before, state.before);
	setPressed(ui.after, !state.before);
	setPressed(ui.amounts, !state.shares);
	setPressed(ui.shares, state.shares);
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
	const inRank = [...tracks.values()]
		.filter((track) => !rank || track.rank === rank)
		.sort((a, b) => b.running - a.running);
	const inProcess = inRank.filter((track) => !process || track.process === processes.get(process));

	drawMenu(
		ui.rank,
		"All ranks",
		ranks.map((id) => ({ id, name: `rank ${id}` })),
		rank,
	);
	drawMenu(ui.process, "All processes", [...new Set(inRank.map((track) => track.process))], process);
	drawMenu(ui.thread, "All threads", inProcess, thread);
}

function matchText(state, { found, matches, wholeWidth, widthUnit }) {
	const position = graph.matchPosition(state);

	if (!state.search) return "";
	if (!matches) return found.problem ?? "no match";
	if (!matches.stacks.length) return "no match in this view";
	return [
		`${formatShare(matches.width, wholeWidth)}, ${formatWeight(matches.width, widthUnit)}`,
		position
			? position.map((each) => formatWeight(each)).join(" of ")
			: matches.functionCount > 1 && plural(matches.functionCount, "function"),
		!position && found.isPattern && "as a pattern",
		matches.isAllHidden && "hidden",
	]
		.filter(Boolean)
		.join(" · ");
}

function drawSearch(state, scene) {
	if (ui.search.value !== state.search) ui.search.value = state.search;
	ui.matched.value = matchText(state, scene);
	ui.nextMatch.hidden = !scene.matches?.stacks.length;
}

// A button for each thing that narrows the view, which undoes it.
function drawChips(state, { view, weights, zoom, reversedZoom }) {
	const chip = (text, changes) =>
		makeButton("button.chip", `${text}: undo`, () => page.go(changes), make("span", text), "×");
	const nameOf = (path) => shorterNames(profile.functions[path.at(-1)].name)[0];
	const untimed = weights.untimed
		? `, without ${formatWeight(weights.untimed, view.unit)} that has no time`
		: "";
	const parked = `${formatWeight(weights.parked, "ns")} of parked threads`;
	const canMagnify = state.time && `${state.time}` !== `${state.magnified}`;

	redraw(
		ui.chips,
		state.time && chip(describeTime(state.time) + untimed, { time: null, magnified: null }),
		(canMagnify || state.magnified) &&
			makeButton(
				"button.chip",
				"(m)",
				() => timeline.toggleMagnified(),
				canMagnify ? "Magnify" : "Whole timeline",
			),
		zoom.length > 0 && chip(`Under ${nameOf(zoom)}`, { zoom: [] }),
		reversedZoom.length > 0 &&
			chip(
				`Ending in ${nameOf(reversedZoom.slice(0, 1))}` +
					(reversedZoom.length > 1 ? ` via ${nameOf(reversedZoom)}` : ""),
				{ reversedZoom: [] },
			),
		...state.hidden.map((kind) =>
			chip(`${profile.kinds[kind].name} frames are hidden`, {
				hidden: state.hidden.filter((each) => each !== kind),
			}),
		),
		weights.parked > 0 &&
			!state.thread &&
			chip(`${state.parked ? "With" : "Without"} ${parked}`, { parked: !state.parked }),
	);
}

function drawLegend(state, { change }, painter) {
	const kinds = [...new Set(profile.functions.map(({ kind }) => kind))].sort((a, b) => a - b);
	const changes = change
		? [
				["grew", 1],
				["unchanged", 0],
				["shrank", -1],
			]
		: [];

	redraw(
		ui.legend,
		...changes.map(([name, sign]) => make("span", swatch(painter.changeFill(sign)), name)),
		...kinds.map((kind) =>
			setPressed(
				makeButton(
					"button",
					`Hide or show ${profile.kinds[kind].name} frames`,
					() => toggleKind(kind),
					!change && swatch(painter.kindFill(kind)),
					profile.kinds[kind].name,
				),
				!state.hidden.includes(kind),
			),
		),
	);
}

function whyEmpty(state, { wholeWidth, tree, view }) {
	if (!wholeWidth) return `No ${view.label} samples are in the chosen time and threads.`;
	return tree && state.hidden.length && !tree.children(tree.root).length
		? "Every frame is of a hidden kind."
		: "";
}

function drawControls(state, scene, painter) {
	drawViews(state, scene);
	drawMenus(state);
	drawSearch(state, scene);
	drawChips(state, scene);
	drawLegend(state, scene, painter);
	setPressed(ui.showGraph, state.show === "graph");
	setPressed(ui.showReversed, state.show === "reversed");
	setPressed(ui.showFunctions, state.show === "functions");
	setPressed(ui.ownCode, state.folded);
	setPressed(ui.allCode, !state.folded);
	ui.folds.hidden = !profile.canFold;
	ui.empty.textContent = whyEmpty(state, scene);
}
