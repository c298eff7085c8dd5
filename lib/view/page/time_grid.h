/*
 * time_grid.h - weights by row and by time, in bounded memory.
 *
 * Time is cut into slices of one length, and a cell holds the weight that one row has in one slice.
 * Only cells with weight are kept. The length of the run is not known beforehand, so slices start
 * short, and whenever there are too many slices or cells, neighbours are joined in pairs. No weight
 * is lost or moved that way: the sum over any whole slices stays exact, and only the choice of
 * where a sum can start and end gets coarser.
 */
#pragma once

#include "view/profile.h"

struct time_cell {
	int64_t slice; /* it starts at this times slice_ns */
	uint64_t count, weight;
	uint32_t row;
};

/* Zeroed but for @most_cells is empty. */
struct time_grid {
	size_t most_cells; /* beyond the first of each row */
	int64_t slice_ns;  /* a power of two milliseconds; 0 until something is added */
	struct interval times;
	VEC(struct time_cell) cells;

	/* The rest is private. */
	VEC(uint32_t) latest; /* for each row, 1 more than the place of the cell last added to */
	size_t unsorted;
};

void time_grid_fini(struct time_grid *grid);

/* Spreads @weight evenly over @times. The @count goes to the first slice. */
void time_grid_add(struct time_grid *grid, uint32_t row, struct interval times, uint64_t count,
		   uint64_t weight);

/* Leaves one cell for each row and slice, sorted by row and then by slice. */
void time_grid_settle(struct time_grid *grid);

int64_t time_grid_slice_at(const struct time_grid *grid, int64_t time_ns);

/* The cells of @row in a settled grid, and in *@count how many there are. */
const struct time_cell *time_grid_row(const struct time_grid *grid, uint32_t row, size_t *count);
