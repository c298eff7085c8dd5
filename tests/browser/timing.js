// timing.js FILE - prints the median milliseconds that a page takes to open, zoom, reverse and search.
/* global chart */
"use strict";

const { launch, newPage, urlOf } = require("./browser.js");

const RUNS = 3;

// Runs in the page. The second frame starts once the first is on the screen.
function painted() {
	return new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
}

// Runs in the page: the longest wait for a frame, zooming down the widest stack and back.
async function slowestZoomFrame() {
	let slowest = 0;

	for (const depth of [4, 8, 12, 0]) {
		let frame = chart.tree.root;
		let last = performance.now();

		while (frame.depth < depth) frame = chart.tree.children(frame)[0];
		chart.zoom(frame);
		do {
			await new Promise(requestAnimationFrame);
			slowest = Math.max(slowest, performance.now() - last);
			last = performance.now();
		} while (chart.span !== frame);
	}
	return slowest;
}

async function timeOnce(browser, file) {
	const page = await newPage(browser, { viewport: { width: 1600, height: 900 } });
	const time = async (action) => {
		const started = performance.now();

		await action();
		await page.evaluate(painted);
		return performance.now() - started;
	};
	const times = [
		await time(() => page.goto(urlOf(file))),
		await page.evaluate(slowestZoomFrame),
		await time(() => page.keyboard.press("r")),
		await time(() => page.fill("#search", "7$")),
	];

	if (page.troubles.length) throw new Error(page.troubles.join("\n"));
	await page.close();
	return times;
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
