// tip.js - all that is known of one frame, beside it. Names only ever become text nodes.
/* exported Tip, make */
/* global formatWeight, formatShare, formatChange */
"use strict";

const LINES_LISTED = 4;
const TIP_MARGIN_PX = 14;

function make(tag, ...children) {
	const element = document.createElement(tag);

	element.append(...children);
	return element;
}

// The widest few of the texts that a frame stands for, each with its part of the frame.
function listRows(term, widths, frame) {
	const rows = [...widths].sort((a, b) => b[1] - a[1]).slice(0, LINES_LISTED).map(([text, width], i) => [
		i ? "" : term,
		width < frame.width ? `${text} (${formatShare(width, frame.width)})` : text,
	]);

	return widths.size > LINES_LISTED ? [...rows, ["", `and ${widths.size - LINES_LISTED} more`]] : rows;
}

class Tip {
	constructor(element, profile, painter) {
		this.element = element;
		this.profile = profile;
		this.painter = painter;
	}

	#amount(weight, whole) {
		return `${formatWeight(weight, this.painter.view.unit)} (${formatShare(weight, whole)})`;
	}

	#weightRows(tree, frame) {
		const { view } = this.painter;
		const rows = [];

		if (this.profile.diff) {
			const earlier = formatWeight(frame.earlier, view.earlierUnit);

			return [
				["Before", `${earlier} (${formatShare(frame.earlier, tree.root.earlier)})`],
				["After", this.#amount(frame.weight, tree.root.weight)],
				["Change", formatChange(this.painter.change(frame))],
			];
		}
		rows.push(["Total", this.#amount(frame.width, tree.root.width)]);
		if (!tree.reversed) rows.push(["Self", this.#amount(tree.selfWidth(frame), tree.root.width)]);
		if (view.counts === "call" && frame.count) {
			const mean = formatWeight(frame.weight / frame.count, view.unit);

			rows.push(["GPU calls", `${formatWeight(frame.count)}, of ${mean} each`]);
		} else if (view.counts === "sample") {
			rows.push(["Samples", formatWeight(frame.count)]);
		}
		return rows;
	}

	#sourceRows(tree, frame) {
		const { functions, kinds, sites, texts } = this.profile;
		const symbols = new Map();
		const binaries = new Map();
		const lines = new Map();
		const add = (widths, text, width) => text && widths.set(text, (widths.get(text) ?? 0) + width);

		for (const [site, width] of tree.sitesOf(frame)) {
			const [, symbol, binary, file, line] = sites[site];

			add(symbols, texts[symbol], width);
			add(binaries, texts[binary], width);
			add(lines, texts[file] && texts[file] + (line ? `:${line}` : ""), width);
		}
		return [
			["Kind", kinds[functions[frame.fn].kind].name],
			...listRows("Symbol", symbols, frame),
			...listRows("Source", lines, frame),
			...listRows("Binary", binaries, frame),
		];
	}

	// One line for the status bar, which screen readers speak.
	summary(tree, frame) {
		const rows = this.#weightRows(tree, frame).map(([term, value]) => `${term.toLowerCase()} ${value}`);

		return `${rows.join(", ")}: ${frame.parent ? this.painter.name(frame) : "all"}`;
	}

	describe(tree, frame) {
		const rows = this.#weightRows(tree, frame);

		if (frame.parent) rows.push(...this.#sourceRows(tree, frame));
		this.element.replaceChildren(
			make("strong", frame.parent ? this.painter.name(frame) : "all"),
			make("dl", ...rows.flatMap(([term, value]) => [make("dt", term), make("dd", value)])),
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
