// weights.js - what each stack weighs in one view, for the chosen threads and time.
/* exported Weights */
/* global forEachRow, profile, threadFilter */

class Weights {
	// Of the state it takes the filters, and the time: [first slice, slice after the last], or null.
	constructor(view, state) {
		const { length } = profile.stacks;
		const time = view.ignoresTime ? null : state.time;

		this.view = view;
		this.passes = threadFilter(state);
		this.hidesParked = !state.parked && !state.thread;
		this.weights = new Float64Array(length);
		this.counts = new Float64Array(length);
		this.earlier = new Float64Array(length);
		this.bySlice = new Float64Array(profile.sliceCount); // whatever the time
		this.untimed = 0; // left out because a time is chosen
		this.parked = 0; // left out or not
		for (const event of view.parts) forEachRow(event, (row) => this.#addRow(row, time));
		for (const event of view.earlierParts) {
			forEachRow(event, ({ stack, cells }) => (this.earlier[stack] += cells[2]));
		}
		this.members = new Uint32Array(length)
			.map((_, stack) => stack)
			.filter((stack) => this.weights[stack] || this.earlier[stack]);
		this.whole = this.sum(this.members);
	}

	#addRow({ stack, thread, isParked, cells, length }, time) {
		for (let at = 0; this.passes[thread] && at < length; at += 3) {
			const slice = cells[at];
			const weight = cells[at + 2];
			const isInTime = !time || (slice >= time[0] && slice < time[1]);

			if (isParked && isInTime) this.parked += weight;
			if (isParked && this.hidesParked) continue;
			if (slice >= 0) this.bySlice[slice] += weight;
			else if (time) this.untimed += weight;
			if (!isInTime) continue;
			this.counts[stack] += cells[at + 1];
			this.weights[stack] += weight;
		}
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
			forEachRow(event, ({ stack, thread, isParked, cells, length }) => {
				if (!marked[stack] || !this.passes[thread] || (isParked && this.hidesParked)) return;
				for (let at = 0; at < length; at += 3) {
					if (cells[at] >= 0) bySlice[cells[at]] += cells[at + 2];
				}
			});
		}
		return bySlice;
	}
}
