// page.js - holds the state, and redraws every part of the page when it changes.
//
// A control never changes another. It calls go(), which puts the new state in the address, works out the
// scene that follows from it, and has each part draw that. So Back and a link take the same way.
/* global Painter, drawDetails, graph, header, onKey, profile, readAddress, sceneOf, table, timeline,
	toolbar, ui, writeAddress */

class Page {
	state = readAddress();
	scene = null;
	painter = new Painter();

	go(changes, isSmallStep = false) {
		this.state = { ...this.state, ...changes };
		writeAddress(this.state, isSmallStep);
		this.#draw();
	}

	// The scene as it would be after some changes.
	sceneWith(changes) {
		return sceneOf({ ...this.state, ...changes });
	}

	#draw() {
		if (!profile.views.length) return;

		const { state, painter } = this;
		const scene = (this.scene = painter.scene = sceneOf(state));

		painter.selected = state.function;
		drawDetails(state, scene);
		for (const part of [header, toolbar, timeline, table, graph]) part.draw(state, scene);
	}

	#setTheme(dark) {
		document.documentElement.dataset.theme = dark ? "dark" : "light";
		this.painter.readTheme();
		this.#draw();
	}

	toggleTheme() {
		this.#setTheme(document.documentElement.dataset.theme !== "dark");
	}

	#listen() {
		for (const part of [toolbar, timeline, table, graph]) part.start(this.painter);
		document.addEventListener("keydown", onKey);
		addEventListener("popstate", () => {
			this.state = readAddress();
			this.#draw();
		});
	}

	start() {
		const dark = matchMedia("(prefers-color-scheme: dark)");

		header.start();
		if (profile.views.length) {
			this.#listen();
		} else {
			document.body.classList.add("nothing");
			ui.empty.textContent = `Nothing to draw: ${profile.whyEmpty}.`;
			ui.notes.open = true;
		}
		this.#setTheme(dark.matches);
		dark.addEventListener("change", () => this.#setTheme(dark.matches));
		ui.chart.focus({ preventScroll: true });
	}
}

const page = new Page();

page.start();
