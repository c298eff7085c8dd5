// details.js - the side panel: the selected function in full, or else the lines that cost most.
/* exported copyName, drawDetails */
/* global amountRows, baseName, costliest, definitions, formatShare, formatWeight, frameRows,
	functionFigures, graph, make, makeButton, markerMeaning, page, profile, redraw, sourceRows, ui */

const COSTLIEST_LISTED = 12;
const NEIGHBOURS_LISTED = 8;
const SOURCE_LINES_LISTED = 40;
const MOSTLY = 0.5;

function sizeOf({ change }, amount) {
	return change ? Math.abs(change.raw(amount)) : amount.weight;
}

// An amount's share, or in a diff its change.
function figureOf({ change, weights }, amount) {
	if (!change) return make("b", formatShare(amount.weight, weights.whole.weight));
	return make(
		`b.${["shrank", "quiet", "grew"][Math.sign(change.real(amount)) + 1]}`,
		change.brief(amount),
	);
}

// A row of a list, with a bar behind it for its share.
function withBar(scene, row, amount) {
	const share = scene.change ? sizeOf(scene, amount) : amount.weight / scene.weights.whole.weight;

	row.style.setProperty("--share", `${100 * share}%`);
	return row;
}

function functionRow(scene, fn, amount, ...lines) {
	const { name } = profile.functions[fn];
	const select = () => page.go({ function: fn, frame: [] });

	return withBar(
		scene,
		makeButton("button.row", name, select, figureOf(scene, amount), make("span", ...lines)),
		amount,
	);
}

function placeOf(site) {
	const {
		sites: { file, line },
		texts,
	} = profile;

	return file[site] && line[site] ? `${baseName(texts[file[site]])}:${line[site]}` : "";
}

function sourceAt(file, line) {
	return profile.sources.get(profile.texts[file])?.[line];
}

function costlyRow(scene, amount, byOwnCode) {
	const { functions, sites } = profile;
	const { site, ends, weight } = amount;
	const fn = sites.fn[site];
	const place = byOwnCode && !scene.change ? placeOf(site) : "";
	const [end] = [...ends].find(([, part]) => part.weight > MOSTLY * weight) ?? [fn];
	const file = `${baseName(profile.texts[sites.file[site]])}:`;
	const name =
		place && functions[fn].name.startsWith(file) ? functions[fn].name.slice(file.length) : null;
	const before = scene.change ? `${formatWeight(amount.earlier, scene.view.earlier.unit)} to ` : "";
	const remarks = [
		before + formatWeight(weight, scene.view.unit),
		end !== fn && functions[end]?.name,
	];

	return functionRow(
		scene,
		fn,
		amount,
		make("span.name", place && make("strong", `${place} `), name ?? functions[fn].name),
		place &&
			sourceAt(sites.file[site], sites.line[site]) &&
			make("code", sourceAt(sites.file[site], sites.line[site]).trim()),
		make("small", remarks.filter(Boolean).join(", mostly in ")),
	);
}

function costliestPanel(state, scene) {
	const own = state.folded || profile.isAllOwn ? costliest(scene, true) : [];
	const amounts = own.length ? own : costliest(scene, false);
	const [heading, note] = own.length
		? ["Your costliest lines", "Each with the library code that it called."]
		: ["The costliest functions", "By their self weight, without what they called."];

	amounts.sort((a, b) => sizeOf(scene, b) - sizeOf(scene, a));
	return [
		make("h2", scene.change ? "What changed most" : heading),
		make("p.quiet", note),
		...amounts.slice(0, COSTLIEST_LISTED).map((amount) => costlyRow(scene, amount, own.length > 0)),
	];
}

function neighbourList(scene, heading, amounts) {
	const sorted = [...amounts].sort((a, b) => sizeOf(scene, b[1]) - sizeOf(scene, a[1]));
	const rest = sorted.length - NEIGHBOURS_LISTED;

	return sorted.length
		? [
				make("h3", heading),
				...sorted
					.slice(0, NEIGHBOURS_LISTED)
					.map(([fn, amount]) =>
						functionRow(scene, fn, amount, make("span.name", profile.functions[fn].name)),
					),
				rest > 0 && make("p.quiet", `and ${formatWeight(rest)} more`),
			]
		: [];
}

