// painter.js - the name and colour of each frame: by its kind, by a search, or by how it changed.
/* exported Painter */
/* global formatWeight */
"use strict";

// As in svg.c: a change of this much of the profile, or more, has the full colour.
const FULL_CHANGE = 0.1;
const SHADES = 4; // FUNCTION_SHADES

class Painter {
	constructor(profile) {
		this.profile = profile;
		this.view = null;
		this.unit = null; // of the widths
		this.matches = null; // for each function, whether the search finds it
		this.readTheme();
	}

	readTheme() {
		const style = getComputedStyle(document.documentElement);
		const read = (name) => style.getPropertyValue(name).trim();

		this.outline = read("--text");
		this.theme = {
			text: read("--frame-text"),
			quiet: read("--quiet"),
			faded: read("--faded"),
			match: read("--match"),
			lightness: Number(read("--frame-lightness")),
			saturation: Number(read("--frame-saturation")) / 100,
			even: Number(read("--even-lightness")),
			changed: Number(read("--changed-lightness")),
		};
		this.fills = [];
	}

	name(frame) {
		if (frame.parent) return this.profile.functions[frame.fn].name;
		return `all: ${formatWeight(frame.width, this.unit)}`;
	}

	// How much of the profile a frame has gained, as a fraction.
	change(frame) {
		return frame.weight * this.view.scale - frame.earlier * this.view.earlierScale;
	}

	// The shade, from -1 to 1, tells neighbours of one kind apart.
	kindFill(kind, shade = 0) {
		const { hue, saturation } = this.profile.kinds[kind];
		const lightness = this.theme.lightness + 4 * shade;

		return `hsl(${hue + 6 * shade} ${saturation * this.theme.saturation}% ${lightness}%)`;
	}

	changeFill(change) {
		const strength = Math.min(1, Math.sqrt(Math.abs(change) / FULL_CHANGE));
		const { even, changed } = this.theme;
		const saturation = 85 * this.theme.saturation * Math.sqrt(strength);

		return `hsl(${change > 0 ? 2 : 218} ${saturation}% ${even + (changed - even) * strength}%)`;
	}

	fill(frame) {
		if (this.matches) return this.matches[frame.fn] ? this.theme.match : this.theme.faded;
		if (this.profile.diff) return this.changeFill(this.change(frame));
		if (!frame.parent) return this.theme.faded;

		const { kind, shade } = this.profile.functions[frame.fn];

		return ((this.fills[kind] ??= [])[shade + SHADES] ??= this.kindFill(kind, shade / SHADES));
	}

	crowdFill(frames) {
		const found = this.matches && frames.some((frame) => this.matches[frame.fn]);

		return found ? this.theme.match : this.theme.faded;
	}

	text(frame) {
		return this.matches && !this.matches[frame.fn] ? this.theme.quiet : this.theme.text;
	}
}
