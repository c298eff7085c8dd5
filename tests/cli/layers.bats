#!/usr/bin/env bats
# The shape of the source tree.
load helpers

# "FOLDER USED" for each folder of lib/ that includes another.
dependencies() {
	grep -oE '^#include "[a-z_]+/' "$ROOT"/lib/*/*.[ch] |
		sed -E 's|.*/lib/([a-z_]+)/[^/]*:#include "([a-z_]+)/|\1 \2|' | sort -u
}

@test "the folders of lib/ depend one way" {
	dependencies >edges
	grep -qx 'stream base' edges
	tsort edges
}

@test "the injection library and lib/ share only the record layout" {
	same "$(grep -h '#include "cupti_inject/' "$ROOT"/lib/*/*.[ch] | sort -u)" \
		'#include "cupti_inject/layout.h"'
	cd "$ROOT/lib"
	for folder in */; do
		run -1 grep -r "#include \"$folder" "$ROOT/cupti_inject"
	done
}
