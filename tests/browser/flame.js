// flame.js - uses the pages that tests/cli/flame.bats has made, with the pointer and the keys.
"use strict";

const assert = require("node:assert/strict");
const { after, before, test } = require("node:test");
const { launch, newPage, urlOf } = require("./browser.js");

const ROW_PX = 20;
let page;

before(async () => (page = await newPage(await launch(), { reducedMotion: "reduce" })));
after(() => page.context().browser().close());

function pageTest(name, file, steps) {
	test(name, async () => {
		await page.goto(urlOf(file));
		await steps();
		assert.deepEqual(page.troubles.splice(0), []);
	});
}

// The point that is a fraction of the way along a row of the graph.
async function pointAt(fraction, row) {
	const { x, y, width } = await page.locator("#canvas").boundingBox();

	return [x + fraction * width, y + (row + 0.5) * ROW_PX];
}

async function tipAt(fraction, row) {
	await page.mouse.move(...(await pointAt(fraction, row)));
	return (await page.innerText("#tip")).replace(/\s+/g, " ");
}

// Red, green and blue, from above the frame's label.
function colourAt(fraction, row) {
	return page.$eval("#canvas", (canvas, [x, y]) => {
		return [...canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data.slice(0, 3)];
	}, [fraction, row * ROW_PX + 2]);
}

async function press(...keys) {
	for (const key of keys) await page.keyboard.press(key);
	return page.innerText("#status");
}

async function search(pattern) {
	await page.fill("#search", pattern);
	return page.innerText("#matched");
}

pageTest("a tooltip has real units, the symbol in full and source lines", "train.html", async () => {
	assert.equal(await tipAt(0.3, 4), "at::mm Total 60.0 ms (60.0%) Self 0 ns (0.0%) Samples 6 Kind native " +
		"Symbol at::mm(at::Tensor const&, at::Tensor const&) Source mm.cpp:7 Binary /opt/demo/libtorch.so");
	assert.match(await tipAt(0.3, 3), /train.py:21 \(75.0%\) \/opt\/demo\/train.py:22 \(25.0%\)/);
	assert.equal(await page.isVisible("#lost"), false);
});

pageTest("a click zooms, and the button resets", "train.html", async () => {
	await page.mouse.click(...(await pointAt(0.9, 3)));
	assert.match(await tipAt(0.1, 4), /^vfs_read Total 20.0 ms/);
	await page.click("#reset");
	assert.match(await tipAt(0.1, 4), /^at::mm/);
});

pageTest("a search marks frames, and counts each stack once", "train.html", async () => {
	assert.equal(await search("step|mm$"), "80.0%, 80.0 ms");
	assert.deepEqual(await colourAt(0.3, 3), await colourAt(0.3, 4));
	assert.notDeepEqual(await colourAt(0.3, 3), await colourAt(0.9, 3));
	assert.equal(await search("tensor const"), "60.0%, 60.0 ms");
	assert.equal(await search("VFS"), "0.0%, 0 ns");
	assert.equal(await search("("), "not a valid pattern");
});

pageTest("the reversed view starts from what was running", "train.html", async () => {
	await page.click("#reverse");
	assert.match(await tipAt(0.3, 1), /^check_shapes Total 60.0 ms/);
	assert.match(await tipAt(0.3, 2), /^at::mm/);
});

pageTest("a kind of frame can be hidden, and its weight stays", "train.html", async () => {
	await page.click("#legend >> text=native");
	assert.match(await tipAt(0.3, 3), /^train.py:step Total 80.0 ms \(80.0%\) Self 60.0 ms/);
	await press("2");
	assert.match(await tipAt(0.3, 4), /^void gemm/);
	await press("n");
	assert.match(await tipAt(0.4, 4), /^at::mm/);
});

pageTest("each event has its view", "train.html", async () => {
	assert.deepEqual(await page.locator("#views button").allTextContents(),
		["CPU100 ms", "GPU50.0 ms", "GPU idle19.0 ms", "Energy15.0 J"]);
	await page.click("text=GPU50.0");
	assert.match(await tipAt(0.3, 5), /^void gemm<float, 128> .* GPU calls 2, of 24.0 ms each Kind GPU/);
	await press("4");
	assert.match(await tipAt(0.4, 5), /Total 15.0 J/);
});

pageTest("Python, native, JIT, kernel and GPU frames differ in hue", "train.html", async () => {
	const colours = await Promise.all([[0.3, 3], [0.3, 4], [0.7, 4], [0.9, 4]].map((at) => colourAt(...at)));

	await press("2");
	colours.push(await colourAt(0.3, 5));

	const hues = colours.map(([r, g, b]) => Math.atan2(Math.sqrt(3) * (g - b), 2 * r - g - b));

	hues.forEach((hue, i) => hues.slice(0, i).forEach((other) => assert.ok(Math.abs(hue - other) > 0.25)));
});

pageTest("the keys move, zoom and search", "train.html", async () => {
	await page.mouse.move(0, 0);
	assert.match(await press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight"), /: data.py:load$/);
	await press("Enter");
	assert.deepEqual(await colourAt(0.1, 4), await colourAt(0.9, 4));
	await press("Escape");
	assert.notDeepEqual(await colourAt(0.1, 4), await colourAt(0.9, 4));
	await press("/", "r", "e", "a", "d", "Enter");
	assert.equal(await page.innerText("#matched"), "20.0%, 20.0 ms");
	assert.match(await press("r", "ArrowDown"), /: check_shapes$/);
});

pageTest("it is light or dark as the system is, until told otherwise", "train.html", async () => {
	const brightness = async () => (await colourAt(0.3, 3)).reduce((a, b) => a + b) / 3;

	assert.ok((await brightness()) > 160);
	await page.emulateMedia({ colorScheme: "dark" });
	await page.waitForSelector("[data-theme=dark]");
	assert.ok((await brightness()) < 110);
	await press("t");
	assert.ok((await brightness()) > 160);
	await page.emulateMedia({ colorScheme: "light" });
});

pageTest("names stay text, and a banner shows what was lost", "odd.html", async () => {
	const name = '</script><img src=x onerror=alert(1)>"&amp]]><!--\\';

	assert.equal(await page.innerText("h1"), "</title><b>");
	assert.ok((await tipAt(0.5, 2)).startsWith(name));
	assert.ok((await tipAt(0.5, 3)).includes(`Binary ${name}`));
	assert.ok((await page.innerText("#lost li")).includes(`lost 3 ${name}`));
	assert.equal(await page.locator("img, b").count(), 0);
});

pageTest("a difference is red and blue, with the widths of either side", "diff.html", async () => {
	const [[hotRed, , hotBlue], [newRed, , newBlue]] = [await colourAt(0.2, 2), await colourAt(0.7, 2)];

	assert.ok(hotBlue > hotRed + 100 && newRed > newBlue + 100);
	assert.match(await tipAt(0.2, 2), /^hot Before 3 \(75.0%\) After 1 \(50.0%\) Change −25.00 points/);
	await page.click("#before");
	assert.match(await tipAt(0.9, 2), /^gone Before 1 \(25.0%\) After 0/);
});

pageTest("a very deep and heavy stack scrolls to its leaf", "deep.html", async () => {
	const scrolled = await page.$eval("#chart", (chart) => {
		chart.scrollTop = chart.scrollHeight;
		return chart.scrollTop;
	});

	assert.match(await tipAt(0.5, 60001 - scrolled / ROW_PX), /^leaf Total 5,000,000,001 /);
});

pageTest("an empty profile says why", "empty.html", async () => {
	assert.equal(await page.innerText("#empty"), "Nothing to draw: the input has no samples.");
});
