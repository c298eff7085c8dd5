// tree.js - the tree of frames that some stacks make, and the way to the same frame in another tree.
/* exported Tree, nearestPath */

// A frame of the picture, and an amount. Its stacks are order[from] up to order[to] of its tree.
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

	get path() {
		const path = [];

		for (let frame = this; frame.parent; frame = frame.parent) path.push(frame.fn);
		return path.reverse();
	}
}

// A frame's children are found when they are first wanted. Most frames of a large profile are too
// narrow ever to be drawn, and the reversed tree would have one for every frame of every stack.
class Tree {
	// members are the stacks to take, and widths one of the arrays of weights.
	constructor(stacks, members, { weights, widths, reversed }) {
		this.stacks = stacks;
		this.weights = weights;
		this.widths = widths;
		this.reversed = reversed;
		this.order = members.slice();
		this.root = new Frame(null, -1);
		this.root.to = members.length;
		for (const stack of members) this.#add(this.root, stack);
	}

	#add(frame, stack) {
		frame.width += this.widths[stack];
		this.weights.addTo(frame, stack);
	}

	#functionAt(stack, depth) {
		return this.stacks.functionAt(stack, depth, this.reversed);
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

		const all = frame.width ? (this.#onlyChild(frame) ?? this.#divide(frame)) : [];
		let left = frame.left;

		frame.children = all.filter((child) => child.fn >= 0 && child.width > 0);
		for (const child of frame.children) {
			child.left = left;
			left += child.width;
		}
		return frame.children;
	}

	// The stacks from the first of one frame to the last of a sibling.
	stacksOf(first, last = first) {
		return this.order.subarray(first.from, last.to);
	}

	// The deepest frame along a path.
	find(path) {
		let frame = this.root;

		for (const fn of path) {
			const child = this.children(frame).find((each) => each.fn === fn);

			if (!child) break;
			frame = child;
		}
		return frame;
	}
}

// A path leads nowhere once frames were folded or unfolded, or in another event. The nearest is then
// in the stack that has the latest of its functions in the same order, and the widest of those.
function nearestPath(path, stacks, members, { widths, reversed }) {
	const weighty = members.filter((stack) => widths[stack]);
	const places = new Map();
	let best = { reached: 0, depth: 0, stack: -1 };

	if (!path.length || weighty.some((stack) => stacks.startsWith(stack, path, reversed))) return path;
	path.forEach((fn, i) => (places.get(fn) ?? places.set(fn, []).get(fn)).push(i));
	for (const stack of weighty) {
		const found = { reached: 0, depth: 0, stack };

		for (let depth = 1; depth <= stacks.depthOf(stack); depth++) {
			const next = places
				.get(stacks.functionAt(stack, depth, reversed))
				?.find((i) => i >= found.reached);

			if (next !== undefined) [found.reached, found.depth] = [next + 1, depth];
		}
		if ((found.reached - best.reached || widths[stack] - widths[best.stack]) > 0) best = found;
	}
	return stacks.pathOf(best.stack, best.depth, reversed);
}
