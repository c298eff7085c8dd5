// page.js - joins the controls, the keys and the pointer to the chart.
/* global Chart, Painter, Stacks, Tip, Tree, formatShare, formatWeight, make */
"use strict";

const ui = Object.fromEntries([...document.querySelectorAll("[id]")].map((each) => [each.id, each]));
const profile = JSON.parse(ui.profile.textContent);

profile.functions = profile.functions.map(([name, kind, shade]) => ({ name, kind, shade }));

const painter = new Painter(profile);
const chart = new Chart(ui.chart, ui.canvas, painter);
const tip = new Tip(ui.tip, profile, painter);
const state = { view: 0, reversed: Boolean(profile.reversed), before: false, hidden: new Set() };
let decoded = []; // the stacks of each view

function swatch(fill) {
	const square = make("i");

	square.style.background = fill;
	return square;
}

function toggleKind(kind) {
	if (!state.hidden.delete(kind)) state.hidden.add(kind);
	decoded = [];
	change({});
	ui.chart.focus();
}

function kindButton(kind) {
	const button = make("button", swatch(painter.kindFill(kind)), profile.kinds[kind].name);

	button.title = `Hide or show ${profile.kinds[kind].name} frames`;
	button.setAttribute("aria-pressed", !state.hidden.has(kind));
	button.addEventListener("click", () => toggleKind(kind));
	return button;
}

function drawLegend() {
	const present = profile.views[state.view]?.kinds;
	const kinds = [...profile.kinds.keys()].filter((kind) => present & (1 << kind));
	const changes = [["grew", 1], ["shrank", -1]].map(
		([name, sign]) => make("span", swatch(painter.changeFill(sign)), name),
	);

	ui.legend.replaceChildren(...(profile.diff ? changes : kinds.map(kindButton)));
}

function setTheme(dark) {
	document.documentElement.dataset.theme = dark ? "dark" : "light";
	painter.readTheme();
	drawLegend();
	chart.draw();
}

function toggleTheme() {
	setTheme(document.documentElement.dataset.theme !== "dark");
}

// By the name that is drawn, or by the symbol in full.
function functionsMatching(pattern) {
	const matches = Uint8Array.from(profile.functions, ({ name }) => pattern.test(name));

	for (const [fn, symbol] of profile.sites) {
		if (profile.texts[symbol]) matches[fn] ||= pattern.test(profile.texts[symbol]);
	}
	return matches;
}

// A pattern in lower case finds either case.
function search() {
	const text = ui.search.value;
	let pattern = null;

	ui.matched.value = "";
	try {
		pattern = text ? new RegExp(text, /[A-Z]/.test(text) ? "" : "i") : null;
	} catch {
		ui.matched.value = "not a valid pattern";
	}
	painter.matches = pattern && functionsMatching(pattern);
	if (pattern) {
		const { stacks, widths, root } = chart.tree;
		const weight = stacks.weightWith(painter.matches, widths);

		ui.matched.value = `${formatShare(weight, root.width)}, ${formatWeight(weight, painter.unit)}`;
	}
	chart.draw();
}

function mark(frame) {
	if (frame === chart.marked) return;
	chart.mark(frame);
	ui.status.textContent = frame ? tip.summary(chart.tree, frame) : "";
	ui.canvas.style.cursor = frame ? "pointer" : "";
	if (frame) tip.describe(chart.tree, frame);
	else tip.hide();
}

function zoom(frame) {
	ui.reset.disabled = !frame.parent;
	chart.zoom(frame);
	tip.hide();
}

function decode(view) {
	const stacks = new Stacks(view, profile);

	if (state.hidden.size) stacks.drop(profile.functions.map(({ kind }) => state.hidden.has(kind)));
	return stacks;
}

function change(changes) {
	Object.assign(state, changes);

	const view = profile.views[state.view];
	const stacks = (decoded[state.view] ??= decode(view));
	const widths = state.before ? stacks.earlier : stacks.weights;

	mark(null);
	painter.view = view;
	painter.unit = state.before ? view.earlierUnit : view.unit;
	chart.show(new Tree(stacks, { reversed: state.reversed, widths }));
	[...ui.views.children].forEach((button, i) => button.setAttribute("aria-pressed", i === state.view));
	ui.reverse.setAttribute("aria-pressed", state.reversed);
	ui.before.setAttribute("aria-pressed", state.before);
	ui.after.setAttribute("aria-pressed", !state.before);
	ui.reset.disabled = true;
	drawLegend();
	search();
}

