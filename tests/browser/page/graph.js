// The graph itself: its figures, colours and keys, and text that must stay text.
"use strict";

const { isFirefox } = require("../browser.js");
const { ROW_PX, assert, pageTest, user } = require("./user.js");

const TRAIN = "train.html#event=cpu-clock&folded=false";

// As WCAG 2 defines it.
function luminance(colour) {
	const [r, g, b] = colour
		.map((level) => level / 255)
		.map((level) => (level <= 0.04045 ? level / 12.92 : ((level + 0.055) / 1.055) ** 2.4));

	return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

// Between the lightest and the darkest pixel of the first label in a row, as it is on the screen.
async function contrastIn(row) {
	const colours = await user.one(
		"#canvas",
		(canvas, top) => {
			const copy = Object.assign(document.createElement("canvas"), {
				width: 60,
				height: 14,
			}).getContext("2d");

			copy.fillStyle = getComputedStyle(document.body).backgroundColor;
			copy.fillRect(0, 0, 60, 14);
			copy.drawImage(canvas, -4, -top);

			const { data } = copy.getImageData(0, 0, 60, 14);

			return Array.from({ length: 60 * 14 }, (_, i) => [...data.slice(4 * i, 4 * i + 3)]);
		},
		row * ROW_PX + 3,
	);
	const levels = colours.map(luminance);

	return (Math.max(...levels) + 0.05) / (Math.min(...levels) + 0.05);
}

pageTest("a tooltip has real units, the symbol in full and source lines", TRAIN, async () => {
	assert.equal(
		await user.tipAt(0.3, 4),
		"at::mm Total 60.0 ms (60.0%) Self 0 ns (0.0%) Samples 6 " +
			"Kind native, your code Symbol at::mm(at::Tensor const&, at::Tensor const&) Source mm.cpp:7 " +
			"Binary /opt/demo/libtorch.so",
	);
	assert.match(await user.tipAt(0.3, 3), /train.py:21 \(75.0%\) \/opt\/demo\/train.py:22 \(25.0%\)/);
	assert.equal(await user.isVisible("#lost"), false);
});

pageTest("a click zooms, and a button undoes it", TRAIN, async () => {
	await user.clickAt(0.9, 3);
	assert.match(await user.tipAt(0.1, 4), /^vfs_read Total 20.0 ms/);
	await user.click(".chip", "Under data.py:load");
	assert.match(await user.tipAt(0.1, 4), /^at::mm/);
});

pageTest(
	"the reversed view starts from what was running, and calls that self time",
	TRAIN,
	async () => {
		await user.click("#showReversed");
		assert.match(await user.tipAt(0.3, 1), /^check_shapes Self 60.0 ms \(60.0%\) Samples/);
		assert.match(await user.tipAt(0.3, 2), /^at::mm Self via here 60.0 ms/);
	},
);

pageTest("a kind of frame can be hidden, and its weight stays", TRAIN, async () => {
	await user.click("#legend button", "native");
	assert.match(
		await user.tipAt(0.3, 3),
		/^train.py:step Total 80.0 ms \(80.0%\) Self and hidden 60.0 ms/,
	);
	await user.press("2");
	assert.match(await user.tipAt(0.3, 4), /^void gemm.* GPU calls 2, of 24.0 ms each Kind GPU/);
	await user.press("n");
	assert.match(await user.tipAt(0.4, 4), /^at::mm/);
});

pageTest("each event has its view, its unit and words on what it means", "job.html", async () => {
	const meanings = new Map();

	assert.deepEqual(await user.texts("#views button"), [
		"CPU4.00 s",
		"GPU4.00 s",
		"GPU idle4.00 s",
		"Waiting3.00 s",
		"Wall7.00 s",
		"Waiting for the GPU500 ms",
		"GPU memory at the peak3.00 MiB",
		"GPU memory allocated2.00 GiB",
		"Energy15.0 J",
	]);
	for (const key of "123456789") {
		await user.press(key);
		meanings.set(await user.text("#meaning"), await user.tipAt(0.5, 0));
	}
	assert.equal(meanings.size, 9);
	assert.match(
		[...meanings][2].join(),
		/GPU had nothing to run. The stacks are what the CPU was doing/,
	);
	assert.match([...meanings][4].join(), /what each thread ran and what it waited for.* Total 7.00 s/);
});

pageTest("a marker frame says what it stands for", "job.html", async () => {
	assert.match(
		await user.tipAt(0.3, 5),
		/^\[autograd backward\] Above this is the forward operation/,
	);
	await user.press("1");
	assert.match(
		await user.tipAt(0.99, 2),
		/^\[unsampled\] Time that was measured, but whose stack no sample/,
	);
});

pageTest("Python, native, JIT, kernel and GPU frames differ in hue", TRAIN, async () => {
	const colours = [];

	for (const at of [
		[0.3, 3],
		[0.3, 4],
		[0.7, 4],
		[0.9, 4],
	])
		colours.push(await user.colourAt(...at));
	await user.press("2");
	colours.push(await user.colourAt(0.3, 5));

	const hues = colours.map(([r, g, b]) => Math.atan2(Math.sqrt(3) * (g - b), 2 * r - g - b));

	hues.forEach((hue, i) =>
		hues.slice(0, i).forEach((other) => assert.ok(Math.abs(hue - other) > 0.25)),
	);
});

pageTest("the keys move, zoom, and open the help", TRAIN, async () => {
	assert.match(
		await user.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight"),
		/^data.py:load: total 20/,
	);
	await user.press("Enter");
	assert.deepEqual(await user.colourAt(0.1, 4), await user.colourAt(0.9, 4));
	await user.press("Backspace");
	assert.notDeepEqual(await user.colourAt(0.1, 4), await user.colourAt(0.9, 4));
	assert.equal(await user.press("Escape"), "");
	assert.match(await user.press("r", "ArrowDown"), /^check_shapes: self/);
	await user.press("?");
	assert.match(await user.text("dialog[open]"), /Unfold or fold library/);
});

pageTest(
	"every label can be read, light or dark, zoomed or searched",
	"job.html#folded=false",
	async () => {
		await user.clickAt(0.3, 4);
		for (const keys of [[], ["t"], ["/", "s", "t", "e", "p", "ArrowDown"], ["t"]]) {
			await user.press(...keys);
			for (let row = 0; row <= 7; row++)
				assert.ok((await contrastIn(row)) >= 4.5, `${keys}: row ${row}`);
		}
	},
);

pageTest("it is light or dark as the system is, until told otherwise", TRAIN, async () => {
	const isDark = async () => luminance(await user.colourAt(0.3, 3)) < 0.2;

	assert.equal(await isDark(), false);
	if (isFirefox) {
		await user.click("#theme"); // Its protocol cannot change the system's theme.
	} else {
		await user.page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: "dark" }]);
		await user.waitFor("[data-theme=dark]");
	}
	assert.equal(await isDark(), true);
	await user.press("t");
	assert.equal(await isDark(), false);
	if (!isFirefox) await user.page.emulateMediaFeatures([]);
});

