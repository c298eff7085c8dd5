// importers.js VIEWER FILE - has another project's viewer import a file, and prints what it saw.
/* global tr */
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { launch, newPage, urlOf } = require("./browser.js");

// Runs in chrome://tracing, which is the Trace Event Format's first implementation.
function importTrace(text) {
	const model = new tr.Model();
	const options = Object.assign(new tr.importer.ImportOptions(), { shiftWorldToZero: false });

	new tr.importer.Import(model, options).importTraces([text]);

	const outline = (slice, indent) => [
		`${indent}${slice.title} ${slice.start.toFixed(3)} +${slice.duration.toFixed(3)}`,
		...slice.subSlices.flatMap((inner) => outline(inner, `${indent} `)),
	];

	return [
		...model.importWarnings.map((warning) => `warning: ${warning.message}`),
		...model.getAllThreads().flatMap((thread) => [
			`${thread.parent.name}: ${thread.name}`,
			...thread.sliceGroup.topLevelSlices.flatMap((slice) => outline(slice, " ")),
		]),
		...model.flowEvents.map((flow) => `arrow: ${flow.startSlice.title} to ${flow.endSlice.title}`),
		...model.getAllCounters().flatMap((counter) => counter.series.map(
			(series) => `${counter.name}: ${series.samples.map((sample) => sample.value)} ${series.name}`,
		)),
	];
}

const viewers = {
	async tracing(page, file) {
		await page.goto("chrome://tracing");
		return page.evaluate(importTrace, fs.readFileSync(file, "utf8"));
	},

	// The rows of the Sandwich view of each profile.
	async speedscope(page, file) {
		const home = path.dirname(require.resolve("speedscope/package.json"));
		const lines = [];

		await page.goto(urlOf(path.join(home, "dist/release/index.html")));
		await page.setInputFiles("input[type=file]", file);
		await page.click("text=Sandwich");
		for (const { name } of JSON.parse(fs.readFileSync(file)).profiles) {
			await page.waitForFunction((title) => document.title.startsWith(`${title} -`), name);
			lines.push(name, ...(await page.locator("tbody tr").allInnerTexts()));
			await page.keyboard.press("n");
		}
		return lines.map((line) => line.replace(/\s+/g, " ").trim());
	},
};

async function main([viewer, file]) {
	const browser = await launch();

	try {
		console.log((await viewers[viewer](await newPage(browser), file)).join("\n"));
	} finally {
		await browser.close();
	}
}

main(process.argv.slice(2));
