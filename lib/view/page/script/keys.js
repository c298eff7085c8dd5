// keys.js - what each key does. body.html and the manual list them too.
/* exported onKey */
/* global copyName, graph, page, profile, table, timeline, toggleKind, ui */

function move(down, right) {
	const isGraph = Boolean(page.scene.tree);

	ui[isGraph ? "chart" : "table"].focus({ preventScroll: true });
	if (isGraph) graph.move(down, right);
	else table.move(down);
}

function startOver() {
	if (page.state.search) page.go({ search: "" });
	else
		page.go({ zoom: [], reversedZoom: [], function: null, frame: [], time: null, magnified: null });
}

function toggleShow(show) {
	page.go({ show: page.state.show === show ? "graph" : show, frame: [] });
}

const KEYS = new Map([
	["ArrowUp", () => move(-1, 0)],
	["ArrowDown", () => move(1, 0)],
	["ArrowLeft", () => move(0, -1)],
	["ArrowRight", () => move(0, 1)],
	["Enter", () => graph.zoomIn()],
	["Backspace", () => graph.zoomOut()],
	["Escape", startOver],
	["/", () => ui.search.focus() ?? ui.search.select()],
	["?", () => ui.help.showModal()],
	["b", () => profile.isDiff && page.go({ before: !page.state.before })],
	["c", copyName],
	["f", () => toggleShow("functions")],
	["l", () => profile.canFold && page.go({ folded: !page.state.folded })],
	["m", () => timeline.toggleMagnified()],
	["n", () => toggleKind(profile.kindNamed.native)],
	["r", () => toggleShow("reversed")],
	["t", () => page.toggleTheme()],
	...profile.views.slice(0, 9).map(({ id }, i) => [`${i + 1}`, () => page.go({ event: id })]),
]);

function onSearchKey({ key, shiftKey }) {
	if (key === "Enter") {
		graph.goToMatch(shiftKey ? -1 : 1);
	} else if (key === "Escape" || key === "ArrowDown") {
		if (key === "Escape") page.go({ search: "" });
		ui[page.scene.tree ? "chart" : "table"].focus({ preventScroll: true });
	}
}

function onKey(event) {
	const { key, target } = event;

	if (event.ctrlKey || event.metaKey || event.altKey || ui.help.open || target.matches("select"))
		return;
	if (target === ui.search) {
		onSearchKey(event);
	} else if (KEYS.has(key) && !(key === "Enter" && target.matches("button, summary"))) {
		event.preventDefault();
		KEYS.get(key)();
	}
}
