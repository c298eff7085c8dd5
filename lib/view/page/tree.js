// tree.js - the stacks of one event, and the tree of frames that they make.
/* exported Stacks, Tree */
"use strict";

const DIGIT_VALUES = new Uint8Array(128);

[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+-"].forEach(
	(digit, value) => (DIGIT_VALUES[digit.charCodeAt(0)] = value),
);

// The numbers that add_digits() in html.c wrote.
class Digits {
	constructor(text) {
		this.bytes = new TextEncoder().encode(text);
		this.at = 0;
	}

	next() {
		let digit = DIGIT_VALUES[this.bytes[this.at++]];
		let value = digit & 31;

		// Weights outgrow the 32 bits that shifts work on.
		for (let scale = 32; digit >= 32; scale *= 32) {
			digit = DIGIT_VALUES[this.bytes[this.at++]];
			value += (digit & 31) * scale;
		}
		return value;
	}
}

// The sites that have followed each caller so far, as add_site() in html.c numbered them. They share
// one array, since an array for each caller made a large page twice as slow to decode.
class Callees {
	constructor(view) {
		const counts = new Digits(view.calleeCounts);

		this.starts = new Uint32Array(view.callerCount + 1);
		for (let i = 0; i < view.callerCount; i++) this.starts[i + 1] = this.starts[i] + counts.next();
		this.ends = this.starts.slice();
		this.sites = new Uint32Array(this.starts.at(-1));
	}

	read(digits, caller) {
		const number = digits.next();

		if (number) return this.sites[this.starts[caller] + number - 1];
		return (this.sites[this.ends[caller]++] = digits.next());
	}
}

// Stack i is sites[starts[i]] up to sites[starts[i + 1]], root first.
class Stacks {
	constructor(view, profile) {
		this.length = view.stackCount;
		this.functionOf = Uint32Array.from(profile.sites, ([fn]) => fn);
		this.sites = new Uint32Array(view.frameCount);
		this.starts = new Uint32Array(this.length + 1);
		this.weights = new Float64Array(this.length);
		this.counts = new Float64Array(this.length);
		this.earlier = new Float64Array(this.length);

		const digits = new Digits(view.stacks);
		const callees = new Callees(view);

		for (let i = 0; i < this.length; i++) {
			this.#readSites(i, digits, callees);
			this.weights[i] = digits.next();
			this.counts[i] = digits.next();
			if (profile.diff) this.earlier[i] = digits.next();
		}
	}

	// The reverse of write_stacks() in html.c.
	#readSites(stack, digits, callees) {
		const { sites, starts } = this;
		const shared = digits.next();
		let at = starts[stack] + shared;
		const end = (starts[stack + 1] = at + digits.next());

		if (shared) sites.copyWithin(starts[stack], starts[stack - 1], starts[stack - 1] + shared);
		for (; at < end; at++) sites[at] = callees.read(digits, at > starts[stack] ? sites[at - 1] + 1 : 0);
	}

	// Leaves out the frames of the marked functions, so that their callers have their weight.
	drop(marked) {
		const { sites, starts } = this;

		for (let i = 1, from = 0, to = 0; i <= this.length; starts[i++] = to) {
			for (; from < starts[i]; from++) {
				if (!marked[this.functionOf[sites[from]]]) sites[to++] = sites[from];
			}
		}
	}

	// The weight of the stacks that have a marked function. Each counts once, however many it has.
	weightWith(marked, weights) {
		let sum = 0;

		for (let i = 0; i < this.length; i++) {
			let at = this.starts[i];

			while (at < this.starts[i + 1] && !marked[this.functionOf[this.sites[at]]]) at++;
			if (at < this.starts[i + 1]) sum += weights[i];
		}
		return sum;
	}
}

// A frame of the picture. Its stacks are order[from] up to order[to] of its tree.
class Frame {
	constructor(parent, fn) {
		this.parent = parent;
		this.fn = fn;
		this.depth = parent ? parent.depth + 1 : 0;
		this.from = this.to = 0;
		this.left = this.width = 0;
		this.weight = this.count = this.earlier = 0;
		this.children = null;
	}
}

// A frame's children are found when they are first wanted. Most frames of a large profile are too
// narrow ever to be drawn, and the reversed tree would have one for every frame of every stack.
class Tree {
	constructor(stacks, { reversed, widths }) {
		this.stacks = stacks;
		this.reversed = reversed;
		this.widths = widths;
		this.order = new Uint32Array(stacks.length).map((_, i) => i);
		this.root = new Frame(null, -1);
		this.root.to = stacks.length;
		for (const stack of this.order) this.#add(this.root, stack);
	}

	#add(frame, stack) {
		frame.width += this.widths[stack];
		frame.weight += this.stacks.weights[stack];
		frame.count += this.stacks.counts[stack];
		frame.earlier += this.stacks.earlier[stack];
	}

	// The site that a stack has at a depth of this tree, or -1 past its end.
	#siteAt(stack, depth) {
		const { sites, starts } = this.stacks;

		if (depth > starts[stack + 1] - starts[stack]) return -1;
		return sites[this.reversed ? starts[stack + 1] - depth : starts[stack] + depth - 1];
	}

	#functionAt(stack, depth) {
		const site = this.#siteAt(stack, depth);

		return site < 0 ? -1 : this.stacks.functionOf[site];
	}

	// Most frames have one callee, or none, and then their stacks need no sorting.
	#onlyChild(frame) {
		const fn = this.#functionAt(this.order[frame.from], frame.depth + 1);

		for (let i = frame.from + 1; i < frame.to; i++) {
			if (this.#functionAt(this.order[i], frame.depth + 1) !== fn) return null;
		}

		const { from, to, width, weight, count, earlier } = frame;

		return [Object.assign(new Frame(frame, fn), { from, to, width, weight, count, earlier })];
	}

	// Sorts a frame's stacks by their next function, which is -1 for those that end here.
	#divide(frame) {
		const byFunction = new Map();
		const members = this.order.slice(frame.from, frame.to);
		const owners = new Array(members.length);
		let child = null;

		for (let i = 0; i < members.length; i++) {
			const fn = this.#functionAt(members[i], frame.depth + 1);

			if (child?.fn !== fn) child = byFunction.get(fn);
			if (!child) byFunction.set(fn, (child = new Frame(frame, fn)));
			this.#add(child, members[i]);
			child.to++;
			owners[i] = child;
		}

		const all = [...byFunction.values()].sort((a, b) => b.width - a.width);
		let from = frame.from;

		for (const each of all) {
			each.from = from;
			from += each.to;
			each.to = each.from;
		}
		owners.forEach((owner, i) => (this.order[owner.to++] = members[i]));
		return all;
	}

	// Widest first, so that the ones too narrow to draw lie together at the end.
	children(frame) {
		if (frame.children) return frame.children;

		const all = this.#onlyChild(frame) ?? this.#divide(frame);
		let left = frame.left;

		frame.children = all.filter((child) => child.fn >= 0 && child.width > 0);
		for (const child of frame.children) {
			child.left = left;
			left += child.width;
		}
		return frame.children;
	}

	// The part of a frame's width that is in none of its children.
	selfWidth(frame) {
		return this.children(frame).reduce((rest, child) => rest - child.width, frame.width);
	}

	// [site, width] for each place in the source that a frame stands for.
	sitesOf(frame) {
		const widths = new Map();

		for (const stack of this.order.subarray(frame.from, frame.to)) {
			const site = this.#siteAt(stack, frame.depth);

			widths.set(site, (widths.get(site) ?? 0) + this.widths[stack]);
		}
		return [...widths].filter(([, width]) => width > 0);
	}
}
