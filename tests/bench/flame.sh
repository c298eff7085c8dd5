#!/bin/bash
# A page of 100,000 distinct stacks opens in 2 s. That of ten minutes of training has 5 MB and opens in 1 s.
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

# Ten minutes of training. Each step of a quarter of a second has 2,000 kernels on stacks of their own, and
# the two threads have 1,000 samples a second between them, on 40,000 stacks of 60 to 100 frames.
[ -e training.pp ] || awk -v OFS='\t' 'function stack(id, leaf, depth,    frames, name, at) {
	frames = 1
	for (at = 1; at < depth; at++) {
		name = (name * 31 + 1 + (at % 5 ? 0 : int(id / 2 ^ (at / 5 - 1)) % 2)) % (at < 40 ? 1500 : 12000)
		frames = frames "," (at < 12 ? 2 + name % 100 : 102 + name)
	}
	printf "stack\t%d\t%s%s\n", id, frames, leaf
}
BEGIN {
	srand(1)
	print "#perfpipe 1\nevent\t1\tcpu-clock\tns\nevent\t2\tgpu\tns\nevent\t3\tenergy\tuJ"
	print "dso\t1\t/usr/lib/python3/dist-packages/torch/lib/libtorch_cuda.so"
	for (i = 1; i <= 101; i++)
		printf "frame\t%d\tp\t-\t-\tfunction_%d\t-\t/home/app/model.py\t%d\n", i, i / 4, i
	for (; i <= 12301; i++)
		printf "frame\t%d\t%s\t1\t%x\tat::native::op_%x<c10::BFloat16, %d>(at::Tensor const&, " \
			"std::optional<at::Tensor> const&, long)\n", i, (i > 12101 ? "g" : "-"), i, rand() * 2 ^ 30, i
	for (i = 1; i <= 42000; i++)
		stack(i, (i <= 2000 ? "," 12102 + i % 200 : ""), 60 + i % 41)
	for (step = 0; step < 2400; step++) {
		for (i = 1; i <= 2000; i++) {
			time = sprintf("%.6f", step / 4 + i / 8000)
			print "sample", time, 5, 5, "-", 2, 1, int(20000 + rand() * 80000), i, "python", 0, 7
			if (step % 4 == 0)
				print "sample", time, 5, 5, "-", 3, 1, int(rand() * 300000), i, "python"
			if (i % 8 == 0)
				print "sample", time, 5, 5 + i % 16 / 8, "-", 1, 1, 1000000, 2001 + int(40000 * rand() ^ 3), "python"
		}
	}
	print "#end"
}' >training.pp

perfpipe unfold --pid 1 stacks.folded >stacks.pp
measure 'perfpipe flame stacks.pp > stacks.html'
figure "flame: writing 100,000 stacks ($PEAK MiB)" "$WALL" s
figure "flame: that page's size" "$(calc "$(stat -c %s stacks.html) / 1e6")" MB
measure 'perfpipe flame training.pp > training.html'
figure "flame: writing ten minutes of training ($PEAK MiB)" "$WALL" s
figure "flame: that page's size" "$(calc "$(stat -c %s training.html) / 1e6")" MB '<=' 5

export NODE_PATH=$ROOT/build/test-tools/lib/node_modules
if ! BROWSER=$(command -v chromium) || ! node -e 'require.resolve("puppeteer-core")' 2>/dev/null; then
	echo "Without Chromium and puppeteer-core the pages are not timed."
	exit
fi
export BROWSER

# time_page NAME MILLISECONDS_TO_OPEN
time_page() {
	local times open zoom reverse search
	times=$(node "$ROOT/tests/browser/timing.js" "$1.html")
	read -r open zoom reverse search <<<"$times"
	figure "flame, $1: opening in headless Chromium" "$open" ms '<=' "$2"
	figure "flame, $1: zooming" "$zoom" ms
	figure "flame, $1: reversing" "$reverse" ms
	figure "flame, $1: searching" "$search" ms
}

time_page stacks 2000
time_page training 1000
