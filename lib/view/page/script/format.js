// format.js - weights, shares and names as people read them. amount.c does the same for tables.
/* exported baseName, formatMoment, formatShare, formatWeight, plural, shorterNames, signed */

const SCALES = new Map([
	["ns", ["ns", "µs", "ms", "s"]],
	["uJ", ["µJ", "mJ", "J", "kJ", "MJ"]],
	["bytes", ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]],
]);

const FRACTIONS = new Map([
	["millionths", 1e6],
	["billionths", 1e9],
]);

function formatWeight(weight, unit) {
	const names = SCALES.get(unit);
	let step = 0;

	if (FRACTIONS.has(unit)) {
		const value = weight / FRACTIONS.get(unit);

		return value >= 1 ? value.toFixed(2) : `${Number(value.toPrecision(3))}`;
	}
	if (!names) return String(Math.round(weight)).replace(/\B(?=(\d{3})+$)/g, ",");
	for (; weight >= 999.5 && step < names.length - 1; step++) weight /= unit === "bytes" ? 1024 : 1000;

	const decimals = step === 0 || weight >= 99.95 ? 0 : weight >= 9.995 ? 1 : 2;

	return `${weight.toFixed(decimals)} ${names[step]}`;
}

function formatShare(part, whole) {
	const percent = whole ? (100 * part) / whole : 0;

	if (percent > 0 && percent < 0.005) return "<0.01%";
	return `${percent.toFixed(percent > 0 && percent < 1 ? 2 : 1)}%`;
}

// A time since the start, with the decimals that tell it from one that is stepNs later.
function formatMoment(ns, stepNs) {
	const decimals = Math.max(0, Math.min(6, Math.ceil(9 - Math.log10(stepNs) - 1e-9)));

	return `${(ns / 1e9).toFixed(decimals)} s`;
}

function signed(value, format) {
	return `${value < 0 ? "−" : "+"}${format(Math.abs(value))}`;
}

function plural(count, noun) {
	return `${formatWeight(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function baseName(path) {
	return path.slice(path.lastIndexOf("/") + 1);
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
