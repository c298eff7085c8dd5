// The page leads with the user's own code.
"use strict";

const { assert, pageTest, user } = require("./user.js");

pageTest(
	"it opens on the user's code and the library function that it called",
	"job.html",
	async () => {
		assert.equal(await user.stackAt(0.9), "python;job.py:main;job.py:step;linear.py:forward;gemm");
		await user.press("l");
		assert.equal(
			await user.stackAt(0.9),
			"python;Py_RunMain;job.py:main;job.py:step;module.py:_call_impl;linear.py:forward;at::mm;gemm",
		);
	},
);

pageTest("the costliest lines come first, with what they called", "job.html#event=wall", async () => {
	assert.deepEqual((await user.texts("#details .row")).slice(0, 2), [
		"57.1% job.py:9 load 4.00 s, mostly in [sleep]",
		"28.6% job.py:21 step 2.00 s, mostly in linear.py:forward",
	]);
});

pageTest("--own says what is the user's", "own.html", async () => {
	assert.equal(await user.stackAt(0.9), "python;module.py:_call_impl;linear.py:forward;at::mm;gemm");
});

pageTest("a profile with none of the user's code has nothing to fold", "system.html", async () => {
	assert.equal(await user.isVisible("#folds"), false);
	assert.equal(await user.stackAt(0.5), "python;threading.py:wait;[lock]");
	assert.equal(await user.text("#details h2"), "The costliest functions");
});

pageTest(
	"a run that mostly waited opens on wall time, without parked threads",
	"slow.html",
	async () => {
		assert.equal(await user.text("#views [aria-pressed=true]"), "Wall4.00 s");
		assert.equal(await user.stackAt(0.1), "python;job.py:main;job.py:load;[sleep]");
		await user.click(".chip", "Without 8.00 s of parked threads");
		assert.equal(await user.text("#views [aria-pressed=true]"), "Wall12.0 s");
		assert.equal(await user.stackAt(0.1), "pool;threading.py:wait;[lock]");
		await user.open("crowded.html");
		assert.equal(await user.text("#views [aria-pressed=true]"), "CPU1.00 s");
	},
);

pageTest("it opens past the imports, and says so", "imports.html", async () => {
	assert.equal(await user.text(".chip"), "Steady part only ×");
	assert.equal(await user.text("#chosen"), "2.992 s to 3.990 s");
	assert.match(await user.text("#details .row"), /^100.0% job.py:5 work/);
	await user.press("2");
	assert.match(await user.tipAt(0.5, 0), /^all Total 1.00 KiB/);
	await user.press("1", "Escape");
	await user.page.reload();
	await user.waitFor("[data-theme]");
	assert.match(await user.text("#details .row"), /^75.0% job.py:1 <module>/);
	await user.click("#chips button", "Steady part");
	assert.match(await user.text("#details .row"), /^100.0% job.py:5 work/);
});

pageTest(
	"[truncated] is folded only where it hides none of the user's callers",
	"imports.html",
	async () => {
		assert.equal(await user.stackAt(0.85), "python;job.py:<module>;job.py:work");
		assert.equal(await user.stackAt(0.95), "python;[truncated];job.py:work");
	},
);

pageTest("a GPU that was mostly idle opens on why", "starved.html", async () => {
	assert.equal(await user.text("#views [aria-pressed=true]"), "GPU idle4.00 s");
	assert.equal(await user.text("#details .row"), "100.0% job.py:9 load 4.00 s");
});
