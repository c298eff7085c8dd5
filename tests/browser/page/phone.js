// With a finger, on a narrow screen.
"use strict";

const { assert, pageTest, user } = require("./user.js");

const PHONE = { width: 375, height: 740, hasTouch: true };

function tap([x, y]) {
	return user.page.touchscreen.tap(Math.round(x), Math.round(y));
}

// The name that the sheet shows, once the browser has made a click of the tap.
async function selected() {
	await user.waitFor("#details.selected");
	return user.text("#details h2");
}

pageTest(
	"a tap shows a frame's figures, and a second zooms",
	"job.html#event=cpu-clock",
	async () => {
		await tap(await user.pointAt(0.3, 3));
		assert.equal(await selected(), "job.py:step");
		assert.match(await user.text("#details"), /Total 2.50 s \(62.5%\) .* Lines 50.0% job.py:21/);
		assert.match(await user.text("#status"), /^job.py:step: /);
		assert.ok((await user.boxOf("#details dl")).bottom < PHONE.height);
		assert.deepEqual(await user.texts(".chip"), []);
		await tap(await user.pointAt(0.3, 3));
		await user.waitFor(".chip");
		assert.deepEqual(await user.texts(".chip"), ["Under job.py:step ×"]);
	},
	PHONE,
);

pageTest(
	"a finger chooses a time",
	"job.html",
	async () => {
		await tap(await user.placeOf("#timeline summary"));
		await user.waitFor("#tracks canvas");

		const { x, y, width } = await user.boxOf("#axis");
		const finger = await user.page.touchscreen.touchStart(Math.round(x + width / 8), y + 30);

		for (const part of [0.3, 0.4, 0.56]) await finger.move(Math.round(x + part * width), y + 30);
		await finger.end();
		await user.waitFor(".chip");
		assert.match(await user.text("#views [aria-pressed=true]"), /^GPU(4[4-9]|5[0-2])\d ms/);
	},
	PHONE,
);

pageTest(
	"nothing is wider than the screen",
	"job.html",
	async () => {
		for (const address of [
			"job.html#search=job&time=1_5&show=functions&function=2",
			"odd.html",
			"diff.html",
		]) {
			await user.open(address);
			assert.ok(
				await user.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
				address,
			);
		}
	},
	PHONE,
);
