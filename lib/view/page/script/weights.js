// weights.js - what each stack weighs in one view, for the chosen threads and time.
/* exported Weights */
/* global forEachRow, profile */

class Weights {
	// passes is a threadFilter(). time is [first slice, slice after the last], or null for all.
	constructor(view, passes, time) {
		const { length } = profile.stacks;

		this.view = view;
		this.weights = new Float64Array(length);
		this.counts = new Float64Array(length);
		this.earlier = new Float64Array(length);
		this.bySlice = new Float64Array(profile.sliceCount); // whatever the time
		this.untimed = 0; // left out because a time is chosen
		this.passes = passes;
		for (const event of view.parts) this.#addPresent(event, time);
		for (const event of view.earlierParts) {
			forEachRow(event, (stack, _, cells) => (this.earlier[stack] += cells[2]));
		}
		this.members = new Uint32Array(length).map((_, stack) => stack)
			.filter((stack) => this.weights[stack] || this.earlier[stack]);
		this.whole = this.sum(this.members);
	}

	#addPresent(event, time) {
		const [from, to] = time ?? [-1, Infinity];
		const { weights, counts, bySlice, passes } = this;

		forEachRow(event, (stack, thread, cells, length) => {
			for (let at = 0; passes[thread] && at < length; at += 3) {
				const slice = cells[at];

				if (slice >= 0) bySlice[slice] += cells[at + 2];
				else if (time) this.untimed += cells[at + 2];
				if (slice < from || slice >= to) continue;
				counts[stack] += cells[at + 1];
				weights[stack] += cells[at + 2];
			}
		});
	}

	// An amount is { weight, count, earlier }.
	static nothing() {
		return { weight: 0, count: 0, earlier: 0 };
	}

	addTo(amount, stack) {
		amount.weight += this.weights[stack];
		amount.count += this.counts[stack];
		amount.earlier += this.earlier[stack];
		return amount;
	}

	// The same for the amount that a Map has under a key.
	addUnder(amounts, key, stack) {
		if (!amounts.has(key)) amounts.set(key, Weights.nothing());
		return this.addTo(amounts.get(key), stack);
	}

	sum(stacks) {
		return stacks.reduce((amount, stack) => this.addTo(amount, stack), Weights.nothing());
	}

	// The weight in each slice of the stacks that are marked.
	slicesOf(marked) {
		const bySlice = new Float64Array(profile.sliceCount);

		for (const event of this.view.parts) {
			forEachRow(event, (stack, thread, cells, length) => {
				for (let at = 0; marked[stack] && this.passes[thread] && at < length; at += 3) {
					if (cells[at] >= 0) bySlice[cells[at]] += cells[at + 2];
				}
			});
		}
		return bySlice;
	}
}
