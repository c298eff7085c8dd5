// user.js - what a user can do to the page and see of it. Tests know nothing of its scripts.
"use strict";

const assert = require("node:assert/strict");
const { after, before, test } = require("node:test");
const { launch, newPage, urlOf } = require("../browser.js");

const ROW_PX = 20;
const DESKTOP = { width: 1200, height: 760 };

class User {
	// An address is a file, and perhaps a hash. The query makes it load anew whatever was open.
	async open(address) {
		const [file, hash] = address.split("#");

		await this.page.goto(`${urlOf(file)}?${(this.opened = (this.opened ?? 0) + 1)}#${hash ?? ""}`);
		await this.waitFor("[data-theme]");
	}

	waitFor(selector) {
		return this.page.evaluate(async (wanted) => {
			while (!document.querySelector(wanted)) await new Promise(requestAnimationFrame);
		}, selector);
	}

	// Runs read(elements, ...values) in the page. Puppeteer's own $$eval takes several round trips.
	all(selector, read, ...values) {
		const [wanted, given] = [selector, values].map((each) => JSON.stringify(each));

		return this.page.evaluate(`(${read})([...document.querySelectorAll(${wanted})], ...${given})`);
	}

	one(selector, read, ...values) {
		return this.all(selector, `([first], ...rest) => (${read})(first, ...rest)`, ...values);
	}

	text(selector) {
		return this.one(selector, (element) => element.innerText.replace(/\s+/g, " ").trim());
	}

	texts(selector) {
		return this.all(selector, (elements) =>
			elements
				.filter((each) => each.checkVisibility())
				.map((each) => each.innerText.replace(/\s+/g, " ").trim()),
		);
	}

	isVisible(selector) {
		return this.one(selector, (element) => element.checkVisibility());
	}

	boxOf(selector) {
		return this.one(selector, (element) => element.getBoundingClientRect().toJSON());
	}

	// The middle of the first element whose text starts so.
	async placeOf(selector, text = "") {
		const point = await this.all(
			selector,
			(elements, start) => {
				const element = elements.find((each) => each.textContent.startsWith(start));

				element?.scrollIntoView({ block: "nearest", inline: "nearest" });

				const box = element?.getBoundingClientRect();

				return box && [box.x + box.width / 2, box.y + box.height / 2];
			},
			text,
		);

		assert.ok(point, `no ${selector} says ${text}`);
		return point;
	}

	async click(selector, text) {
		await this.page.mouse.click(...(await this.placeOf(selector, text)));
	}

	// The point that is a fraction of the way along a row of the graph.
	async pointAt(fraction, row) {
		const { x, y, width } = await this.boxOf("#canvas");

		return [Math.round(x + fraction * width), Math.round(y + (row + 0.5) * ROW_PX)];
	}

	async clickAt(fraction, row) {
		await this.page.mouse.click(...(await this.pointAt(fraction, row)));
	}

	// The tooltip there, or "" if no frame is.
	async tipAt(fraction, row) {
		const [x, y] = await this.pointAt(fraction, row);

		await this.page.mouse.move(x + (this.nudge = this.nudge ? 0 : 1), y);
		return this.one("#tip", (tip) => (tip.hidden ? "" : tip.innerText.replace(/\s+/g, " ").trim()));
	}

	// The name of each frame under the root, a fraction of the way along. The pointer's moves are made up
	// in the page, as real ones take a round trip each.
	stackAt(fraction) {
		return this.one(
			"#canvas",
			(canvas, along, rowPx) => {
				const { x, y, width } = canvas.getBoundingClientRect();
				const tip = document.getElementById("tip");
				const names = [];

				for (; ; names.push(tip.querySelector("strong").textContent)) {
					canvas.dispatchEvent(
						new PointerEvent("pointermove", {
							clientX: x + along * width,
							clientY: y + (names.length + 1.5) * rowPx,
						}),
					);
					if (tip.hidden) return names.join(";");
				}
			},
			fraction,
			ROW_PX,
		);
	}

	// The red, green and blue of each pixel in a line across a canvas.
	pixels(selector, y) {
		return this.one(
			selector,
			(canvas, top) => {
				const { data } = canvas.getContext("2d").getImageData(0, top, canvas.width, 1);

				return Array.from({ length: canvas.width }, (_, x) => [
					...data.slice(4 * x, 4 * x + 3),
				]);
			},
			y,
		);
	}

	// From above the frame's label.
	async colourAt(fraction, row) {
		const line = await this.pixels("#canvas", row * ROW_PX + 3);

		return line[Math.floor(fraction * line.length)];
	}

	// Gives the status line.
	async press(...keys) {
		for (const key of keys) await this.page.keyboard.press(key);
		return this.text("#status");
	}

	async pressWith(modifier, key) {
		await this.page.keyboard.down(modifier);
		await this.page.keyboard.press(key);
		await this.page.keyboard.up(modifier);
	}

	// As if it were pasted. Gives what the page says of the matches.
	async search(text) {
		await this.one(
			"#search",
			(input, pasted) => {
				input.focus();
				input.select();
				document.execCommand("insertText", false, pasted);
			},
			text,
		);
		return this.text("#matched");
	}

	async dragTime(from, to) {
		const { x, y, width } = await this.boxOf("#axis");

		await this.page.mouse.move(Math.round(x + from * width), y + 30);
		await this.page.mouse.down();
		await this.page.mouse.move(Math.round(x + to * width), y + 30, { steps: 2 });
		await this.page.mouse.up();
	}

	back() {
		return this.page.evaluate(
			() =>
				new Promise((resolve) => {
					addEventListener("popstate", () => resolve(), { once: true });
					history.back();
				}),
		);
	}
}

const user = new User();

before(async () => (user.page = await newPage(await launch(), DESKTOP)));
after(() => user.page.browser().close());

function pageTest(name, address, steps, viewport) {
	test(name, { timeout: 60000 }, async (context) => {
		if (viewport) {
			await user.page.setViewport(viewport);
			context.after(() => user.page.setViewport(DESKTOP));
		}
		await user.open(address);
		await steps();
		assert.deepEqual(user.page.troubles.splice(0), []);
	});
}

module.exports = { ROW_PX, assert, pageTest, user };
