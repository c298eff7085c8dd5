// The timeline and the filters choose the samples that every view shows.
"use strict";

const { assert, pageTest, user } = require("./user.js");

async function totals() {
	return (await user.texts("#views small")).slice(0, 5).join(", ");
}

pageTest("threads and GPU streams have strips, drawn where they were busy", "job.html", async () => {
	const names = await user.texts("#tracks button");
	const strip = await user.pixels(`#tracks canvas:nth-of-type(${2 + names.indexOf(names[1])})`, 9);
	const drawn = strip
		.map((colour, x) => (colour.some(Boolean) ? x / strip.length : -1))
		.filter((x) => x >= 0);

	assert.deepEqual(
		names.map((name) => name.replace(/ on node\d/, "")),
		[
			"GPU 0 stream 9 rank 0",
			"GPU 0 stream 7 rank 0",
			"python 10 rank 0",
			"python 10 rank 1",
			"pool 11 rank 0",
		],
	);
	assert.deepEqual(
		[drawn[0], drawn.at(-1)].map((x) => (8 * x).toFixed(1)),
		["4.0", "5.0"],
	);
});

pageTest("a drag chooses the time of every event and view", "job.html#event=cpu-clock", async () => {
	await user.dragTime(0.7, 0.55);
	assert.match(await totals(), /^2.00 s, 1.2\d s, 0 ns, 0 ns, 2.00 s$/);
	assert.match(
		await user.text(".chip"),
		/^4.[34]\d+ s to 5.[56]\d+ s, without 100 ms that has no time/,
	);
	assert.equal(await user.stackAt(0.95), "python;job.py:main;job.py:step;linear.py:forward");
	await user.press("f");
	assert.equal(await user.text("tbody tr"), "100.0% 2.00 s 100.0% 2.00 s job.py:step");
	await user.press("4");
	assert.equal(await user.text("#empty"), "No Waiting samples are in the chosen time and threads.");
	await user.click("#tracks canvas");
	assert.equal(await totals(), "4.00 s, 4.00 s, 4.00 s, 3.00 s, 7.00 s");
});

pageTest(
	"only the chosen part of a wait or a kernel counts, on any host",
	"job.html#time=2_7",
	async () => {
		assert.equal(await totals(), "2.40 s, 3.00 s, 2.00 s, 2.00 s, 4.40 s");
	},
);

pageTest("the keys move, widen and magnify the chosen time", "job.html", async () => {
	await user.page.focus("#strips");
	await user.press("ArrowRight", "ArrowRight");
	await user.pressWith("Shift", "ArrowRight");
	assert.equal(await user.text("#chosen"), "0.400 s to 1.200 s");
	await user.press("m");
	assert.equal((await user.texts("#axis span"))[0], "0.4 s");
});

pageTest("ranks, processes, threads and streams filter", "job.html#event=cpu-clock", async () => {
	await user.page.select("#rank", "1");
	assert.equal(await user.stackAt(0.5), "python;job.py:main;job.py:save");
	await user.page.select("#rank", "");
	assert.deepEqual(await user.all("#process option", (all) => all.map(({ text }) => text)), [
		"All processes",
		"python3 job.py 10 rank 0 on node7",
		"python 10 rank 1 on node8",
	]);
	await user.page.select("#process", "10@node7r0");
	assert.equal(await totals(), "3.60 s, 4.00 s, 4.00 s, 3.00 s, 6.60 s");
	await user.click("#tracks button", "pool");
	assert.equal(await totals(), "0 ns, 0 ns, 0 ns, 8.00 s, 8.00 s");
	await user.click("#tracks button", "GPU 0 stream 7");
	assert.equal(await totals(), "0 ns, 1.00 s, 0 ns, 0 ns, 0 ns");
});

// long.html has 4,000 stacks of 1 ms in each of 128 steps of 1.024 s, and one more from the 64th on.
pageTest(
	"a long run's coarser times still add up exactly",
	"long.html#time=65.536_98.304",
	async () => {
		assert.match(await user.tipAt(0.5, 0), /^all Total 128 s \(100.0%\) .* Samples 128,032$/);
		assert.equal(await user.search("late"), "0.02%, 32.0 ms");
	},
);

pageTest(
	"a total that --max-disk left is spread over its minute",
	"coarse.html#time=0_32.768",
	async () => {
		assert.equal(await user.text("#views small"), "16.4 s");
	},
);

pageTest("samples may lack a stack, a thread, a device or a stream", "partial.html", async () => {
	assert.deepEqual(await user.texts("#tracks button"), ["GPU stream 7", "GPU 0"]);
	assert.match(await user.tipAt(0.5, 0), /^all Total 6.00 ms \(100.0%\) Self 3.00 ms/);
});

pageTest("a page that had to be compressed opens", "large.html#search=f39999_", async () => {
	assert.match(await user.tipAt(0.5, 0), /^all Total 40,000 /);
	assert.equal(await user.text("#matched"), "<0.01%, 1");
});
