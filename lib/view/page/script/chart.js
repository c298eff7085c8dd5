// chart.js - draws a tree on a canvas the size of the window, and finds the frame at a point.
/* exported Chart */
/* global shorterNames */

const ROW_PX = 20;
const NARROWEST_PX = 1;
const NARROWEST_MOVING_PX = 6;
const NARROWEST_LABEL_PX = 28;
const LABEL_MARGIN_PX = 5;
const ELLIPSIS_PX = 8;
const ZOOM_MS = 160;
const MATCH_MARK_PX = 4;
const CALLERS_IN_SIGHT = 4;

class Chart {
	constructor(scroller, canvas, painter) {
		this.scroller = scroller;
		this.canvas = canvas;
		this.painter = painter;
		this.pen = canvas.getContext("2d");
		this.tree = null;
		this.focus = null; // the frame that is zoomed to
		this.selected = null;
		this.hovered = null;
		this.span = null; // what is shown now, on the way to the focus
		this.scrolled = 0; // scrollTop, which is too slow to read for every frame
		this.animation = 0;
		this.letters = new Map(); // their widths
		this.shorter = new Map(); // shorterNames() of each name
		scroller.addEventListener("scroll", () => this.draw());
		new ResizeObserver(() => this.tree && this.layOut()).observe(scroller);
	}

	show({ tree, focus, frame }) {
		this.selected = frame ?? null;
		this.hovered = null;
		if (!tree) {
			cancelAnimationFrame(this.animation);
			this.tree = null;
		} else if (tree === this.tree && focus === this.focus) {
			this.draw();
		} else if (tree === this.tree) {
			this.#zoom(focus);
		} else {
			cancelAnimationFrame(this.animation);
			this.tree = tree;
			this.focus = this.span = focus;
			this.layOut();
			this.scroller.scrollTop = (focus.depth - CALLERS_IN_SIGHT) * ROW_PX;
			if (frame) this.scrollTo(frame);
			else if (this.scroller.scrollTop !== this.scrolled) this.draw();
		}
	}

	#zoom(frame) {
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
				this.scrollTo(this.selected ?? frame);
			}
		};

		cancelAnimationFrame(this.animation);
		this.focus = frame;
		step();
	}

	hover(frame) {
		this.hovered = frame;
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
		this.#walk(
			Infinity,
			(frame) => (deepest = Math.max(deepest, frame.depth)),
			() => {},
		);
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
					visitCrowd(children[i], children.at(-1));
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
		if (!this.tree || !this.width) return;

		const { pen } = this;

		this.scrolled = this.scroller.scrollTop;
		pen.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
		pen.clearRect(0, 0, this.width, this.height);
		pen.font = `12px ${getComputedStyle(this.canvas).fontFamily}`;
		pen.textBaseline = "middle";

		const marks = [];

		this.#walk(
			(this.scrolled + this.height) / ROW_PX,
			(frame) => this.#drawFrame(frame, marks),
			(first, last) => this.#drawCrowd(first, last, marks),
		);
		// These come last, since they may be wider than the frames that they stand for.
		pen.fillStyle = this.painter.theme.match;
		for (const { x, y, width, height } of marks) {
			pen.fillRect(
				Math.min(x, this.width - MATCH_MARK_PX),
				y,
				Math.max(width, MATCH_MARK_PX),
				height,
			);
		}
		if (this.hovered) this.#outline(this.hovered, 1);
		if (this.selected) this.#outline(this.selected, 2);
	}

	#outline(frame, thickness) {
		const { x, y, width, height } = this.box(frame);
		const inset = thickness / 2;

		this.pen.strokeStyle = this.painter.theme.text;
		this.pen.lineWidth = thickness;
		this.pen.strokeRect(
			x + inset,
			y + inset,
			Math.max(width - 1 - thickness, 0.5),
			height - thickness,
		);
	}

	#drawCrowd(first, last, marks) {
		const box = this.box(first, last);
		const isInSight = last.left + last.width > this.span.left;

		if (box.y < -ROW_PX || !isInSight) return;
		this.pen.fillStyle = this.painter.theme.faded;
		this.pen.fillRect(box.x, box.y, box.width, box.height);
		if (this.painter.hasMatch(first, last)) marks.push({ ...box, width: 0 });
	}

	#drawFrame(frame, marks) {
		const { pen, painter } = this;
		const { x, y, width, height } = this.box(frame);

		if (y < -ROW_PX) return;

		const hidden = painter.hiddenMatch(frame);

		if (hidden)
			marks.push({
				x,
				y: y + height - MATCH_MARK_PX,
				width: hidden * width,
				height: MATCH_MARK_PX,
			});
		pen.fillStyle = painter.fill(frame);
		if (width < NARROWEST_LABEL_PX) {
			pen.fillRect(x, y, width > 3 ? width - 1 : width, height);
		} else {
			pen.beginPath();
			pen.roundRect(x, y, width - 1, height, 2.5);
			pen.fill();
			pen.fillStyle = painter.text(frame);
			pen.fillText(this.#label(frame, width), x + LABEL_MARGIN_PX, y + ROW_PX / 2);
		}
		// A function that was selected in a list has no one frame.
		if (!this.selected && frame.fn === painter.selected) this.#outline(frame, 2);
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