pageTest("names stay text, and a banner shows what was lost", "odd.html#folded=false", async () => {
	const name = '</script><img src=x onerror=alert(1)>"&amp]]><!--\\';

	assert.equal(await user.text("h1"), "</title><u>");
	assert.ok((await user.tipAt(0.5, 2)).startsWith(name));
	assert.ok((await user.tipAt(0.5, 3)).includes(`Binary ${name}`));
	assert.ok((await user.text("#lost li")).includes(`lost 3 ${name}`));
	await user.clickAt(0.5, 2);
	await user.press("f");
	for (const part of ["#details", "#table", "#chips", "#views"])
		assert.ok((await user.text(part)).includes(name));
	assert.deepEqual(await user.page.$$("img, u"), []);
});

pageTest(
	"a very deep and heavy stack scrolls to its leaf, and no tooltip stays",
	"deep.html",
	async () => {
		assert.match(await user.tipAt(0.5, 2), /^f1 /);

		const scrolled = await user.one(
			"#chart",
			(chart) =>
				new Promise((resolve) => {
					chart.addEventListener("scroll", () => resolve(chart.scrollTop));
					chart.scrollTop = chart.scrollHeight;
				}),
		);

		assert.equal(await user.isVisible("#tip"), false);
		assert.match(await user.tipAt(0.5, 60001 - scrolled / ROW_PX), /^leaf Total 5,000,000,001 /);
	},
);

pageTest("an empty profile says why", "empty.html", async () => {
	assert.equal(await user.text("#empty"), "Nothing to draw: the input has no samples.");
});
