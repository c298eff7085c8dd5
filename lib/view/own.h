/*
 * own.h - the one rule for which code is the user's own.
 *
 * A profile is mostly other people's code: the kernel, the C library, an interpreter, installed
 * packages. Users can change only their own, so views charge a stack to its deepest frame there.
 *
 * The rule reads nothing but the profile, so it gives the same answer on any machine. Code is the
 * user's unless something says otherwise: where its binary is, where its source file is (for
 * templates, crates and packages that are compiled into the user's binary), or, failing a source
 * file, a name such as "std::sort" or "java.util.HashMap.get".
 */
#pragma once

#include "view/functions.h"
#include "view/patterns.h"

/* From the least to the most that it tells a user about a stack. */
enum code_owner {
	OWNER_SYSTEM,  /* the kernel, the C library, an interpreter or a VM; also what is no code */
	OWNER_LIBRARY, /* a standard library, or an installed package or program */
	OWNER_USER,
};

/* The option of every view. @target is a struct cli_words. */
#define CLI_OWN(target) \
	CLI_WORDS("own", 0, "REGEX", target, "your own code: its files, binaries or functions")

struct own;

/*
 * Borrows @functions. @patterns, or failing those $PERFPIPE_OWN, replace the rule: the user's code
 * is then what has a matching source file, binary or name. NULL is no patterns. Returns NULL and
 * fills @err if one is bad.
 */
struct own *own_new(struct functions *functions, const struct cli_words *patterns,
		    struct error *err);
void own_free(struct own *own);
DEFINE_AUTO(own)

/* Each site is judged once. */
enum code_owner own_site_owner(struct own *own, site_id site);
enum code_owner own_frame_owner(struct own *own, frame_id frame);

/* The depth of @stack down to and with its deepest frame of @least or above; 0 if it has none. */
size_t own_depth(struct own *own, struct stack stack, enum code_owner least);

/*
 * The index in @stack of what the user's code called last, or its depth if that is nothing. Under a
 * script that is the first frame of a library, past the interpreter and any decorators.
 */
size_t own_callee(struct own *own, struct stack stack);
