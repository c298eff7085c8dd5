// chart.js - draws a tree on a canvas the size of the window, and finds the frame at a point.
/* exported Chart */
/* global shorterNames */
"use strict";

const ROW_PX = 20;
const NARROWEST_PX = 1;
const NARROWEST_MOVING_PX = 6;
const NARROWEST_LABEL_PX = 28;
const LABEL_MARGIN_PX = 5;
const ELLIPSIS_PX = 8;
const ZOOM_MS = 160;

class Chart {
	// A painter gives name(frame), fill(frame), crowdFill(frames), text(frame) and outline.
	constructor(scroller, canvas, painter) {
		this.scroller = scroller;
		this.canvas = canvas;
		this.painter = painter;
		this.pen = canvas.getContext("2d");
		this.tree = null;
		this.focus = null; // the frame that is zoomed to
		this.marked = null; // the one under the pointer, or chosen with the keys
		this.span = null; // what is shown now, on the way to the focus
		this.scrolled = 0; // scrollTop, which is too slow to read for every frame
		this.animation = 0;
		this.letters = new Map(); // their widths
		this.shorter = new Map(); // shorterNames() of each name
		scroller.addEventListener("scroll", () => this.draw());
		new ResizeObserver(() => this.tree && this.layOut()).observe(scroller);
	}

	show(tree) {
		cancelAnimationFrame(this.animation);
		this.tree = tree;
		this.focus = this.span = tree.root;
		this.marked = null;
		this.scroller.scrollTop = 0;
		this.layOut();
	}

	zoom(frame) {
		const from = this.span;
		const started = performance.now();
		const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
		const step = () => {
			const done = still ? 1 : Math.min(1, (performance.now() - started) / ZOOM_MS);
			const eased = 1 - (1 - done) ** 3;
			const mix = (key) => from[key] + (frame[key] - from[key]) * eased;

			if (done < 1) {
				this.span = { left: mix("left"), width: mix("width") };
				this.draw();
				this.animation = requestAnimationFrame(step);
			} else {
				this.span = frame;
				this.layOut();
			}
		};

		cancelAnimationFrame(this.animation);
		this.focus = frame;
		step();
	}

	mark(frame) {
		this.marked = frame;
		this.draw();
	}

	scrollTo(frame) {
		const top = frame.depth * ROW_PX;
		const lowest = top + 2 * ROW_PX - this.scroller.clientHeight;

		this.scroller.scrollTop = Math.max(lowest, Math.min(this.scroller.scrollTop, top - ROW_PX));
		this.draw();
	}

	// Sizes the canvas to the window, and what scrolls to the deepest frame that can be seen.
	layOut() {
		const extent = this.canvas.parentElement;
		let deepest = 0;

		this.width = extent.clientWidth;
		this.height = this.scroller.clientHeight;
		this.ratio = devicePixelRatio;
		this.canvas.width = Math.round(this.width * this.ratio);
		this.canvas.height = Math.round(this.height * this.ratio);
		this.canvas.style.width = `${this.width}px`;
		this.canvas.style.height = `${this.height}px`;
		this.#walk(Infinity, (frame) => (deepest = Math.max(deepest, frame.depth)), () => {});
		extent.style.height = `${(deepest + 3) * ROW_PX}px`;
		this.draw();
	}

	#x(position) {
		const x = ((position - this.span.left) / this.span.width) * this.width;

