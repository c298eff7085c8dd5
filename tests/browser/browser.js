// browser.js - opens files in the headless Chromium that $CHROMIUM names.
"use strict";

const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

function launch() {
	const args = ["--disable-gpu", "--disable-quic"];

	return chromium.launch({ executablePath: process.env.CHROMIUM, args });
}

function urlOf(file) {
	return pathToFileURL(path.resolve(file)).href;
}

// An offline page. Its "troubles" are its errors, its dialogs, and whatever it asks a network for.
async function newPage(browser, options) {
	const page = await browser.newPage({ viewport: { width: 1200, height: 700 }, offline: true, ...options });

	page.troubles = [];
	page.on("pageerror", (error) => page.troubles.push(error.message));
	page.on("console", (message) => message.type() === "error" && page.troubles.push(message.text()));
	page.on("request", (request) => request.url().startsWith("file:") || page.troubles.push(request.url()));
	page.on("dialog", (dialog) => page.troubles.push(dialog.message()) && dialog.dismiss());
	return page;
}

module.exports = { launch, newPage, urlOf };