function lineRow(scene, amount) {
	const { file, line } = amount;
	const text = sourceAt(file, line);

	return withBar(
		scene,
		make(
			"div.row.line",
			amount.weight ? figureOf(scene, amount) : make("b"),
			text === undefined
				? make("span.name", `${baseName(profile.texts[file])}:${line}`)
				: make("code", make("span.quiet", `${line} `.padStart(4)), text),
		),
		amount,
	);
}

// The heaviest lines in the order of their file, and those around them where the page has the source.
function lineList(scene, bySite) {
	const { sites } = profile;
	const byLine = new Map();
	const lineAt = (file, line) =>
		byLine.get(`${file} ${line}`) ??
		byLine.set(`${file} ${line}`, { file, line, weight: 0 }).get(`${file} ${line}`);

	for (const [site, { weight }] of bySite) {
		if (placeOf(site)) lineAt(sites.file[site], sites.line[site]).weight += weight;
	}

	const heaviest = [...byLine.values()]
		.sort((a, b) => b.weight - a.weight)
		.slice(0, SOURCE_LINES_LISTED);
	const lines = new Set(
		heaviest.flatMap(({ file, line }) =>
			[-2, -1, 0, 1, 2]
				.filter((step) => !step || sourceAt(file, line + step) !== undefined)
				.map((step) => lineAt(file, line + step)),
		),
	);
	const rows = [...lines]
		.sort((a, b) => a.file - b.file || a.line - b.line)
		.map((each) => lineRow(scene, each));

	return rows.length && !scene.change ? [make("h3", "Lines"), make("div.lines", ...rows)] : [];
}

// navigator.clipboard is missing where a page is served without TLS.
function copyName() {
	const name = ui.details.querySelector("h2.name");

	if (!name) return;
	getSelection().selectAllChildren(name);
	ui.status.textContent = document.execCommand("copy") ? "Copied the name." : "Press Ctrl+C to copy.";
}

function functionPanel(state, scene) {
	const fn = state.function;
	const { name, isOwn } = profile.functions[fn];
	const figures = functionFigures(scene, fn);
	const { frame } = scene;
	const isElsewhere = !frame || frame.weight !== figures.total.weight || scene.reversed;

	return [
		make("h2.name", name),
		make("p", markerMeaning(name)),
		make(
			"div.actions",
			makeButton("button", "Copy the name (c)", copyName, "Copy"),
			makeButton(
				"button",
				"Search for this function",
				() => page.go({ search: name }),
				"Find all",
			),
			frame && makeButton("button", "Zoom to this frame (Enter)", () => graph.zoomIn(), "Zoom"),
			makeButton(
				"button",
				"Select nothing",
				() => page.go({ function: null, frame: [] }),
				"Close",
			),
		),
		frame && definitions(frameRows(scene, frame)),
		frame &&
			isElsewhere &&
			make(
				"h3",
				scene.members === scene.weights.members
					? "In all its frames"
					: "In all its frames in the zoom",
			),
		isElsewhere &&
			definitions([
				...amountRows(scene, "Total", figures.total),
				...(isOwn && !scene.change ? amountRows(scene, "Own", figures.own) : []),
				...amountRows(scene, "Self", figures.self),
			]),
		...lineList(scene, figures.sites),
		...neighbourList(scene, "Callers", figures.callers),
		...neighbourList(scene, "Callees", figures.callees),
		definitions(sourceRows(fn, figures.sites, false)),
	];
}

function drawDetails(state, scene) {
	const isSelected = state.function !== null;

	ui.details.classList.toggle("selected", isSelected);
	redraw(ui.details, ...(isSelected ? functionPanel(state, scene) : costliestPanel(state, scene)));
	ui.details.scrollTop = 0;
}