		// Edges on whole pixels are sharper, and quicker to fill.
		return Math.round(Math.max(0, Math.min(this.width, x || 0)) * this.ratio) / this.ratio;
	}

	// Visits each frame in view down to a depth, and each crowd of siblings too narrow to draw.
	#walk(deepest, visit, visitCrowd) {
		const pixels = this.span === this.focus ? NARROWEST_PX : NARROWEST_MOVING_PX;
		const narrowest = (pixels * this.span.width) / this.width;
		const right = this.span.left + this.span.width;
		const pending = [this.tree.root];

		while (pending.length) {
			const frame = pending.pop();

			visit(frame);
			if (frame.depth >= deepest) continue;

			const children = this.tree.children(frame);

			for (let i = 0; i < children.length && children[i].left < right; i++) {
				if (children[i].width < narrowest) {
					visitCrowd(children.slice(i));
					break;
				}
				if (children[i].left + children[i].width > this.span.left) pending.push(children[i]);
			}
		}
	}

	// The rectangle from the start of one frame to the end of a sibling, on the canvas.
	box(first, last = first) {
		const x = this.#x(first.left);
		const y = first.depth * ROW_PX - this.scrolled;

		return { x, y, width: this.#x(last.left + last.width) - x, height: ROW_PX - 1 };
	}

	draw() {
		if (!this.tree) return;

		const { pen } = this;

		this.scrolled = this.scroller.scrollTop;
		pen.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
		pen.clearRect(0, 0, this.width, this.height);
		pen.font = `12px ${getComputedStyle(this.canvas).fontFamily}`;
		pen.textBaseline = "middle";
		this.#walk(
			(this.scrolled + this.height) / ROW_PX,
			(frame) => this.#drawFrame(frame),
			(frames) => this.#drawCrowd(frames),
		);
		if (this.marked) {
			const { x, y, width, height } = this.box(this.marked);

			pen.strokeStyle = this.painter.outline;
			pen.lineWidth = 1.5;
			pen.strokeRect(x + 0.75, y + 0.75, Math.max(width - 2.5, 0.5), height - 1.5);
		}
	}

	#drawCrowd(frames) {
		const { x, y, width, height } = this.box(frames[0], frames.at(-1));

		if (y < -ROW_PX || !width) return;
		this.pen.fillStyle = this.painter.crowdFill(frames);
		this.pen.fillRect(x, y, width, height);
	}

	#drawFrame(frame) {
		const { pen } = this;
		const { x, y, width, height } = this.box(frame);

		if (y < -ROW_PX) return;
		pen.fillStyle = this.painter.fill(frame);
		if (width < NARROWEST_LABEL_PX) {
			pen.fillRect(x, y, width > 3 ? width - 1 : width, height);
			return;
		}
		pen.globalAlpha = frame.depth < this.focus.depth ? 0.55 : 1;
		pen.beginPath();
		pen.roundRect(x, y, width - 1, height, 2.5);
		pen.fill();
		pen.fillStyle = this.painter.text(frame);
		pen.fillText(this.#label(frame, width), x + LABEL_MARGIN_PX, y + ROW_PX / 2);
		pen.globalAlpha = 1;
	}

	// Letter by letter from a table, as measureText() on every label of every frame drops frames.
	#fitting(text, room) {
		let length = 0;

		for (const letter of text) {
			if (!this.letters.has(letter)) this.letters.set(letter, this.pen.measureText(letter).width);
			room -= this.letters.get(letter);
			if (room < 0) break;
			length += letter.length;
		}
		return length;
	}

	#label(frame, width) {
		const room = width - 2 * LABEL_MARGIN_PX;
		const name = this.painter.name(frame);

		if (this.#fitting(name, room) === name.length) return name;
		if (!this.shorter.has(name)) this.shorter.set(name, shorterNames(name));

		const names = this.shorter.get(name);
		const whole = names.find((each) => this.#fitting(each, room) === each.length);
		const start = names.at(-1).slice(0, this.#fitting(names.at(-1), room - ELLIPSIS_PX));

		return whole ?? (start && `${start}…`);
	}

	frameAt(x, y) {
		const position = this.span.left + (x / this.width) * this.span.width;
		const depth = Math.floor((y + this.scroller.scrollTop) / ROW_PX);
		let frame = this.tree.root;

		while (frame && frame.depth < depth) {
			if ((frame.width / this.span.width) * this.width < NARROWEST_PX) return null;
			frame = this.tree.children(frame).find((child) => position < child.left + child.width);
		}
		return frame ?? null;
	}
}
