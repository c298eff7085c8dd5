// opening.js - what the page shows first: the event, the time and the frames most likely to answer.
/* exported opening */
/* global Weights, lastOwnSite, profile */

// The page opens folded if this much of its first view is under the user's code, as in view.c.
const OWN_SHARE_TO_FOLD = 0.25;

// The whole slices between start-up and exit, or null if the run has neither.
function steadyTime() {
	const { steadyMs, slices, sliceCount } = profile;

	if (!steadyMs) return null;

	const [start, end] = steadyMs.map((ms) => (ms * 1e6 - slices.start) / slices.length);
	const time = [steadyMs[0] ? Math.ceil(start) : 0, Math.min(Math.floor(end), sliceCount)];

	return time[0] < time[1] ? time : null;
}

// Waiting for a free CPU says that the machine is busy, and not that the program is held up.
function runnableWeight(wait, time) {
	const { stacks, functions } = profile;
	const weights = new Weights(wait, { time });
	const isRunnable = (stack) => functions[stacks.functionAt(stack, 1, true)]?.name === "[runnable]";

	return weights.sum(weights.members.filter(isRunnable)).weight;
}

// The view that has most of the story. With a GPU that is its work, or its idle time if that is longer.
// Otherwise it is the first event, or the wall time if for half of the run nothing could run. In a diff it is
// what changed more.
function openingView(time) {
	const { views, duration, slices, isDiff } = profile;
	const [gpu, idle, wait] = ["gpu", "gpu-idle", "wait"].map((kind) =>
		views.find((view) => view.kind === kind),
	);
	const wall = views.find(({ event }) => event === "wall");
	const sizeOf = (view) => {
		const { weight, earlier } = new Weights(view, { time }).whole;

		return Math.abs(weight - earlier);
	};

	if (gpu) return idle && sizeOf(idle) > sizeOf(gpu) ? idle : gpu;
	if (!wall || !wait) return views[0];

	const length = time ? (time[1] - time[0]) * slices.length : duration;

	return sizeOf(views[0]) + runnableWeight(wait, time) < (isDiff ? sizeOf(wait) : length / 2)
		? wall
		: views[0];
}

function opensFolded(view, time) {
	if (!view || !profile.canFold) return false;

	const weights = new Weights(view, { time });
	const own = weights.sum(weights.members.filter((stack) => lastOwnSite(stack) >= 0));

	return own.weight >= OWN_SHARE_TO_FOLD * weights.whole.weight;
}

function chooseOpening() {
	const time = steadyTime();
	const view = openingView(time);

	return { time, event: view?.id, folded: opensFolded(view, time) };
}

const opening = chooseOpening();
