// graph.js - what the pointer, a finger and the keys do in the flame graph.
/* exported graph */
/* global Chart, Tip, frameRows, page, profile, ui */

// A match is zoomed to until it is at least this much of the graph's width.
const MATCH_SHARE = 0.04;

// What to zoom to so that a frame is plain to see. That is the present focus if it will do.
function surroundings(frame, focus) {
	const isPlainIn = (around) => frame.width >= MATCH_SHARE * around.width;
	let around = frame;

	if (frame.left >= focus.left && frame.left < focus.left + focus.width && isPlainIn(focus))
		return focus;
	while (around.parent && isPlainIn(around.parent)) around = around.parent;
	return around;
}

class Graph {
	#places = null; // of the search's matches, while Enter steps through them

	start(painter) {
		this.chart = new Chart(ui.chart, ui.canvas, painter);
		this.tip = new Tip(ui.tip);
		ui.canvas.addEventListener(
			"pointerdown",
			(event) => (this.isTouch = event.pointerType === "touch"),
		);
		ui.canvas.addEventListener("pointermove", (event) => this.#point(event));
		ui.canvas.addEventListener("pointerleave", () => this.#hover(null));
		ui.canvas.addEventListener("click", (event) => this.#click(event));
		// After a scroll another frame is under the pointer.
		document.addEventListener("scroll", () => this.#hover(null), true);
	}

	draw(state, scene) {
		ui.chart.hidden = !scene.tree;
		this.tip.hide();
		this.chart.show(scene);
		this.#showStatus(scene.frame);
		if (scene.frame) this.#uncover(scene.frame);
	}

	// On a narrow screen the details lie over the foot of the page.
	#uncover(frame) {
		const { y, height } = this.chart.box(frame);
		const covered =
			ui.canvas.getBoundingClientRect().y + y + 2 * height - ui.details.getBoundingClientRect().y;

		if (covered > 0 && getComputedStyle(ui.details).position === "fixed") scrollBy(0, covered);
	}

	#showStatus(frame) {
		const rows = frame ? frameRows(page.scene, frame) : [];
		const figures = rows.map(([term, value]) => `${term.toLowerCase()} ${value}`).join(", ");

		ui.status.textContent = frame
			? `${profile.functions[frame.fn]?.name ?? "all"}: ${figures}`
			: "";
	}

	#hover(frame) {
		if (frame === this.chart.hovered) return;
		this.chart.hover(frame);
		ui.canvas.style.cursor = frame ? "pointer" : "";
		if (frame) this.tip.describe(page.scene, frame);
		else this.tip.hide();
	}

	#frameUnder({ clientX, clientY }) {
		const { x, y } = ui.canvas.getBoundingClientRect();

		return this.chart.frameAt(clientX - x, clientY - y);
	}

	#point(event) {
		if (event.pointerType === "touch") return;
		this.#hover(this.#frameUnder(event));
		if (this.chart.hovered) this.tip.showAt(event.clientX, event.clientY);
	}

	// A finger cannot hover, so its first tap only selects.
	#click(event) {
		const frame = this.#frameUnder(event);
		const onlySelects = this.isTouch && frame?.parent && frame !== page.scene.frame;

		page.go({ ...this.#selecting(frame), ...(frame && !onlySelects && this.#zooming(frame)) });
	}

	#selecting(frame) {
		return frame?.parent
			? { function: frame.fn, frame: frame.path }
			: { function: null, frame: [] };
	}

	#zooming(frame) {
		return { [page.scene.reversed ? "reversedZoom" : "zoom"]: frame.path };
	}

	zoomIn() {
		if (page.scene.frame) page.go(this.#zooming(page.scene.frame));
	}

	zoomOut() {
		if (page.scene.focus?.parent) page.go(this.#zooming(page.scene.focus.parent));
	}

	// Selects the caller, the widest callee or a neighbour. Leaving the zoomed frame zooms there.
	move(down, right) {
		const { tree, focus, frame: selected } = page.scene;
		const from = selected ?? focus;
		const siblings = from.parent ? tree.children(from.parent) : [];
		const above = down < 0 ? from.parent : tree.children(from)[0];
		const frame = down ? above : siblings[siblings.indexOf(from) + right];

		if (!frame) return;
		page.go(
			{ ...this.#selecting(frame), ...(frame.depth <= focus.depth && this.#zooming(frame)) },
			true,
		);
		this.chart.scrollTo(frame);
	}

	// Which match is selected and how many there are, once Enter has gone to one.
	matchPosition(state) {
		const places = this.#places;

		return places?.key === this.#placesKey(state) ? [places.at + 1, places.list.length] : null;
	}

	#placesKey({ search, event, show, time, rank, process, thread, parked, before }) {
		return JSON.stringify([search, event, show, time, rank, process, thread, parked, before]);
	}

	// Selects the next match, after undoing whatever hides it.
	goToMatch(step) {
		if (!page.scene.matches?.stacks.length) return;
		if (!page.scene.tree) page.go({ show: "graph" });
		if (!this.matchPosition(page.state)) {
			this.#places = { key: this.#placesKey(page.state), list: page.scene.matches.places() };
		}

		const places = this.#places;
		const from = places.at ?? (step > 0 ? -1 : 0);

		places.at = (from + step + places.list.length) % places.list.length;

		const changes = this.#revealing(places.list[places.at]);
		const { tree, focus, matches, folding } = page.sceneWith(changes);
		const frame = tree.find(matches.pathTo(places.list[places.at], folding));
		const around = surroundings(frame, focus);

		page.go({ ...changes, ...this.#selecting(frame), ...this.#zooming(around) }, places.at > 0);
		this.chart.scrollTo(page.scene.frame ?? page.scene.focus);
	}

	#revealing({ stack, at }) {
		const { state, scene } = page;
		const { kind } = profile.functions[profile.stacks.functionOf[profile.stacks.sites[at]]];
		const changes = { hidden: state.hidden.filter((each) => each !== kind) };

		if (!scene.tree.order.includes(stack)) changes[scene.reversed ? "zoom" : "reversedZoom"] = [];
		if (!page.sceneWith(changes).folding.keeps(at)) changes.folded = false;
		return changes;
	}
}

const graph = new Graph();
