// A name finds itself, and every match can be seen and reached.
"use strict";

const { ROW_PX, assert, pageTest, user } = require("./user.js");

const JOB = "job.html#event=cpu-clock";
const MATCH = "255,125,220";

async function isMarked(row, y = 3) {
	return (await user.pixels("#canvas", row * ROW_PX + y)).some((colour) => `${colour}` === MATCH);
}

pageTest("a name is not taken for a pattern", "train.html", async () => {
	assert.equal(await user.search("at::mm(at::Tensor const&, at::Tensor const&)"), "96.0%, 48.0 ms");
	assert.equal(await user.search("void gemm<float, 128>_[g]"), "96.0%, 48.0 ms");
	for (const text of ["[unknown]", "operator|", "(x", "VFS"])
		assert.equal(await user.search(text), "no match");
	assert.equal(await user.search("vfs_read"), "no match in this view");
});

pageTest("each name finds itself alone, whatever it holds", "names.html#show=functions", async () => {
	const names = await user.texts("td.name");

	assert.equal(names.length, 10);
	for (const name of names) assert.match(await user.search(name), /^10.0%, 1( ·|$)/, name);
	assert.equal(await user.search("read"), "10.0%, 1 · as a whole name");
	assert.equal(await user.search("/read/"), "20.0%, 2 · 2 functions · as a pattern");
});

pageTest(
	"part of a name or a pattern marks frames, and counts each stack once",
	"train.html",
	async () => {
		await user.press("1");
		assert.equal(await user.search("step|mm$"), "80.0%, 80.0 ms · 2 functions · as a pattern");
		assert.deepEqual([await user.colourAt(0.3, 3), await user.colourAt(0.3, 4)].map(String), [
			MATCH,
			MATCH,
		]);
		assert.notEqual(`${await user.colourAt(0.9, 3)}`, MATCH);
		assert.equal(await user.search("tensor const"), "60.0%, 60.0 ms");
		assert.equal(await user.search("/(/"), "not a valid pattern");
	},
);

pageTest("a line, as the summary prints it, finds its function", JOB, async () => {
	for (const text of ["job.py:21", "step (job.py:21)"])
		assert.equal(await user.search(text), "62.5%, 2.50 s · with that line");
});

pageTest("a match too narrow to draw is marked, and Enter zooms to it", JOB, async () => {
	assert.equal(await user.search("rare"), "<0.01%, 100 µs");
	assert.ok(await isMarked(4));
	assert.match(await user.press("Enter"), /^job.py:rare: total 100 µs/);
	assert.equal(`${await user.colourAt(0.5, 4)}`, MATCH);
});

pageTest("Enter leaves the zoom for a match outside it", JOB, async () => {
	await user.clickAt(0.1, 3);
	await user.search("save");
	assert.equal(await isMarked(3), false);
	assert.match(await user.press("Enter"), /^job.py:save: total 400 ms/);
	assert.ok(await isMarked(3));
});

for (const [hiding, hash] of [
	["folded away", ""],
	["of a hidden kind", "&folded=false&hidden=4"],
]) {
	pageTest(`a match that is ${hiding} marks its caller, and Enter shows it`, JOB + hash, async () => {
		assert.equal(await user.search("at::mm"), "50.0%, 2.00 s · hidden");
		assert.ok(await isMarked(hash ? 5 : 4, ROW_PX - 3));
		assert.match(await user.press("Enter"), /^at::mm: total 2.00 s/);
		assert.equal(`${await user.colourAt(0.2, 7)}`, MATCH);
	});
}

pageTest("Enter goes round the matches, widest first, and Shift goes back", JOB, async () => {
	await user.search("/load|save|step/");
	for (const [name, position] of [
		["step", 1],
		["load", 2],
		["save", 3],
		["step", 1],
	]) {
		assert.match(await user.press("Enter"), new RegExp(`^job.py:${name}:`));
		assert.equal(await user.text("#matched"), `97.5%, 3.90 s · ${position} of 3`);
	}
	await user.pressWith("Shift", "Enter");
	assert.match(await user.text("#status"), /^job.py:save:/);
	await user.press("Escape");
	assert.equal(await user.text("#matched"), "");
});
