// stacks.js - the distinct stacks of all events, and the numbers that data.c packs into strings.
/* exported Digits, Stacks, readStacks */

const DIGIT_VALUES = new Uint8Array(128);

[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+-"].forEach(
	(digit, value) => (DIGIT_VALUES[digit.charCodeAt(0)] = value),
);

// The reverse of write_digits().
class Digits {
	constructor(text) {
		this.bytes = new TextEncoder().encode(text);
		this.at = 0;
	}

	get done() {
		return this.at >= this.bytes.length;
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

// The sites that have followed each caller so far, as write_callee() numbered them. They share one
// array, since an array for each caller made a large page twice as slow to decode.
class Callees {
	constructor({ calleeCounts, callerCount }) {
		const counts = new Digits(calleeCounts);

		this.starts = new Uint32Array(callerCount + 1);
		for (let i = 0; i < callerCount; i++) this.starts[i + 1] = this.starts[i] + counts.next();
		this.ends = this.starts.slice();
		this.sites = new Uint32Array(this.starts.at(-1));
	}

	read(digits, caller) {
		const number = digits.next();

		if (number) return this.sites[this.starts[caller] + number - 1];
		return (this.sites[this.ends[caller]++] = digits.next());
	}
}

// Stack i is sites[starts[i]] up to sites[starts[i + 1]], root first. Depths count from 1.
class Stacks {
	constructor(sites, starts, functionOf) {
		this.sites = sites;
		this.starts = starts;
		this.functionOf = functionOf;
		this.length = starts.length - 1;
	}

	depthOf(stack) {
		return this.starts[stack + 1] - this.starts[stack];
	}

	sitesOf(stack) {
		return this.sites.subarray(this.starts[stack], this.starts[stack + 1]);
	}

	// These two count from the leaf if reversed, and give -1 past the stack's end.
	siteAt(stack, depth, reversed) {
		if (depth > this.depthOf(stack) || depth < 1) return -1;
		return this.sites[reversed ? this.starts[stack + 1] - depth : this.starts[stack] + depth - 1];
	}

	functionAt(stack, depth, reversed) {
		const site = this.siteAt(stack, depth, reversed);

		return site < 0 ? -1 : this.functionOf[site];
	}

	// A path is the functions from a tree's root down to one of its frames.
	pathOf(stack, depth, reversed) {
		return Array.from({ length: depth }, (_, i) => this.functionAt(stack, i + 1, reversed));
	}

	startsWith(stack, path, reversed) {
		return path.every((fn, i) => fn === this.functionAt(stack, i + 1, reversed));
	}
}

// The reverse of write_stacks(). For each stack, `called` is the place in `sites` of what the user's
// code called last, or that of the stack's end.
function readStacks(data, functionOf) {
	const sites = new Uint32Array(data.frameCount);
	const starts = new Uint32Array(data.stackCount + 1);
	const called = new Uint32Array(data.stackCount);
	const digits = new Digits(data.stacks);
	const callees = new Callees(data);

	for (let stack = 0; stack < data.stackCount; stack++) {
		const start = starts[stack];
		const shared = digits.next();
		const end = (starts[stack + 1] = start + shared + digits.next());

		if (shared) sites.copyWithin(start, starts[stack - 1], starts[stack - 1] + shared);
		for (let at = start + shared; at < end; at++) {
			sites[at] = callees.read(digits, at > start ? sites[at - 1] + 1 : 0);
		}
		called[stack] = end - digits.next();
	}
	return Object.assign(new Stacks(sites, starts, functionOf), { called });
}
