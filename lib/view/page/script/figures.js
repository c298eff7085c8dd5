// figures.js - a scene's amounts by function, by line, by caller and by callee.
//
// A stack counts once for each, however deep its recursion. Only callers and callees depend on which
// frames are folded away.
/* exported costliest, functionFigures, functionTable, sizeOf */
/* global Weights, lastOwnSite, profile */

// What amounts are sorted by: their weight, or in a diff how much they changed.
function sizeOf({ change }, amount) {
	return change ? Math.abs(change.raw(amount)) : amount.weight;
}

// For each function that is on a stack: { fn, own, self, total, shown }. The last is the part of the
// total in which it is not folded away.
function functionTable({ members, weights, folding }) {
	const { sites, starts, functionOf } = profile.stacks;
	const rows = [];

	for (const stack of members) {
		const own = lastOwnSite(stack);
		let row = null;

		for (let at = starts[stack]; at < starts[stack + 1]; at++) {
			const fn = functionOf[sites[at]];

			row = rows[fn] ??= {
				fn,
				own: Weights.nothing(),
				self: Weights.nothing(),
				total: Weights.nothing(),
				shown: 0,
				lastShown: -1,
				lastStack: -1,
			};
			if (row.lastShown !== stack && folding.keeps(at)) {
				row.shown += weights.weights[stack] + weights.earlier[stack];
				row.lastShown = stack;
			}
			if (row.lastStack !== stack) weights.addTo(row.total, stack);
			row.lastStack = stack;
		}
		if (row) weights.addTo(row.self, stack);
		if (own >= 0) weights.addTo(rows[functionOf[own]].own, stack);
	}
	return rows.filter(Boolean);
}

// The same for one function, with Maps of amounts by its sites, its callers and its callees. Where it
// recurs, the caller is that of its outermost frame, and the rest is of its innermost.
function functionFigures({ members, weights, folding }, fn) {
	const figures = {
		own: Weights.nothing(),
		self: Weights.nothing(),
		total: Weights.nothing(),
		sites: new Map(),
		callers: new Map(),
		callees: new Map(),
	};
	const { functionOf } = profile.stacks;
	const isIt = (site) => functionOf[site] === fn;

	for (const stack of members) {
		const all = profile.stacks.sitesOf(stack);
		const innermost = all.findLastIndex(isIt);

		if (innermost < 0) continue;

		const shown = folding.stacks.sitesOf(stack);
		const sites = shown.some(isIt) ? shown : all;
		const [caller, callee] = [
			sites[sites.findIndex(isIt) - 1],
			sites[sites.findLastIndex(isIt) + 1],
		];

		weights.addTo(figures.total, stack);
		weights.addUnder(figures.sites, all[innermost], stack);
		if (innermost === all.length - 1) weights.addTo(figures.self, stack);
		if (isIt(lastOwnSite(stack))) weights.addTo(figures.own, stack);
		if (caller !== undefined) weights.addUnder(figures.callers, functionOf[caller], stack);
		if (callee !== undefined) weights.addUnder(figures.callees, functionOf[callee], stack);
	}
	return figures;
}

// Amounts by the user's last line on each stack, or else by the function that was running. Each has
// its site, and the amounts of the frames that its stacks end in. Lines move, so a diff has functions.
function costliest({ members, weights, folding }, byOwnCode) {
	const { stacks, sites } = profile;
	const amounts = new Map();

	for (const stack of members) {
		const site = byOwnCode ? lastOwnSite(stack) : stacks.siteAt(stack, 1, true);

		if (site < 0) continue;

		const byLine = byOwnCode && !profile.isDiff;
		const key = byLine
			? `${sites.fn[site]} ${sites.file[site]} ${sites.line[site]}`
			: sites.fn[site];
		const amount = weights.addUnder(amounts, key, stack);

		amount.site ??= site;
		weights.addUnder((amount.ends ??= new Map()), folding.stacks.functionAt(stack, 1, true), stack);
	}
	return [...amounts.values()];
}
