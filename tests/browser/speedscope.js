// speedscope.js FILE COUNT - opens a file of COUNT profiles in speedscope, and prints a line of each.
"use strict";

const path = require("node:path");
const { launch, newPage, urlOf } = require("./browser.js");

async function printProfiles(page, file, count) {
	const home = path.dirname(require.resolve("speedscope/package.json"));

	await page.goto(urlOf(path.join(home, "dist/release/index.html")));
	await (await page.waitForSelector("input[type=file]")).uploadFile(file);
	await (await page.waitForSelector("::-p-text(Sandwich)")).click();
	for (let i = 1; i <= count; i++) {
		await page.waitForFunction(
			(position) => [position, "%)"].every((text) => document.body.innerText.includes(text)),
			{},
			`(${i}/${count})`,
		);
		console.log(await page.$eval("body", (body) => body.innerText.replace(/\s+/g, " ")));
		await page.keyboard.press("n");
	}
}

async function main([file, count]) {
	const browser = await launch();

	try {
		await printProfiles(await newPage(browser), file, Number(count));
	} finally {
		await browser.close();
	}
}

main(process.argv.slice(2));
