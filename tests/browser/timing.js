// timing.js FILE - prints the median milliseconds that a page takes to open, zoom, reverse and search.
"use strict";

const { launch, newPage, urlOf } = require("./browser.js");

const RUNS = 3;

// Runs in the page. The second frame starts once the first is on the screen.
async function painted() {
	while (!document.querySelector("[data-theme]")) await new Promise(requestAnimationFrame);
	await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
}

async function timeOnce(browser, file) {
	const page = await newPage(browser, { width: 1600, height: 900 });
	const time = async (action) => {
		const started = performance.now();

		await action();
		await page.evaluate(painted);
		return performance.now() - started;
	};
	const open = await time(() => page.goto(urlOf(file)));
	const { x, y } = await (await page.$("#canvas")).boundingBox();
	const zoom = await time(() => page.mouse.click(x + 5, y + 150));

	await page.keyboard.press("Escape");

	const reverse = await time(() => page.keyboard.press("r"));

	await page.keyboard.press("/");

	const search = await time(() => page.keyboard.press("7"));

	if (page.troubles.length) throw new Error(page.troubles.join("\n"));
	await page.close();
	return [open, zoom, reverse, search];
}

function median(values) {
	return values.sort((a, b) => a - b)[values.length >> 1];
}

async function main([file]) {
	const browser = await launch();
	const runs = [];

	try {
		while (runs.length < RUNS) runs.push(await timeOnce(browser, file));
	} finally {
		await browser.close();
	}
	console.log(...runs[0].map((_, i) => Math.round(median(runs.map((run) => run[i])))));
}

main(process.argv.slice(2));
