#!/bin/bash
# A profile of 100,000 distinct stacks opens in under 2 s and zooms smoothly.
# shellcheck source=helpers.bash
. "$(dirname "$0")/helpers.bash"

# Stacks of 20 to 60 frames that part within the first 17, so that they share little: about
# 2.5 million frames in the graph, of 20,000 functions with names as long as C++ has.
[ -e stacks.folded ] || awk 'BEGIN {
	srand(1)
	for (stack = 0; stack < 100000; stack++) {
		line = "app"
		name = 0
		for (depth = 0; depth < 20 + stack % 41; depth++) {
			name = (name * 31 + 1 + (depth < 17 ? int(stack / 2 ^ depth) % 2 : int(rand() * 3))) % 20000
			line = line ";library::detail::Algorithm<Traits, Allocator>::function_" name
		}
		print line, 1 + int(100 * rand() ^ 4)
	}
}' >stacks.folded

perfpipe unfold --pid 1 stacks.folded >stacks.pp
measure 'perfpipe flame stacks.pp > stacks.html'
figure "flame: writing 100,000 stacks ($PEAK MiB)" "$WALL" s
figure "flame: the page's size" "$(calc "$(stat -c %s stacks.html) / 2 ^ 20")" MiB

export NODE_PATH=$ROOT/build/test-tools/lib/node_modules
if ! CHROMIUM=$(command -v chromium) || ! node -e 'require.resolve("playwright-core")' 2>/dev/null; then
	echo "Without Chromium and playwright-core the page is not timed."
	exit
fi
times=$(CHROMIUM=$CHROMIUM node "$ROOT/tests/browser/timing.js" stacks.html)
read -r open zoom reverse search <<<"$times"
figure "flame: opening the page in headless Chromium" "$open" ms '<=' 2000
figure "flame: the slowest frame of four zooms" "$zoom" ms '<=' 50
figure "flame: reversing" "$reverse" ms
figure "flame: searching" "$search" ms
