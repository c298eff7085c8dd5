// scene.js - all that follows from the state: weights, folded stacks, the zoom, the tree, the matches.
//
// The graph and the reversed graph each have a zoom. Each view shows only the stacks that pass through
// the other's, and the table those that pass through both, so a zoom holds when the view changes.
/* exported sceneOf */
/* global Change, Folding, Matches, Tree, Weights, findFunctions, nearestPath, profile */

const remembered = new Map();

// What compute() gave last time under this name, if the inputs are the same. Arrays go by their items.
function remember(name, inputs, compute) {
	const flat = inputs.map((input) => (Array.isArray(input) ? input.join() : input));
	const last = remembered.get(name);

	if (!last?.flat.every((input, i) => input === flat[i]))
		remembered.set(name, { flat, value: compute() });
	return remembered.get(name).value;
}

function weightsOf(state, view) {
	const { rank, process, thread, parked, time } = state;

	return remember(
		`weights ${view.id}`,
		[rank, process, thread, parked, time],
		() => new Weights(view, state),
	);
}

function zoomsOf({ zoom, reversedZoom }, { weights, widths, folding: { stacks } }) {
	const through = (members, path, reversed) =>
		path.length ? members.filter((stack) => stacks.startsWith(stack, path, reversed)) : members;
	const down = nearestPath(zoom, stacks, weights.members, { widths, reversed: false });
	const inZoom = through(weights.members, down, false);
	const up = nearestPath(reversedZoom, stacks, inZoom, { widths, reversed: true });

	return {
		zoom: down,
		reversedZoom: up,
		inZoom,
		inReversedZoom: through(weights.members, up, true),
		members: through(inZoom, up, true),
	};
}

function addTree(scene, state) {
	const {
		folding: { stacks },
		widths,
		reversed,
	} = scene;
	const members = reversed ? scene.inZoom : scene.inReversedZoom;
	const tree = remember(
		"tree",
		[stacks, members, widths, reversed],
		() => new Tree(stacks, members, scene),
	);
	const frame = tree.find(nearestPath(state.frame, stacks, scene.members, scene));

	scene.tree = tree;
	scene.focus = tree.find(reversed ? scene.reversedZoom : scene.zoom);
	scene.frame = frame.fn === state.function ? frame : null;
}

function sceneOf(state) {
	const view = profile.views.find(({ id }) => id === state.event);
	const weights = weightsOf(state, view);
	const folding = remember(
		"folding",
		[state.folded, state.hidden],
		() => new Folding(state.folded, state.hidden),
	);
	const scene = {
		view,
		weights,
		folding,
		reversed: state.show === "reversed",
		widths: state.before ? weights.earlier : weights.weights,
		wholeWidth: state.before ? weights.whole.earlier : weights.whole.weight,
		widthUnit: state.before ? view.earlier.unit : view.unit,
		change: profile.isDiff ? new Change(weights, state.shares) : null,
		totals: profile.views.map((each) => weightsOf(state, each).whole),
		found: state.search ? remember("found", [state.search], () => findFunctions(state.search)) : {},
	};

	Object.assign(
		scene,
		remember("zooms", [scene.widths, folding, state.zoom, state.reversedZoom], () =>
			zoomsOf(state, scene),
		),
	);
	if (state.show !== "functions") addTree(scene, state);
	scene.matches =
		scene.found.functions &&
		remember(
			"matches",
			[scene.found, scene.widths, folding, scene.reversed],
			() => new Matches(scene.found.functions, scene),
		);
	return scene;
}
