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

// The GPU's time if there is any. Otherwise the first event, unless waiting is most of the story: for
// half of the time nothing ran, or in a diff, the waiting changed more than the running.
function openingView(time) {
	const { views, duration, slices } = profile;
	const [gpu, wait] = ["gpu", "wait"].map((kind) => views.find((view) => view.kind === kind));
	const wall = views.find(({ event }) => event === "wall");

	if (gpu || !wall || !wait) return gpu ?? views[0];
	if (profile.isDiff) {
		const change = ({ weight, earlier }) => Math.abs(weight - earlier.weight);

		return change(wait) > change(views[0]) ? wall : views[0];
	}

	const running = new Weights(views[0], { time }).whole.weight;

	return running < (time ? (time[1] - time[0]) * slices.length : duration) / 2 ? wall : views[0];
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
