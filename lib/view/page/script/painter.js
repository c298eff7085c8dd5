// painter.js - the name and colour of each frame: by its kind, by a search, or by how it changed.
/* exported Painter */
/* global FULL_CHANGE, formatWeight, profile */

const SHADES = 4; // FUNCTION_SHADES

class Painter {
	constructor() {
		this.scene = null;
		this.selected = null; // a function
		this.readTheme();
	}

	readTheme() {
		const style = getComputedStyle(document.documentElement);
		const read = (name) => style.getPropertyValue(`--${name}`).trim();
		const colours = [
			"text",
			"quiet",
			"faded",
			"match",
			"accent",
			"running",
			"waiting",
			"gpu",
			"blocked",
		];

		this.theme = {
			...Object.fromEntries(colours.map((name) => [name, read(name)])),
			lightness: Number(read("frame-lightness")),
			libraryLightness: Number(read("library-lightness")),
			saturation: Number(read("frame-saturation")) / 100,
			even: Number(read("even-lightness")),
			changed: Number(read("changed-lightness")),
		};
		this.fills = [];
	}

	name(frame) {
		const { wholeWidth, widthUnit } = this.scene;

		if (frame.parent) return profile.functions[frame.fn].name;
		return `${frame.width < wholeWidth ? "in the zoom" : "all"}: ${formatWeight(frame.width, widthUnit)}`;
	}

	// The shade, from -1 to 1, tells neighbours of one kind apart.
	kindFill(kind, shade = 0, isLibrary = false) {
		const { hue, saturation } = profile.kinds[kind];
		const { theme } = this;
		const lightness = isLibrary ? theme.libraryLightness + 2 * shade : theme.lightness + 3 * shade;
		const strength = theme.saturation * (isLibrary ? 0.6 : 1);

		return `hsl(${hue + 6 * shade} ${saturation * strength}% ${lightness}%)`;
	}

	// Where there is code of the user's, other code is paler.
	functionFill(fn) {
		const { kind, shade, isCode, isOwn } = profile.functions[fn];

		return (this.fills[fn] ??= this.kindFill(
			kind,
			shade / SHADES,
			profile.canFold && isCode && !isOwn,
		));
	}

	changeFill(change) {
		const strength = Math.min(1, Math.sqrt(Math.abs(change) / FULL_CHANGE));
		const { even, changed } = this.theme;
		const saturation = 85 * this.theme.saturation * Math.sqrt(strength);

		return `hsl(${change > 0 ? 2 : 218} ${saturation}% ${even + (changed - even) * strength}%)`;
	}

	// Callers of the zoomed frame are wider than they look, so they are drawn with no colour.
	#isFaded(frame) {
		const { matches, focus, change } = this.scene;

		return Boolean(matches) || frame.depth < focus.depth || (!frame.parent && !change);
	}

	fill(frame) {
		const { matches, change } = this.scene;

		if (matches?.functions[frame.fn]) return this.theme.match;
		if (this.#isFaded(frame)) return this.theme.faded;
		return change ? this.changeFill(change.real(frame)) : this.functionFill(frame.fn);
	}

	text(frame) {
		return this.#isFaded(frame) && !this.scene.matches?.functions[frame.fn]
			? this.theme.quiet
			: this.theme.text;
	}

	// Whether there is a match in or below these siblings, which are too narrow to draw.
	hasMatch(first, last) {
		const { matches, tree } = this.scene;

		return (
			Boolean(matches) &&
			tree
				.stacksOf(first, last)
				.some((stack) => matches.deepest[stack] >= first.depth && tree.widths[stack])
		);
	}

	// How much of a frame is in matches that are folded into it, as a fraction.
	hiddenMatch(frame) {
		const { matches, tree, folding } = this.scene;

		if (!matches || folding.isIdle) return 0;
		return (
			tree
				.stacksOf(frame)
				.reduce(
					(sum, stack) =>
						sum + (matches.carrier[stack] === frame.depth ? tree.widths[stack] : 0),
					0,
				) / frame.width
		);
	}
}
