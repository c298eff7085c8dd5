#!/bin/bash
# The memory of each stage on an hour of a simulated training job, against its first quarter.
# shellcheck source=helpers.bash
. "$(dirname "$0")/helpers.bash"
RUNS=1

# simulate SECONDS: each 10 ms, four threads are sampled, one waits, and four kernels run.
simulate() {
	awk -v seconds="$1" -v OFS='\t' 'BEGIN {
		print "\n#perfpipe 1", "host=node7", "clock=monotonic", "realtime_offset=1700000000"
		split("cpu-clock ns wait ns gpu-wait ns gpu-alloc bytes", words, " ")
		for (i = 1; i <= 4; i++) print "event", i, words[2 * i - 1], words[2 * i]
		for (i = 1; i <= 60; i++) print "frame", i, "p", "-", "-", "step" i, "-", "train.py", i
		print "frame", 61, "g", "-", "-", "gemm"
		print "frame", 62, "m", "-", "-", "[sleep]"
		for (i = 0; i < 2000; i++) {
			frames = (1 + i % 20) "," (21 + int(i / 20) % 20) "," (41 + int(i / 400))
			print "stack", 1 + i, frames
			print "stack", 2001 + i, frames ",62"
		}
		for (tick = 0; tick < seconds * 100; tick++) {
			at = sprintf("%d.%02d", 100 + tick / 100, tick % 100)
			for (i = 0; i < 4; i++) {
				stack = 1 + int(rand() * 2000)
				print "sample", at i, 7, 7 + i, "-", 1, 1, 5000000, stack, "python"
				print "launch", at i, 7, 7, 4 * tick + i + 1, "cuLaunchKernel", stack, "python"
				print "kernel", at i "1", at i "8", 7, 4 * tick + i + 1, 0, 7, "-", "-", "-", "-", 61
			}
			print "sample", at 9, 7, 7, "-", 2, 1, 5000000, 2000 + stack, "python"
			print "sample", at 4, 7, 7, "-", 3, 1, 100000, stack, "python"
			print "sample", at 4, 7, 7, "-", 4, 1, 4096, stack, "python", 0
			if (tick % 10 == 0) print "counter", at, "gpu0", "power", 300 + tick % 7, "W"
		}
		print "#end"
	}'
}

mkdir -p hour/empty
trap 'rm -r hour' EXIT
for seconds in 900 3600; do
	simulate $seconds >hour/raw$seconds.pp
	perfpipe correlate -q --with-idle hour/raw$seconds.pp >hour/joined$seconds.pp
	perfpipe select --event cpu hour/raw$seconds.pp >hour/cpu$seconds.pp
done

# compare INPUT COMMAND
compare() {
	measure "perfpipe $2 <hour/${1}900.pp"
	local first=$PEAK
	measure "perfpipe $2 <hour/${1}3600.pp"
	figure "${2%% hour/*}: memory ($first MiB at first)" "$(calc "$PEAK / $first")" times '<=' 1.25
}

compare raw 'correlate -q --with-idle'
compare cpu 'merge-scale - hour/cpu900.pp'
for command in {refine,balance,'compact --join'}' hour/empty' 'energy --keep' fold top tree summary flame \
	'export --to pprof'; do
	compare joined "$command"
done