function siblingOf(frame, step) {
	const siblings = frame.parent ? chart.tree.children(frame.parent) : [];

	return siblings[siblings.indexOf(frame) + step];
}

// Marks the frame that pick() gives from the marked one. Leaving the zoomed frame zooms there.
function move(pick) {
	const frame = pick(chart.marked ?? chart.focus);

	if (!frame) return;
	if (frame.depth <= chart.focus.depth && frame !== chart.focus) zoom(frame);
	chart.scrollTo(frame);
	mark(frame);

	const { x, y, height } = chart.box(frame);
	const corner = ui.canvas.getBoundingClientRect();

	tip.showAt(corner.x + x, corner.y + y + height / 2);
}

function startOver() {
	if (ui.search.value) {
		ui.search.value = "";
		search();
	} else {
		mark(null);
		zoom(chart.tree.root);
	}
}

const KEYS = new Map([
	["ArrowUp", () => move((frame) => frame.parent)],
	["ArrowDown", () => move((frame) => chart.tree.children(frame)[0])],
	["ArrowLeft", () => move((frame) => siblingOf(frame, -1))],
	["ArrowRight", () => move((frame) => siblingOf(frame, 1))],
	["Enter", () => zoom(chart.marked ?? chart.focus)],
	["Backspace", () => zoom(chart.focus.parent ?? chart.focus)],
	["Escape", startOver],
	["/", () => ui.search.select()],
	["r", () => change({ reversed: !state.reversed })],
	["b", () => profile.diff && change({ before: !state.before })],
	["n", () => toggleKind(profile.kinds.findIndex(({ name }) => name === "native"))],
	["t", toggleTheme],
	...profile.views.slice(0, 9).map((_, view) => [`${view + 1}`, () => change({ view })]),
]);

function onKey(event) {
	const { key, target } = event;

	if (event.ctrlKey || event.metaKey || event.altKey) return;
	if (target === ui.search) {
		if (key === "Escape") startOver();
		if (key === "Escape" || key === "Enter") ui.chart.focus();
	} else if (KEYS.has(key) && !(key === "Enter" && target.matches("button, summary"))) {
		event.preventDefault();
		if (key.startsWith("Arrow")) ui.chart.focus();
		KEYS.get(key)();
	}
}

function listen() {
	const frameUnder = (event) => chart.frameAt(event.offsetX, event.offsetY);

	ui.canvas.addEventListener("pointermove", (event) => {
		mark(frameUnder(event));
		if (chart.marked) tip.showAt(event.clientX, event.clientY);
	});
	ui.canvas.addEventListener("pointerleave", () => mark(null));
	ui.canvas.addEventListener("click", (event) => zoom(frameUnder(event) ?? chart.focus));
	ui.search.addEventListener("input", search);
	ui.reverse.addEventListener("click", KEYS.get("r"));
	ui.reset.addEventListener("click", () => zoom(chart.tree.root));
	ui.before.addEventListener("click", () => change({ before: true }));
	ui.after.addEventListener("click", () => change({ before: false }));
	document.addEventListener("keydown", onKey);
}

function addViewButtons() {
	profile.views.forEach((view, i) => {
		const button = make("button", view.label, make("span", formatWeight(view.weight, view.unit)));

		button.title = `${view.event} (${i + 1})`;
		button.addEventListener("click", () => change({ view: i }));
		ui.views.append(button);
	});
}

function fillBanner(banner, heading, lines) {
	banner.hidden = !lines.length;
	banner.querySelector("summary").append(heading);
	for (const line of lines) banner.querySelector("ul").append(make("li", line));
}

function start() {
	const dark = matchMedia("(prefers-color-scheme: dark)");

	ui.title.textContent = document.title;
	fillBanner(ui.lost, "This profile is incomplete", profile.lost);
	fillBanner(ui.notes, `Notes (${profile.notes.length})`, profile.notes);
	ui.lost.open = true;
	setTheme(dark.matches);
	dark.addEventListener("change", () => setTheme(dark.matches));
	ui.theme.addEventListener("click", toggleTheme);
	if (!profile.views.length) {
		ui.empty.textContent = `Nothing to draw: ${profile.whyEmpty}.`;
		ui.empty.hidden = false;
		ui.notes.open = true;
		for (const control of [ui.chart, ui.find, ui.reverse, ui.reset, ui.keys]) control.hidden = true;
		return;
	}
	ui.sides.hidden = !profile.diff;
	addViewButtons();
	listen();
	change({});
	ui.chart.focus();
}

start();
