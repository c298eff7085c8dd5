#!/usr/bin/env bats
load helpers

# How many kernels each chain of sites.cu's own functions launched.
sites() {
	perfpipe correlate --strict "$@" | perfpipe fold --count | awk -F ';' '{
		chain = ""
		for (i = 1; i < NF; i++)
			if ($i ~ /^(.*_site|.*_caller|in_thread|in_ranges|[a-z]*_launch|replay_graph|transfers|long_kernel)$/)
				chain = chain $i ";"
		count = leaf = $NF
		sub(/.* /, "", count)
		sub(/ [0-9]+$/, "", leaf)
		sum[chain leaf] += count
	} END { for (site in sum) print site, sum[site] }' | sort
}

@test "the kernel's launch stacks agree with the in-process ones" {
	need_root
	need_perf
	[ -w /sys/kernel/tracing/uprobe_events ] || skip "tracefs has no uprobes here"
	perfpipe perfrec --mode gpu --launch-stacks uprobe -o out -- "$GPU_PROGRAMS/sites"
	perfpipe cupti-dump out/gpu | sites >own
	contains "$(<own)" "first_caller;shared_site;tick_[g] 100"
	perfpipe cupti-dump --no-launches out/gpu >work.pp
	perfpipe parse --data out/launches.data | sites - work.pp | diff own -
	perfpipe read out/launches.data | sites - work.pp | diff own -
	run -1 grep perfpipe /sys/kernel/tracing/uprobe_events
}
