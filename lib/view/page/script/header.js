// header.js - the top of the page: the title, the search, the events and what they mean, and the banners.
/* exported header */
/* global eventMeaning, formatShare, formatWeight, graph, make, makeButton, page, plural, profile, redraw,
	relativeChange, setPressed, ui */

function fillBanner(banner, heading, lines) {
	banner.hidden = !lines.length;
	banner.querySelector("summary").append(heading);
	banner.querySelector("ul").append(...lines.map((line) => make("li", line)));
}

function startHeader() {
	ui.title.textContent = ui.title.title = document.title;
	fillBanner(ui.lost, "This profile is incomplete", profile.lost);
	fillBanner(ui.notes, `Notes (${profile.notes.length})`, profile.notes);
	ui.lost.open = profile.lost.length < 4 && innerWidth > 700;
	ui.nextMatch.addEventListener("click", () => graph.goToMatch(1));
	ui.showHelp.addEventListener("click", () => ui.help.showModal());
	ui.theme.addEventListener("click", () => page.toggleTheme());
	ui.search.addEventListener("input", () => {
		page.go({ search: ui.search.value }, Boolean(page.state.search));
	});
}

// In a diff, how a view's total changed, if its two runs have the same unit.
function totalChange(view, total) {
	return view.unit === view.earlier?.unit ? ` ${relativeChange(total)}` : "";
}

function drawViews({ view: shown, totals }) {
	const buttons = profile.views.map((view, i) => {
		const total = make(
			"small",
			formatWeight(totals[i].weight, view.unit),
			totalChange(view, totals[i]),
		);
		const choose = () => page.go({ event: view.id });
		const button = makeButton(
			"button",
			`${eventMeaning(view)} (${i + 1})`,
			choose,
			view.label,
			total,
		);

		return setPressed(button, view === shown);
	});

	redraw(ui.views, ...buttons);
	ui.meaning.textContent = eventMeaning(shown);
}

function drawRuns({ view, weights: { whole } }) {
	ui.runs.replaceChildren(
		"Before: ",
		make("code", profile.runs[0]),
		`, ${formatWeight(whole.earlier, view.earlier.unit)}. After: `,
		make("code", profile.runs[1]),
		`, ${formatWeight(whole.weight, view.unit)}.`,
		make("b", totalChange(view, whole)),
	);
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
		!position && found.how,
		matches.isAllHidden && "hidden",
	]
		.filter(Boolean)
		.join(" · ");
}

function drawHeader(state, scene) {
	drawViews(scene);
	if (profile.isDiff) drawRuns(scene);
	if (ui.search.value !== state.search) ui.search.value = state.search;
	ui.matched.value = matchText(state, scene);
	ui.nextMatch.hidden = !scene.matches?.stacks.length;
}

const header = { start: startHeader, draw: drawHeader };
