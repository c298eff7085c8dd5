// table.js - the functions as a table that can be sorted, and that a search narrows.
/* exported table */
/* global baseName, figureOf, formatWeight, functionTable, make, makeButton,
	page, profile, redraw, sizeOf, swatch, ui */

const ROWS_AT_A_TIME = 200;
const COLUMNS = new Map([
	["own", ["Own", "In this function of yours and the library code that it called"]],
	["self", ["Self", "In this function itself"]],
	["total", ["Total", "In this function and all that it called"]],
	["name", ["Function", "Sort by name"]],
]);

function isMostlyShown({ shown, total }) {
	return shown >= (total.weight + total.earlier) / 2;
}

class FunctionTable {
	#limit = ROWS_AT_A_TIME;
	#all = {};
	#rows = [];

	start(painter) {
		this.painter = painter;
	}

	#sortedRows(state, scene, sort) {
		const { members, folding, found } = scene;
		const nameOf = ({ fn }) => profile.functions[fn].name;
		const byName = (a, b) => (nameOf(a) > nameOf(b)) - (nameOf(a) < nameOf(b));
		const bySize = (a, b, column) => sizeOf(scene, a[column]) - sizeOf(scene, b[column]);
		const compare =
			sort === "name" ? byName : (a, b) => bySize(a, b, sort) || bySize(a, b, "total");

		if (this.#all.members !== members || this.#all.folding !== folding) {
			this.#all = { members, folding, rows: functionTable(scene) };
		}
		return this.#all.rows
			.filter((row) => (state.search ? found.functions?.[row.fn] : isMostlyShown(row)))
			.sort((a, b) => (state.ascending ? compare(a, b) : compare(b, a)));
	}

	#heading(state, sort, column) {
		const [label, meaning] = COLUMNS.get(column);
		const ascending = column === sort ? !state.ascending : column === "name";
		const cell = make(
			`th.${column}`,
			makeButton("button", meaning, () => page.go({ sort: column, ascending }), label),
		);

		if (column === sort)
			cell.setAttribute("aria-sort", state.ascending ? "ascending" : "descending");
		return cell;
	}

	#amountCell(scene, column, amount) {
		const { view, weights, change } = scene;
		const weight = make("small", change && "to ", formatWeight(amount.weight, view.unit));
		const cell = make(`td.${column}`);

		if (amount.weight || amount.earlier) cell.append(figureOf(scene, amount), " ", weight);
		if (!change)
			cell.style.setProperty("--share", `${(100 * amount.weight) / weights.whole.weight}%`);
		return cell;
	}

	#row(state, scene, columns, figures) {
		const { functions, sites, texts } = profile;
		const { name, site } = functions[figures.fn];
		const where = baseName(texts[sites.file[site] || sites.binary[site]]);
		const cell = make(
			"td.name",
			swatch(this.painter.functionFill(figures.fn)),
			name,
			" ",
			make("small", !name.includes(where) && where),
		);
		const row = make(
			"tr",
			...columns.map((each) => this.#amountCell(scene, each, figures[each])),
			cell,
		);

		cell.title = name;
		row.setAttribute("aria-selected", figures.fn === state.function);
		row.addEventListener("click", () => page.go({ function: figures.fn, frame: [] }));
		return row;
	}

	draw(state, scene) {
		ui.table.hidden = state.show !== "functions";
		if (ui.table.hidden) return;

		const columns = state.folded ? ["own", "self", "total"] : ["self", "total"];
		const sort = [...columns, "name"].includes(state.sort) ? state.sort : columns[0];
		const rows = (this.#rows = this.#sortedRows(state, scene, sort));
		const showMore = () => {
			this.#limit += ROWS_AT_A_TIME;
			this.draw(state, scene);
		};

		this.#limit = Math.max(this.#limit, rows.findIndex(({ fn }) => fn === state.function) + 1);

		const headings = [...columns, "name"].map((each) => this.#heading(state, sort, each));
		const body = rows.slice(0, this.#limit).map((each) => this.#row(state, scene, columns, each));
		const rest = rows.length - body.length;

		redraw(
			ui.table,
			make("table", make("thead", make("tr", ...headings)), make("tbody", ...body)),
			rest > 0 &&
				makeButton("button.more", "", showMore, `Show more (${formatWeight(rest)} left)`),
		);
	}

	// Selects the row below or above.
	move(down) {
		const row = this.#rows[this.#rows.findIndex(({ fn }) => fn === page.state.function) + down];

		if (!row) return;
		page.go({ function: row.fn, frame: [] }, true);
		ui.table.querySelector("[aria-selected=true]").scrollIntoView({ block: "nearest" });
	}
}

const table = new FunctionTable();
