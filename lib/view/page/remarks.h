/* remarks.h - what the page and the picture both say in words: a title, losses and notes. */
#pragma once

#include "view/page/flame.h"

/* Sentences, few enough to show: the last may say how many more there are. */
struct remarks {
	VEC(name_id) shown;
	size_t count;
};

void remarks_fini(struct remarks *remarks);

struct remarks remarks_of_losses(const struct flame *flame);
struct remarks remarks_of_notes(const struct flame *flame);

/* Appends the title that was given, or else one that tells this profile from others. */
void flame_add_title(const struct flame *flame, struct buf *to);

/*
 * Appends "python train.py" for "/usr/bin/python -u src/train.py --token=abc". Pages are made to
 * be sent to others, and arguments can hold secrets, so they get the program and its script alone.
 */
void add_short_command(struct buf *to, struct slice command_line);
