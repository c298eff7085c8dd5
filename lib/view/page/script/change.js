// change.js - how an amount changed between the two runs of a diff, and whether that means anything.
//
// Weights of one unit are compared as they are, so that code which takes as long as before has not
// changed, whatever happened to the rest. Runs of different lengths can be compared by shares instead.
/* exported Change, FULL_CHANGE, relativeChange */
/* global formatShare, formatWeight, signed */

// svg.c has these too.
const FULL_CHANGE = 0.1; // of the whole: this much or more has the full colour
const LEAST_CHANGE = 0.02; // of the amount itself: less is no change
const NOISE_SIGMAS = 2; // nor is what sampling could do by chance

function relativeChange({ weight, earlier }) {
	return earlier ? signed(weight - earlier, (size) => formatShare(size, earlier)) : "new";
}

class Change {
	constructor({ view, whole }, wantsShares) {
		this.view = view;
		this.hasChoice = view.unit === view.earlier.unit;
		this.byShares = wantsShares || !this.hasChoice;
		this.beforeWhole = Math.max(1, whole.earlier, this.byShares ? 0 : whole.weight);
		this.afterWhole = this.byShares ? Math.max(1, whole.weight) : this.beforeWhole;
	}

	// How much of the whole was gained.
	raw({ weight, earlier }) {
		return weight / this.afterWhole - earlier / this.beforeWhole;
	}

	// The same, but 0 if it is slight or could be chance.
	real(amount) {
		const before = amount.earlier / this.beforeWhole;
		const after = amount.weight / this.afterWhole;
		const variance =
			(before * this.view.earlier.grain) / this.beforeWhole +
			(after * this.view.grain) / this.afterWhole;
		const least = Math.max(
			NOISE_SIGMAS * Math.sqrt(variance),
			LEAST_CHANGE * Math.max(before, after),
		);

		return Math.abs(after - before) > least ? after - before : 0;
	}

	brief(amount) {
		if (this.byShares)
			return signed(this.raw(amount), (size) => `${(100 * size).toFixed(2)} points`);
		return signed(amount.weight - amount.earlier, (size) => formatWeight(size, this.view.unit));
	}

	// "+820 ms (+79.6%)", and a word if that is not to be believed.
	describe(amount) {
		const text = this.byShares
			? this.brief(amount)
			: `${this.brief(amount)} (${relativeChange(amount)})`;

		if (!this.raw(amount)) return "none";
		return this.real(amount) ? text : `${text}, within noise`;
	}
}
