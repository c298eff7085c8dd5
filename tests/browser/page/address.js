// The address holds the state, and a zoom holds when the view changes.
"use strict";

const { assert, pageTest, user } = require("./user.js");

function everything() {
	return user.page.evaluate(() => [
		document.body.innerText,
		document.getElementById("search").value,
		...[...document.querySelectorAll("[aria-pressed=true]")].map((button) => button.innerText),
	]);
}

pageTest("a link or a reload gives all that was chosen", "job.html", async () => {
	await user.press("5", "l");
	await user.dragTime(0.2, 0.9);
	await user.page.select("#rank", "0");
	await user.clickAt(0.05, 4);
	await user.search("a&b=[sl%");
	await user.page.mouse.move(0, 0);

	const seen = await everything();

	assert.match(seen[0], /Under job.py:/);
	await user.open(`job.html${await user.page.evaluate(() => location.hash)}`);
	assert.deepEqual(await everything(), seen);
	await user.page.reload();
	await user.waitFor("[data-theme]");
	assert.deepEqual(await everything(), seen);
});

pageTest("Back undoes one step, and a typed search is one", "job.html", async () => {
	await user.press("1");
	await user.clickAt(0.7, 3);
	await user.press("/", "l", "o", "a");
	await user.back();
	assert.equal(await user.text("#matched"), "");
	assert.equal(await user.stackAt(0.1), "python;job.py:main;job.py:load");
	await user.back();
	assert.match(await user.stackAt(0.1), /job.py:step/);
	await user.back();
	assert.equal(await user.text("#views [aria-pressed=true]"), "GPU4.00 s");
});

pageTest(
	"the zoom holds in another event, unfolded, reversed and in the table",
	"job.html",
	async () => {
		await user.press("1");
		await user.clickAt(0.7, 3);
		await user.press("5");
		assert.equal(await user.stackAt(0.1), "python;job.py:main;job.py:load;[sleep]");
		await user.press("l");
		assert.equal(await user.stackAt(0.9), "python;Py_RunMain;job.py:main;job.py:load");
		await user.press("r");
		assert.match(await user.tipAt(0.5, 0), /Total 4.00 s \(57.1%\)/);
		await user.press("f");
		assert.deepEqual(
			(await user.texts("td.name")).filter((name) => /step|load/.test(name)),
			["job.py:load"],
		);
		await user.press("f", "2", "1");
		assert.deepEqual(await user.texts(".chip"), ["Under job.py:load ×"]);
	},
);

pageTest(
	"what is wrong in an address is ignored",
	"job.html#event=x&zoom=9999.1&frame=-1&function=__proto__&time=a_b&hidden=77&thread=%zz&before=true",
	async () => {
		assert.match(await user.tipAt(0.5, 0), /^all Total 4.00 s \(100.0%\)/);
		assert.deepEqual(await user.texts(".chip"), []);
	},
);

pageTest("a name can be copied", "train.html", async () => {
	await user.clickAt(0.5, 5);
	assert.equal(await user.press("c"), "Copied the name.");
	await user.press("/");
	await user.pressWith("Control", "v");
	assert.equal(await user.one("#search", (input) => input.value), "void gemm<float, 128>");
});
