// details.js - the side panel: the selected function in full, or else the lines that cost most.
/* exported copyName, drawDetails */
/* global amountRows, baseName, costliest, definitions, formatWeight, frameRows,
	functionFigures, graph, figureOf, make, makeButton, markerMeaning, page, profile, redraw, sizeOf,
	sourceRows, ui */

const COSTLIEST_LISTED = 12;
const NEIGHBOURS_LISTED = 8;
const SOURCE_LINES_LISTED = 40;
const MOSTLY = 0.5;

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

// "train.py:21 step" for a line of the user's, or else the function's name.
function siteName(site, place) {
	const { name } = profile.functions[profile.sites.fn[site]];
	const file = place.slice(0, place.lastIndexOf(":") + 1);

	return make(
		"span.name",
		place && make("strong", `${place} `),
		name.startsWith(file) ? name.slice(file.length) : name,
	);
}

function costlyRow(scene, amount, byOwnCode) {
	const { functions, sites } = profile;
	const { site, ends, weight, earlier } = amount;
	const fn = sites.fn[site];
	const place = byOwnCode && !scene.change ? placeOf(site) : "";
	const source = place && sourceAt(sites.file[site], sites.line[site]);
	const [end] = [...ends].find(([, part]) => part.weight > MOSTLY * weight) ?? [fn];
	const before = scene.change && `${formatWeight(earlier, scene.view.earlier.unit)} to `;
	const mostly = end !== fn && end >= 0 && `, mostly in ${functions[end].name}`;
	const remark = make("small", before, formatWeight(weight, scene.view.unit), mostly);

	return functionRow(
		scene,
		fn,
		amount,
		siteName(site, place),
		source && make("code", source.trim()),
		remark,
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
	if (!amounts.size) return [];

	const sorted = [...amounts].sort((a, b) => sizeOf(scene, b[1]) - sizeOf(scene, a[1]));
	const rest = sorted.length - NEIGHBOURS_LISTED;
	const rowOf = ([fn, amount]) =>
		functionRow(scene, fn, amount, make("span.name", profile.functions[fn].name));

	return [
		make("h3", heading),
		...sorted.slice(0, NEIGHBOURS_LISTED).map(rowOf),
		rest > 0 && make("p.quiet", `and ${formatWeight(rest)} more`),
	];
}

function lineRow(scene, amount) {
	const { file, line, weight } = amount;
	const source = sourceAt(file, line);
	const text =
		source === undefined
			? make("span.name", `${baseName(profile.texts[file])}:${line}`)
			: make("code", make("span.quiet", `${line} `.padStart(4)), source);

	return withBar(
		scene,
		make("div.row.line", weight ? figureOf(scene, amount) : make("b"), text),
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

function actions(name, hasFrame) {
	const find = () => page.go({ search: name });
	const close = () => page.go({ function: null, frame: [] });

	return make(
		"div.actions",
		makeButton("button", "Copy the name (c)", copyName, "Copy"),
		makeButton("button", "Search for this function", find, "Find all"),
		hasFrame && makeButton("button", "Zoom to this frame (Enter)", () => graph.zoomIn(), "Zoom"),
		makeButton("button", "Select nothing", close, "Close"),
	);
}

// The selected frame's figures, and the function's if they are others.
function figureLists(scene, fn, figures) {
	const { frame, reversed, change, members, weights } = scene;
	const ofFunction = definitions([
		...amountRows(scene, "Total", figures.total),
		...(profile.functions[fn].isOwn && !change ? amountRows(scene, "Own", figures.own) : []),
		...amountRows(scene, "Self", figures.self),
	]);

	if (!frame) return [ofFunction];

	const ofFrame = definitions(frameRows(scene, frame));
	const heading = `In all its frames${members === weights.members ? "" : " in the zoom"}`;

	if (frame.weight === figures.total.weight && !reversed) return [ofFrame];
	return [ofFrame, make("h3", heading), ofFunction];
}

function functionPanel({ function: fn }, scene) {
	const { name } = profile.functions[fn];
	const figures = functionFigures(scene, fn);

	return [
		make("h2.name", name),
		make("p", markerMeaning(name)),
		actions(name, Boolean(scene.frame)),
		...figureLists(scene, fn, figures),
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
