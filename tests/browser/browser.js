// browser.js - opens files in a headless Chromium or Firefox. $BROWSER is the path of its program.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");
const puppeteer = require("puppeteer-core");

const isFirefox = /firefox/.test(path.basename(process.env.BROWSER));

// Neither browser is to reach a network, for a page or for itself.
function launch() {
	return puppeteer.launch({
		browser: isFirefox ? "firefox" : "chrome",
		executablePath: process.env.BROWSER,
		timeout: 120000,
		args: isFirefox
			? ["--offline"]
			: [
					"--no-sandbox",
					"--disable-gpu",
					"--disable-quic",
					"--host-resolver-rules=MAP * ~NOTFOUND",
					"--force-prefers-reduced-motion",
				],
		extraPrefsFirefox: { "ui.prefersReducedMotion": 1, "dom.w3c_touch_events.enabled": 1 },
	});
}

function urlOf(file) {
	return pathToFileURL(path.resolve(file)).href;
}

// A page's "troubles" are its errors, its dialogs, and whatever it asks a network for.
async function newPage(browser, viewport = { width: 1200, height: 760 }) {
	const page = await browser.newPage();

	await page.setViewport(viewport);
	page.troubles = [];
	page.on("pageerror", (error) => page.troubles.push(error.message));
	page.on("console", (message) => message.type() === "error" && page.troubles.push(message.text()));
	page.on(
		"request",
		(request) => /^(file|about|data):/.test(request.url()) || page.troubles.push(request.url()),
	);
	page.on("dialog", (dialog) => page.troubles.push(dialog.message()) && dialog.dismiss());
	return page;
}

module.exports = { isFirefox, launch, newPage, urlOf };
