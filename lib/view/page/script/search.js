// search.js - the functions that a search finds, and where they are in a tree, drawn or not.
/* exported Matches, findFunctions */
/* global profile */

function functionsWhere(test) {
	const { functions, sites, texts } = profile;
	const found = Uint8Array.from(functions, ({ name }) => test(name));
	const symbols = new Map();

	sites.symbol.forEach((symbol, site) => {
		if (!symbol) return;
		if (!symbols.has(symbol)) symbols.set(symbol, test(texts[symbol]));
		found[sites.fn[site]] ||= symbols.get(symbol);
	});
	return found.includes(1) ? found : null;
}

// "etl.py:12", or "score (etl.py:12)" as the summary has it.
function functionsAtLine(text) {
	const { functions, sites, texts } = profile;
	const [, file, line] = /^(?:.* \()?(.+):(\d+)\)?$/s.exec(text) ?? [];
	const found = new Uint8Array(functions.length);

	sites.line.forEach((each, site) => {
		if (each === Number(line) && `/${texts[sites.file[site]]}`.endsWith(`/${file}`))
			found[sites.fn[site]] = 1;
	});
	return found.includes(1) ? found : null;
}

function regexOf(source) {
	try {
		return new RegExp(source, /[A-Z]/.test(source) ? "" : "i");
	} catch {
		return null;
	}
}

// Names are full of what regular expressions take for operators. So the text is first a whole name,
// then part of one, and a pattern only if neither finds anything. Even then "[unknown]" is not a set of
// letters, nor "operator|" a pattern that fits everything. Between slashes it is always a pattern.
function findFunctions(text) {
	const slashed = /^\/(.+)\/$/s.exec(text);
	const fitted = (name) => (/[A-Z]/.test(text) ? name : name.toLowerCase());
	const whole = functionsWhere((name) => name === text || `${name}_[g]` === text);
	const partly = slashed ? null : functionsWhere((name) => fitted(name).includes(text));

	if (whole)
		return {
			functions: whole,
			how: partly?.some((is, fn) => is && !whole[fn]) && "as a whole name",
		};
	if (partly) return { functions: partly };
	if (functionsAtLine(text)) return { functions: functionsAtLine(text), how: "with that line" };

	const regex = regexOf(slashed?.[1] ?? text);

	if (!regex) return { problem: slashed && "not a valid pattern" };
	if (!slashed && (/^\[[^\]]*\]$/.test(text) || regex.test(""))) return {};
	return { functions: functionsWhere((name) => regex.test(name)), how: "as a pattern" };
}

// Where the functions are among all the stacks of a view, whatever is folded away or zoomed to.
class Matches {
	constructor(functions, { weights, folding, widths, reversed }) {
		const { length } = profile.stacks;

		Object.assign(this, { functions, folding, widths, reversed });
		this.has = new Uint8Array(length);
		// In the tree: how deep the last match is, and the frame that has taken in a hidden one.
		this.deepest = new Int32Array(length).fill(-1);
		this.carrier = new Int32Array(length).fill(-1);
		this.counted = new Uint8Array(profile.functions.length);
		this.isAllHidden = true;
		for (let stack = 0; stack < length; stack++) this.#examine(stack, widths[stack] > 0);
		this.stacks = weights.members.filter((stack) => this.has[stack] && widths[stack]);
		this.width = this.stacks.reduce((sum, stack) => sum + widths[stack], 0);
		this.functionCount = this.counted.reduce((sum, one) => sum + one, 0);
	}

	#examine(stack, hasWidth) {
		const { sites, starts, functionOf } = profile.stacks;
		const shown = this.folding.stacks.depthOf(stack);

		for (let at = starts[stack], depth = 0; at < starts[stack + 1]; at++) {
			const isKept = this.folding.keeps(at);

			depth += isKept;
			if (!this.functions[functionOf[sites[at]]]) continue;

			const inTree = this.reversed && depth ? shown - depth + 1 : depth;

			this.has[stack] = 1;
			this.counted[functionOf[sites[at]]] ||= hasWidth;
			this.deepest[stack] = Math.max(this.deepest[stack], inTree);
			if (!isKept) this.carrier[stack] = inTree;
			else if (hasWidth) this.isAllHidden = false;
		}
	}

	// The place in profile.stacks.sites of a stack's first match, going from the tree's root.
	#firstIn(stack) {
		const { sites, starts, functionOf } = profile.stacks;
		const step = this.reversed ? -1 : 1;
		let at = this.reversed ? starts[stack + 1] - 1 : starts[stack];

		while (!this.functions[functionOf[sites[at]]]) at += step;
		return at;
	}

	// The path to a match, among the frames that a folding keeps.
	pathTo({ stack, at }, folding) {
		const { sites, starts, functionOf } = profile.stacks;
		const step = this.reversed ? -1 : 1;
		const root = this.reversed ? starts[stack + 1] - 1 : starts[stack];
		const path = [];

		for (let each = root; each !== at + step; each += step) {
			if (each === at || folding.keeps(each)) path.push(functionOf[sites[each]]);
		}
		return path;
	}

	// One { stack, at, width } for each frame that matches under no other that does, widest first.
	places() {
		const byPath = new Map();

		for (const stack of this.stacks) {
			const place = { stack, at: this.#firstIn(stack), width: 0 };
			const key = this.pathTo(place, this.folding).join();

			if (!byPath.has(key)) byPath.set(key, place);
			byPath.get(key).width += this.widths[stack];
		}
		return [...byPath.values()].sort((a, b) => b.width - a.width);
	}
}
