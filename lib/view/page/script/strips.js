// strips.js - paints one row of the timeline: how much of something there was in each column of pixels.
/* exported LAYERS, Strip */
/* global profile */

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

class Strip {
	// shown is the times at its left and right edges, and theme a Painter's.
	constructor(canvas, shown, theme) {
		canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
		canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
		Object.assign(this, { canvas, shown, theme });
	}

	#columnAt(ns) {
		return ((ns - this.shown[0]) / (this.shown[1] - this.shown[0])) * this.canvas.width;
	}

	// The mean rate in each column, of some activities. One with no slices has a weight for every slice.
	#ratesOf(activities, { start, length }) {
		const rates = new Float64Array(this.canvas.width);

		for (const { kind, slices, weights } of activities) {
			const lasting = Math.max(length, kind === "cpu" ? SAMPLE_NS : 0);

			weights.forEach((weight, i) => {
				const from = start + (slices?.[i] ?? i) * length;
				const [left, right] = [this.#columnAt(from), this.#columnAt(from + lasting)];

				for (let x = Math.max(0, Math.floor(left)); x < Math.min(right, rates.length); x++) {
					rates[x] += (weight / lasting) * (Math.min(right, x + 1) - Math.max(left, x));
				}
			});
		}
		return rates;
	}

	// layers are { rates, colour, covers }. A rate of `full` fills the strip's height.
	#paint(layers, full) {
		const { width, height } = this.canvas;
		const pen = this.canvas.getContext("2d");
		const below = new Float64Array(width);

		for (const { rates, colour, covers } of layers) {
			pen.fillStyle = this.theme[colour];
			rates.forEach((rate, x) => {
				if (!rate) return;

				const bar = Math.max(1, Math.min(1, rate / full) * height);

				pen.fillRect(x, height - (covers ? 0 : below[x]) - bar, 1, bar);
				below[x] += bar;
			});
		}
	}

	// The event that is shown, as tall as its peak, with the part of it that a search matches.
	paintEvent({ view: { kind }, weights, matches }) {
		const ratesOf = (bySlice) => this.#ratesOf([{ kind, weights: bySlice }], profile.slices);
		const all = { rates: ratesOf(weights.bySlice), colour: matches ? "waiting" : "accent" };
		const matched = matches && {
			rates: ratesOf(weights.slicesOf(matches.has)),
			colour: "match",
			covers: true,
		};

		this.#paint(matched ? [all, matched] : [all], Math.max(...all.rates));
	}

	// A thread or a stream fills the height while it is busy all the time, or with cycles, at its peak.
	paintTrack({ activities }) {
		const layers = LAYERS.map((layer) => {
			const inLayer = activities.filter(({ kind }) => layer.kinds.includes(kind));

			return { ...layer, rates: this.#ratesOf(inLayer, profile.activitySlices) };
		});

		this.#paint(
			layers,
			activities.every(({ isTime }) => isTime) ? 1 : Math.max(...layers[0].rates),
		);
	}
}
