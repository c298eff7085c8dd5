// fold.js - leaves frames out of the stacks: those of libraries, and those of hidden kinds.
//
// Folding keeps the user's frames and whatever is not code: threads, markers, ranges, GPU work. Of
// the library frames below the user's last, one stays, so that the graph still says what was called.
// A stack with none of the user's code keeps its first and last library frames. The weight of what
// is left out goes to the nearest frame above it.
//
// "[truncated]" would split the user's tree in two, so it is folded too where it hides none of it:
// below one of the user's frames, or above one that other stacks have as their outermost.
/* exported Folding, lastOwnSite */
/* global OWNER, Stacks, profile */

// The site that a stack is charged to, as by `top --by own`, or -1.
function lastOwnSite(stack) {
	const {
		stacks: { sites, starts },
		sites: { owner },
	} = profile;

	for (let at = starts[stack + 1] - 1; at >= starts[stack]; at--) {
		if (owner[sites[at]] === OWNER.user) return sites[at];
	}
	return -1;
}

// For each stack, the place of its first frame of the user's code, or of its end.
function firstOwnPlaces() {
	const { sites, starts, length } = profile.stacks;

	return new Uint32Array(length).map((_, stack) => {
		let at = starts[stack];

		while (at < starts[stack + 1] && profile.sites.owner[sites[at]] !== OWNER.user) at++;
		return at;
	});
}

// A test of whether the "[truncated]" at a place in a stack can be folded.
function truncationTest(truncated) {
	const { sites, starts, functionOf } = profile.stacks;
	const firstOwn = firstOwnPlaces();
	const outermost = new Set();
	const hasOwn = (stack) => firstOwn[stack] < starts[stack + 1];

	firstOwn.forEach((own, stack) => {
		const isWhole = sites
			.subarray(starts[stack], own)
			.every((site) => functionOf[site] !== truncated);

		if (hasOwn(stack) && isWhole) outermost.add(functionOf[sites[own]]);
	});
	return (stack, at) =>
		hasOwn(stack) && (at > firstOwn[stack] || outermost.has(functionOf[sites[firstOwn[stack]]]));
}

class Folding {
	constructor(foldsLibraries, hiddenKinds) {
		const { sites, functions } = profile;
		const kindOf = (site) => functions[sites.fn[site]].kind;
		const bySite = (test) => Uint8Array.from({ length: sites.length }, (_, site) => test(site));

		this.isIdle = !foldsLibraries && !hiddenKinds.length;
		if (this.isIdle) {
			this.stacks = profile.stacks;
			return;
		}
		this.isHidden = bySite((site) => hiddenKinds.includes(kindOf(site)));
		this.isFolded = bySite(
			(site) =>
				foldsLibraries && sites.owner[site] !== OWNER.user && functions[sites.fn[site]].isCode,
		);
		this.foldsLibraries = foldsLibraries;
		this.isKept = new Uint8Array(profile.stacks.sites.length);
		this.stacks = this.#foldAll();
	}

	// Whether the frame at this place in profile.stacks.sites stays.
	keeps(at) {
		return this.isIdle || Boolean(this.isKept[at]);
	}

	// Whether the function that was running is among those left out of a stack.
	hidesLeaf(stack) {
		return profile.stacks.depthOf(stack) > 0 && !this.keeps(profile.stacks.starts[stack + 1] - 1);
	}

	// The places of the two folded frames that stay. Either may be -1.
	#exceptions(stack) {
		const {
			stacks: { sites, starts, called },
			sites: { owner },
		} = profile;
		let first = -1;
		let last = -1;
		let best = OWNER.system;

		for (let at = starts[stack + 1] - 1; at >= starts[stack]; at--) {
			const level = owner[sites[at]];

			if (level === OWNER.user) return [called[stack], -1];
			if (!this.isFolded[sites[at]] || level < best) continue;
			if (level > best || last < 0) last = at;
			best = level;
			first = at;
		}
		return [first, last];
	}

	#foldAll() {
		const { sites, starts, length, functionOf } = profile.stacks;
		const { isHidden, isFolded, isKept } = this;
		const kept = new Uint32Array(sites.length);
		const keptStarts = new Uint32Array(length + 1);
		const truncated = this.foldsLibraries
			? profile.functions.findIndex(({ name }) => name === "[truncated]")
			: -1;
		const hidesNothing = truncated >= 0 && truncationTest(truncated);

		for (let stack = 0, to = 0; stack < length; keptStarts[++stack] = to) {
			const [one, other] = this.foldsLibraries ? this.#exceptions(stack) : [];

			for (let at = starts[stack]; at < starts[stack + 1]; at++) {
				if (isHidden[sites[at]] || (isFolded[sites[at]] && at !== one && at !== other))
					continue;
				if (functionOf[sites[at]] === truncated && hidesNothing(stack, at)) continue;
				isKept[at] = 1;
				kept[to++] = sites[at];
			}
		}
		return new Stacks(kept, keptStarts, functionOf);
	}
}
