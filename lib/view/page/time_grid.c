#include "view/page/time_grid.h"

#include "base/number.h"

/* A 64th of a millisecond, so that doubling it leads to whole ones. */
#define SHORTEST_SLICE_NS 15625
#define MOST_SLICES 4096
#define FEWEST_SLICES 4

void time_grid_fini(struct time_grid *grid)
{
	vec_fini(&grid->cells);
	vec_fini(&grid->latest);
}

static int64_t divide_down(int64_t value, int64_t by)
{
	return value / by - (value % by < 0);
}

int64_t time_grid_slice_at(const struct time_grid *grid, int64_t time_ns)
{
	return divide_down(time_ns, grid->slice_ns);
}

static int64_t slice_count(const struct time_grid *grid)
{
	return time_grid_slice_at(grid, grid->times.last_ns - 1) -
	       time_grid_slice_at(grid, grid->times.first_ns) + 1;
}

static void double_slices(struct time_grid *grid)
{
	grid->slice_ns *= 2;
	vec_for_each(&grid->cells, cell)
		cell->slice = divide_down(cell->slice, 2);
}

static void add_to_cell(struct time_cell *cell, const struct time_cell *more)
{
	cell->count = number_add(cell->count, more->count);
	cell->weight = number_add(cell->weight, more->weight);
}

/* Joins the sorted cells of one row and slice. Returns how many are not the first of their row. */
static size_t join_cells(struct time_grid *grid)
{
	size_t kept = 0, rows = 0;

	vec_for_each(&grid->cells, cell) {
		struct time_cell *last = kept ? &grid->cells.items[kept - 1] : NULL;

		rows += !last || last->row != cell->row;
		if (last && last->row == cell->row && last->slice == cell->slice)
			add_to_cell(last, cell);
		else
			grid->cells.items[kept++] = *cell;
		grid->latest.items[cell->row] = (uint32_t)kept;
	}
	grid->cells.len = kept;
	return kept - rows;
}

static int compare_cells(const void *left, const void *right)
{
	const struct time_cell *a = left, *b = right;

	return COMPARE(a->row, b->row) ?: COMPARE(a->slice, b->slice);
}

void time_grid_settle(struct time_grid *grid)
{
	vec_sort(&grid->cells, compare_cells);
	grid->unsorted = 0;
	while (join_cells(grid) > grid->most_cells && slice_count(grid) > FEWEST_SLICES)
		double_slices(grid);
}

/* Samples come nearly in the order of time, so most belong to the cell that their row last had. */
static void add_cell(struct time_grid *grid, struct time_cell cell)
{
	uint32_t *latest = vec_at(&grid->latest, cell.row);

	if (*latest && grid->cells.items[*latest - 1].slice == cell.slice) {
		add_to_cell(&grid->cells.items[*latest - 1], &cell);
	} else if (cell.weight || cell.count) {
		vec_push(&grid->cells, cell);
		*latest = (uint32_t)grid->cells.len;
		grid->unsorted++;
	}
}

static void widen(struct time_grid *grid, struct interval times)
{
	if (!grid->slice_ns) {
		grid->slice_ns = SHORTEST_SLICE_NS;
		grid->times = times;
	}
	interval_widen(&grid->times, times);
	while (interval_ns(grid->times) / MOST_SLICES > (uint64_t)grid->slice_ns)
		double_slices(grid);
}

void time_grid_add(struct time_grid *grid, uint32_t row, struct interval times, uint64_t count,
		   uint64_t weight)
{
	times.last_ns = MAX(times.last_ns, times.first_ns + 1);
	widen(grid, times);

	int64_t slice = time_grid_slice_at(grid, times.first_ns);
	uint64_t given = 0;

	for (; (slice + 1) * grid->slice_ns < times.last_ns; slice++, count = 0) {
		uint64_t so_far_ns = (uint64_t)((slice + 1) * grid->slice_ns - times.first_ns);
		uint64_t due =
			(uint64_t)((unsigned __int128)weight * so_far_ns / interval_ns(times));

		add_cell(grid, (struct time_cell){ slice, count, due - given, row });
		given = due;
	}
	add_cell(grid, (struct time_cell){ slice, count, weight - given, row });
	if (grid->unsorted > MAX(grid->most_cells, grid->latest.len))
		time_grid_settle(grid);
}

const struct time_cell *time_grid_row(const struct time_grid *grid, uint32_t row, size_t *count)
{
	size_t end = row < grid->latest.len ? grid->latest.items[row] : 0, start = end;

	while (start && grid->cells.items[start - 1].row == row)
		start--;
	*count = end - start;
	return *count ? &grid->cells.items[start] : NULL;
}
