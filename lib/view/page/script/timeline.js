// timeline.js - the event over time, a strip for each thread and GPU stream, and the choice of a time.
//
// A time is [first slice, slice after the last]. Only whole slices can be chosen, since the page knows
// no more than which slice a weight is in, and so every figure for the chosen time is exact.
/* exported describeTime, timeline */
/* global formatMoment, make, makeButton, page, profile, redraw, setPressed, swatch, tracks, ui */

const MOST_STRIPS = 48;
const DRAG_PX = 4;
const TICK_PX = 90;
const KEY_STEPS = 20; // an arrow key moves by this part of the timeline

// A CPU sample is an instant, and is drawn for as long as it stands for.
const SAMPLE_NS = Math.min(
	profile.duration / 10,
	profile.events.find(({ kind, unit }) => kind === "cpu" && unit === "ns")?.grain ?? 0,
);

// From the bottom of a strip up. Waiting for the GPU is also running or waiting, so it covers them.
const LAYERS = [
	{ kinds: ["cpu", "other"], colour: "running", name: "running" },
	{ kinds: ["gpu"], colour: "gpu", name: "GPU busy" },
	{ kinds: ["wait"], colour: "waiting", name: "waiting" },
	{ kinds: ["gpu-wait"], colour: "blocked", name: "waiting for the GPU", covers: true },
];

function momentOf(slice) {
	return Math.max(
		0,
		Math.min(profile.duration, profile.slices.start + slice * profile.slices.length),
	);
}

function describeTime([from, to]) {
	return [from, to].map((slice) => formatMoment(momentOf(slice), profile.slices.length)).join(" to ");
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

	// Adds to the mean rate in each column of pixels. Without slices, there is a weight for every one.
	#addRates(rates, { start, length }, { kind, slices, weights }) {
		const lasting = Math.max(length, kind === "cpu" ? SAMPLE_NS : 0);

		weights.forEach((weight, i) => {
			const from = start + (slices?.[i] ?? i) * length;
			const left = this.#fractionAt(from) * rates.length;
			const right = this.#fractionAt(from + lasting) * rates.length;

			for (let x = Math.max(0, Math.floor(left)); x < Math.min(right, rates.length); x++) {
				rates[x] += (weight / lasting) * (Math.min(right, x + 1) - Math.max(left, x));
			}
		});
		return rates;
	}

	// layers are { rates, colour, covers }. A rate of `full` fills the strip's height.
	#paint(canvas, layers, full) {
		const pen = canvas.getContext("2d");
		const below = new Float64Array(layers[0].rates.length);

		canvas.width = below.length;
		canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
		for (const { rates, colour, covers } of layers) {
			pen.fillStyle = this.painter.theme[colour];
			rates.forEach((rate, x) => {
				const height = rate ? Math.max(1, Math.min(1, rate / full) * canvas.height) : 0;

				if (height)
					pen.fillRect(x, canvas.height - (covers ? 0 : below[x]) - height, 1, height);
				below[x] += height;
			});
		}
	}

	#paintEvent(canvas, columns, { view: { kind }, weights, matches }) {
		const ratesOf = (bySlice) =>
			this.#addRates(new Float64Array(columns), profile.slices, { kind, weights: bySlice });
		const layers = [{ rates: ratesOf(weights.bySlice), colour: matches ? "waiting" : "accent" }];

		if (matches)
			layers.push({
				rates: ratesOf(weights.slicesOf(matches.has)),
				colour: "match",
				covers: true,
			});
		this.#paint(canvas, layers, Math.max(...layers[0].rates));
	}

	#paintTrack(canvas, columns, { activities }) {
		const layers = LAYERS.map((layer) => ({ ...layer, rates: new Float64Array(columns) }));

		for (const activity of activities) {
			const { rates } = layers.find(({ kinds }) => kinds.includes(activity.kind));

			this.#addRates(rates, profile.activitySlices, activity);
		}
		this.#paint(
			canvas,
			layers,
			activities.every(({ isTime }) => isTime) ? 1 : Math.max(...layers[0].rates),
		);
	}

	// Main threads and GPU streams first, and the busiest of each.
	#tracksShown({ rank, process, thread }) {
		const order = (track) => (track.id === thread) * 4 + Boolean(track.isGpu || track.isMain) * 2;
		const busiest = [...tracks.values()]
			.filter(
				(track) =>
					track.activities.length &&
					(!rank || track.rank === rank) &&
					(!process || track.process.id === process),
			)
			.sort((a, b) => b.running - a.running);
		const chosen = new Set(busiest.toSorted((a, b) => order(b) - order(a)).slice(0, MOST_STRIPS));

		return busiest
			.filter((track) => chosen.has(track))
			.sort((a, b) => Boolean(b.isGpu) - Boolean(a.isGpu));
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
		const shown = this.#tracksShown(state);
		const columns = Math.round(width * devicePixelRatio);
		const labelOf = ({ id, name }) =>
			setPressed(
				makeButton(
					"button",
					`Show only ${name}`,
					() => page.go({ thread: page.state.thread === id ? "" : id }),
					name,
				),
				state.thread === id,
			);
		const kinds = shown.flatMap(({ activities }) => activities.map(({ kind }) => kind));

		redraw(
			ui.tracks,
			make("strong", scene.view.label),
			make("canvas.event"),
			...shown.flatMap((track) => [labelOf(track), make("canvas")]),
		);

		const [event, ...strips] = ui.tracks.querySelectorAll("canvas");

		this.#paintEvent(event, columns, scene);
		strips.forEach((canvas, i) => this.#paintTrack(canvas, columns, shown[i]));
		ui.layers.replaceChildren(
			...LAYERS.filter((layer) => layer.kinds.some((kind) => kinds.includes(kind))).map(
				({ colour, name }) => make("span", swatch(`var(--${colour})`), name),
			),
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
		const inputs = [
			event,
			rank,
			process,
			thread,
			parked,
			search,
			`${magnified}`,
			width,
			this.painter.theme,
		];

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
		let time = null;

		if (press.button || press.clientX < ui.axis.getBoundingClientRect().x) return;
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
