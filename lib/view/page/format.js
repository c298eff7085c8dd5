// format.js - weights, shares and names as people read them. amount.c does the same for tables.
/* exported formatWeight, formatShare, formatChange, shortName */
"use strict";

const SCALES = new Map([
	["ns", ["ns", "µs", "ms", "s"]],
	["uJ", ["µJ", "mJ", "J", "kJ", "MJ"]],
]);

function formatWeight(weight, unit) {
	const names = SCALES.get(unit);
	let step = 0;

	if (!names) return Math.round(weight).toLocaleString("en-US");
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

// What tells a name from its neighbours when there is no room for all of it: a C++ name without
// its return type, template arguments and parameters.
function shortName(name) {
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
