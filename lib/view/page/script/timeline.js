// timeline.js - the event over time, a strip for each thread and GPU stream, and the choice of a time.
//
// A time is [first slice, slice after the last]. Only whole slices can be chosen, since the page knows
// no more than which slice a weight is in, and so every figure for the chosen time is exact.
/* exported describeTime, timeline */
/* global LAYERS, Strip, formatMoment, make, makeButton, page, profile, redraw, setPressed, swatch,
	tracks, ui */

const MOST_STRIPS = 48;
const DRAG_PX = 4;
const TICK_PX = 90;
const KEY_STEPS = 20; // an arrow key moves by this part of the timeline

function momentOf(slice) {
	return Math.max(
		0,
		Math.min(profile.duration, profile.slices.start + slice * profile.slices.length),
	);
}

function describeTime([from, to]) {
	return [from, to].map((slice) => formatMoment(momentOf(slice), profile.slices.length)).join(" to ");
}

// GPU streams and then threads, the busiest first. If there are too many, main threads are kept.
function tracksShown({ rank, process, thread }) {
	const passes = (track) =>
		(!rank || track.rank === rank) && (!process || track.process.id === process);
	const claim = (track) => 2 * (track.id === thread) + Boolean(track.isGpu || track.isMain);

	return [...tracks.values()]
		.filter((track) => track.activities.length && passes(track))
		.sort((a, b) => claim(b) - claim(a) || b.running - a.running)
		.slice(0, MOST_STRIPS)
		.sort((a, b) => Boolean(b.isGpu) - Boolean(a.isGpu) || b.running - a.running);
}

function trackLabel({ id, name }, { thread }) {
	const toggle = () => page.go({ thread: thread === id ? "" : id });

	return setPressed(makeButton("button", `Show only ${name}`, toggle, name), thread === id);
}

class Timeline {
	#shown = [0, 1]; // the times at the left and right edges
	#drawnFor = [];

	start(painter) {
		this.painter = painter;
		ui.timeline.hidden = profile.sliceCount < 2;
		ui.timeline.open = innerWidth > 700 && innerHeight > 560;
		ui.strips.addEventListener("pointerdown", (event) => this.#startDrag(event));
		ui.strips.addEventListener("keydown", (event) => this.#onKey(event));
		new ResizeObserver(() => this.draw(page.state, page.scene)).observe(ui.axis);
	}

	#fractionAt(ns) {
		return (ns - this.#shown[0]) / (this.#shown[1] - this.#shown[0]);
	}

	#drawAxis(width) {
		const [from, to] = this.#shown;
		const least = ((to - from) * TICK_PX) / width;
		const step = [1, 2, 5, 10]
			.map((times) => times * 10 ** Math.floor(Math.log10(least)))
			.find((each) => each >= least);
		const ticks = [];

		for (let ns = Math.ceil(from / step) * step; ns < to - least / 2; ns += step) {
			ticks.push(make("span", formatMoment(ns, step)));
			ticks.at(-1).style.left = `${100 * this.#fractionAt(ns)}%`;
		}
		ui.axis.replaceChildren(...ticks);
	}

	#drawStrips(state, scene, width) {
		const shown = tracksShown(state);
		const kinds = new Set(shown.flatMap(({ activities }) => activities.map(({ kind }) => kind)));
		const layers = LAYERS.filter((layer) => layer.kinds.some((kind) => kinds.has(kind)));
		const rows = shown.flatMap((track) => [trackLabel(track, state), make("canvas")]);

		redraw(ui.tracks, make("strong", scene.view.label), make("canvas.event"), ...rows);
		ui.tracks.querySelectorAll("canvas").forEach((canvas, i) => {
			const strip = new Strip(canvas, this.#shown, this.painter.theme);

			if (i) strip.paintTrack(shown[i - 1]);
			else strip.paintEvent(scene);
		});
		redraw(
			ui.layers,
			...layers.map(({ colour, name }) => make("span", swatch(`var(--${colour})`), name)),
		);
		this.#drawAxis(width);
	}

	#drawChoice(time) {
		const [left, right] = (time ?? [0, 0]).map(
			(slice) => `${100 * Math.max(0, Math.min(1, this.#fractionAt(momentOf(slice))))}%`,
		);

		ui.choice.hidden = !time;
		ui.choice.style.setProperty("--left", left);
		ui.choice.style.setProperty("--right", right);
		ui.chosen.textContent = time ? describeTime(time) : "drag to choose a time";
	}

	draw(state, scene) {
		if (ui.timeline.hidden) return;

		const width = ui.axis.clientWidth;
		const { event, rank, process, thread, parked, search, magnified } = state;
		const chosen = JSON.stringify([event, rank, process, thread, parked, search, magnified]);
		const inputs = [chosen, width, this.painter.theme];

		this.#shown = (magnified ?? [0, profile.sliceCount]).map(momentOf);
		if (width && inputs.some((input, i) => input !== this.#drawnFor[i]))
			this.#drawStrips(state, scene, width);
		this.#drawnFor = inputs;
		this.#drawChoice(state.time);
	}

	#sliceUnder({ clientX }) {
		const { x, width } = ui.axis.getBoundingClientRect();
		const [from, to] = this.#shown;
		const ns = from + Math.max(0, Math.min(1, (clientX - x) / width)) * (to - from);

		return Math.min(
			profile.sliceCount - 1,
			Math.floor((ns - profile.slices.start) / profile.slices.length),
		);
	}

	// A press that does not move chooses all the time again.
	#startDrag(press) {
		const ended = new AbortController();
		const listen = (type, action) =>
			ui.strips.addEventListener(type, action, { signal: ended.signal });
		const { left, right } = ui.axis.getBoundingClientRect();
		let time = null;

		// The names are on one side, and the scroll bar on the other.
		if (press.button || press.clientX < left || press.clientX > right) return;
		ui.strips.setPointerCapture(press.pointerId);
		listen("pointermove", (move) => {
			const ends = [press, move].map((event) => this.#sliceUnder(event));

			if (!time && Math.abs(move.clientX - press.clientX) < DRAG_PX) return;
			time = [Math.min(...ends), Math.max(...ends) + 1];
			this.#drawChoice(time);
		});
		listen("pointerup", () => page.go({ time }));
		listen("lostpointercapture", () => {
			ended.abort();
			this.#drawChoice(page.state.time);
		});
	}

	// The arrows move the chosen time, and with Shift its end.
	#onKey(event) {
		const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
		const [first, last] = page.state.magnified ?? [0, profile.sliceCount];
		const step = Math.ceil((last - first) / KEY_STEPS);

		if (!direction || event.altKey || event.metaKey) return;
		event.preventDefault();
		event.stopPropagation();

		const [from, to] = page.state.time ?? [first, first + step];
		const by = page.state.time ? Math.min(direction * step, profile.sliceCount - to) : 0;
		const time = event.shiftKey
			? [from, Math.max(from + 1, to + by)]
			: [from, to].map((slice) => slice + Math.max(by, -from));

		page.go({ time }, Boolean(page.state.time));
	}

	toggleMagnified() {
		const { time, magnified } = page.state;

		page.go({ magnified: `${time}` === `${magnified}` ? null : time });
	}
}

const timeline = new Timeline();
