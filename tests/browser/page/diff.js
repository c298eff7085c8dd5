// A diff. In diff.html `same` went from 623 to 624 ms, `slow` from 300 to 1,226, and `gone` from 107 to 0.
"use strict";

const { assert, pageTest, user } = require("./user.js");

async function tintAt(fraction, row) {
	const [red, , blue] = await user.colourAt(fraction, row);

	return red === blue ? "grey" : red > blue + 100 ? "red" : blue > red + 60 ? "blue" : "faint";
}

pageTest(
	"unchanged code looks unchanged, and the page says how the whole changed",
	"diff.html",
	async () => {
		assert.equal(await user.page.title(), "old.pp → new.pp");
		assert.equal(await user.text("#runs"), "Before: old.pp, 1.03 s. After: new.pp, 1.85 s. +79.6%");
		assert.deepEqual(
			[await tintAt(0.5, 0), await tintAt(0.3, 3), await tintAt(0.9, 3)],
			["red", "red", "grey"],
		);
		assert.match(await user.tipAt(0.5, 0), /Change \+820 ms \(\+79.6%\)/);
		assert.match(await user.tipAt(0.9, 3), /^same .* Change \+1.00 ms \(\+0.16%\), within noise/);
		assert.deepEqual(await user.texts("#details .row b"), ["+926 ms", "−107 ms", "+1.00 ms"]);
	},
);

pageTest("it has the widths of either run, and can compare shares", "diff.html", async () => {
	await user.press("b");
	assert.match(await user.tipAt(0.95, 3), /^gone Total before 107 ms \(10.4%\) Total after 0 ns/);
	assert.equal(await tintAt(0.95, 3), "blue");
	await user.click("#shares");
	assert.match(await user.tipAt(0.3, 3), /^same .* Change −26.76 points/);
	assert.deepEqual([await tintAt(0.5, 0), await tintAt(0.3, 3)], ["grey", "blue"]);
});

pageTest("hidden frames are said to be", "diff.html", async () => {
	await user.press("n");
	assert.deepEqual(await user.texts(".chip"), ["native frames are hidden ×"]);
	await user.click("#legend button", "thread");
	assert.equal(await user.text("#empty"), "Every frame is of a hidden kind.");
	await user.click(".chip", "native");
	assert.equal(await user.stackAt(0.3), "main;slow");
});

pageTest("a sleep that only the second run has is what the page opens on", "sleepy.html", async () => {
	assert.deepEqual(await user.texts("#views button"), [
		"CPU1.03 s +0.0%",
		"Waiting2.00 s new",
		"Wall3.03 s +194.2%",
	]);
	assert.equal(await user.text("#details .row"), "+2.00 s nap 0 ns to 2.00 s");
	assert.equal(await tintAt(0.3, 3), "red");
});
