#!/usr/bin/env bats
# The shape of the source tree.
load helpers

# "FOLDER USED" for each folder of lib/ that includes another.
dependencies() {
	(cd "$ROOT/lib" && grep -roE --include='*.[ch]' '^#include "[a-z_]+/' .) |
		sed -E 's|^\./([a-z_]+)/.*:#include "([a-z_]+)/|\1 \2|' | sort -u
}

@test "the folders of lib/ depend one way" {
	dependencies >edges
	grep -qx 'stream base' edges
	tsort edges
}

@test "what runs inside a profiled program uses nothing of lib/ but lib/guest" {
	grep -rhoE '^#include "[a-z_]+/' "$ROOT"/*_inject "$ROOT/lib/guest" | sort -u >used
	grep -q guest/ used
	run -1 grep -vE '"(guest|[a-z]+_inject)/' used
}
