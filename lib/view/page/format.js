// format.js - weights, shares and names as people read them. amount.c does the same for tables.
/* exported formatWeight, formatShare, formatChange, shorterNames */
"use strict";

const SCALES = new Map([
	["ns", ["ns", "µs", "ms", "s"]],
	["uJ", ["µJ", "mJ", "J", "kJ", "MJ"]],
]);

function formatWeight(weight, unit) {
	const names = SCALES.get(unit);
	let step = 0;

	if (!names) return String(Math.round(weight)).replace(/\B(?=(\d{3})+$)/g, ",");
	for (; weight >= 999.5 && step < names.length - 1; step++) weight /= 1000;

	const decimals = step === 0 || weight >= 99.95 ? 0 : weight >= 9.995 ? 1 : 2;

	return `${weight.toFixed(decimals)} ${names[step]}`;
}

function formatShare(part, whole) {
	const percent = whole ? (100 * part) / whole : 0;

	return `${percent.toFixed(percent > 0 && percent < 1 ? 2 : 1)}%`;
}

function formatChange(fraction) {
	return `${fraction < 0 ? "−" : "+"}${Math.abs(100 * fraction).toFixed(2)} points`;
}

// A C++ name without its return type, template arguments and parameters.
function bareName(name) {
	let depth = 0;
	let short = "";

	if (!name.includes("::") && !name.startsWith("void ")) return name;
	for (const letter of name.replaceAll("(anonymous namespace)::", "").replace(/^void /, "")) {
		if (letter === "<" || letter === "(") depth++;
		else if (letter === ">" || letter === ")") depth--;
		else if (depth === 0) short += letter;
	}
	return depth === 0 && /^[^:]/.test(short) ? short : name;
}

// What to show of a name that does not fit, longest first. Its end tells it from its neighbours,
// so namespaces and a script's file go first. A class stays with a method as plain as "call".
function shorterNames(name) {
	const bare = bareName(name);
	const starts = [...bare.matchAll(/::|\.(py|rb):/g)].map((found) => found.index + found[0].length);

	if (/::(call|redispatch|apply|impl|operator.*)$/.test(bare)) starts.pop();
	return [bare, ...starts.slice(-3).map((start) => bare.slice(start))];
}
