// speedscope.js FILE COUNT - opens a file of COUNT profiles in speedscope, and prints a line of each.
"use strict";

const path = require("node:path");
const { launch, newPage, urlOf } = require("./browser.js");

async function printProfiles(page, file, count) {
	const home = path.dirname(require.resolve("speedscope/package.json"));

	await page.goto(urlOf(path.join(home, "dist/release/index.html")));
	await page.setInputFiles("input[type=file]", file);
	await page.click("text=Sandwich");
	for (let i = 1; i <= count; i++) {
		await page.getByText(`(${i}/${count})`).waitFor();
		await page.getByText("%)").first().waitFor();
		console.log((await page.innerText("body")).replace(/\s+/g, " "));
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
