// The table, and all that is known of one function.
"use strict";

const { assert, pageTest, user } = require("./user.js");

const TABLE = "job.html#event=cpu-clock&show=functions";

pageTest("the table sorts by each column, and a search narrows it", TABLE, async () => {
	const first = async () => (await user.texts("td.name"))[0];

	assert.equal(await user.text("tbody tr"), "62.5% 2.50 s 12.5% 500 ms 62.5% 2.50 s job.py:step");
	await user.click("th button", "Self");
	assert.equal(await first(), "job.py:load");
	await user.click("th button", "Total");
	assert.equal(await first(), "python");
	await user.click("th button", "Total");
	assert.equal(await first(), "job.py:rare");
	await user.click("th button", "Function");
	assert.equal(await first(), "[unsampled]");
	await user.search("at::");
	assert.deepEqual(await user.texts("td.name"), ["at::mm libtorch.so"]);
});

pageTest("a function has its lines, callers and callees, which lead on", TABLE, async () => {
	await user.press("ArrowDown");
	assert.equal(
		await user.text("#details"),
		"job.py:step Copy Find all Close Total 2.50 s (62.5%) " +
			"Own 2.50 s (62.5%) Self 500 ms (12.5%) Lines 50.0% job.py:21 12.5% job.py:23 " +
			"Callers 62.5% job.py:main Callees 50.0% linear.py:forward " +
			"Kind Python, your code Source /home/app/job.py",
	);
	await user.click("#details button.row", "62.5%");
	assert.match(
		await user.text("#details"),
		/Callees 62.5% job.py:step 25.0% job.py:load 10.0% job.py:save/,
	);
});

pageTest("a recursive function counts once", "deep.html#show=functions&sort=total", async () => {
	assert.deepEqual(new Set(await user.texts("td.total b")), new Set(["100.0%"]));
});

pageTest(
	"source text that was asked for stands beside its line",
	"source.html#show=functions",
	async () => {
		await user.click("td.name", "app.py:work");
		assert.deepEqual(await user.texts(".line"), [
			"4 def work():",
			'5 a = "</script>"',
			"100.0% 6 return slow(a)",
		]);
	},
);
