// tip.js - one frame's figures and source, for the tooltip, the status line and the side panel.
/* exported Tip, amountRows, definitions, frameRows, sourceRows */
/* global amountText, formatShare, formatWeight, make, markerMeaning, profile */

const LINES_LISTED = 4;
const TIP_MARGIN_PX = 14;

// A row is [term, value].
function definitions(rows) {
	return make("dl", ...rows.flatMap(([term, value]) => [make("dt", term), make("dd", value)]));
}

function amountRows({ view, weights: { whole }, change }, term, amount) {
	const present = amountText(amount.weight, whole.weight, view.unit);

	if (!change) return [[term, present]];
	return [
		[`${term} before`, amountText(amount.earlier, whole.earlier, view.earlier.unit)],
		[`${term} after`, present],
		["Change", change.describe(amount)],
	];
}

function countRows({ view }, { weight, count }) {
	if (!count || !view.counts) return [];
	if (view.counts === "sample") return [["Samples", formatWeight(count)]];

	const noun =
		view.kind === "gpu" ? "GPU calls" : `${view.counts[0].toUpperCase()}${view.counts.slice(1)}s`;

	return [[noun, `${formatWeight(count)}, of ${formatWeight(weight / count, view.unit)} each`]];
}

// What is drawn as a frame's own weight may be that of frames below it that are not drawn.
function selfTerm({ folding }, stacks) {
	return stacks.some((stack) => folding.hidesLeaf(stack)) ? "Self and hidden" : "Self";
}

// In the reversed graph every width is self weight, of the function at the top.
function frameRows(scene, frame) {
	const { tree, weights, reversed } = scene;
	const stacks = tree.stacksOf(frame);

	if (reversed && frame.parent) {
		const term = selfTerm(scene, stacks) + (frame.depth > 1 ? " via here" : "");

		return [...amountRows(scene, term, frame), ...countRows(scene, frame)];
	}

	const ending = stacks.filter((stack) => tree.stacks.depthOf(stack) === frame.depth);

	return [
		...amountRows(scene, "Total", frame),
		...(scene.change ? [] : amountRows(scene, selfTerm(scene, ending), weights.sum(ending))),
		...countRows(scene, frame),
	];
}

// The widest few of the texts that textOf() gives for some sites, each with its part of them all.
function textRows(term, bySite, textOf) {
	const widths = new Map();
	let whole = 0;

	for (const [site, { weight, earlier }] of bySite) {
		const [text, width] = [textOf(site), weight || earlier];

		whole += width;
		if (text) widths.set(text, (widths.get(text) ?? 0) + width);
	}

	const rows = [...widths]
		.sort((a, b) => b[1] - a[1])
		.slice(0, LINES_LISTED)
		.map(([text, width], i) => [
			i ? "" : term,
			width < whole ? `${text} (${formatShare(width, whole)})` : text,
		]);

	return widths.size > LINES_LISTED
		? [...rows, ["", `and ${widths.size - LINES_LISTED} more`]]
		: rows;
}

// bySite is a Map of a function's amounts by site.
function sourceRows(fn, bySite, withLines) {
	const {
		functions,
		kinds,
		sites: { symbol, binary, file, line },
		texts,
	} = profile;
	const lineOf = (site) =>
		texts[file[site]] + (withLines && file[site] && line[site] ? `:${line[site]}` : "");

	return [
		["Kind", kinds[functions[fn].kind].name + (functions[fn].isOwn ? ", your code" : "")],
		...textRows("Symbol", bySite, (site) => texts[symbol[site]]),
		...textRows("Source", bySite, lineOf),
		...textRows("Binary", bySite, (site) => texts[binary[site]]),
	];
}

class Tip {
	constructor(element) {
		this.element = element;
	}

	describe(scene, frame) {
		const { tree, weights } = scene;
		const name = frame.parent ? profile.functions[frame.fn].name : "all";
		const bySite = new Map();

		for (const stack of tree.stacksOf(frame)) {
			weights.addUnder(bySite, tree.stacks.siteAt(stack, frame.depth, tree.reversed), stack);
		}
		this.element.replaceChildren(
			make("strong", name),
			make("p", markerMeaning(name)),
			definitions([
				...frameRows(scene, frame),
				...(frame.parent ? sourceRows(frame.fn, bySite, true) : []),
			]),
		);
	}

	// Below and right of a point, or wherever else it fits.
	showAt(x, y) {
		this.element.hidden = false;

		const { offsetWidth, offsetHeight, style } = this.element;
		const below = y + TIP_MARGIN_PX + offsetHeight < innerHeight;
		const rightmost = innerWidth - offsetWidth - TIP_MARGIN_PX;

		style.left = `${Math.max(0, Math.min(x + TIP_MARGIN_PX, rightmost))}px`;
		style.top = `${Math.max(0, below ? y + TIP_MARGIN_PX : y - 2 * TIP_MARGIN_PX - offsetHeight)}px`;
	}

	hide() {
		this.element.hidden = true;
	}
}
