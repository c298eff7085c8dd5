#!/usr/bin/env bats
# sites.cu, whose launch sites are known, on a real GPU.
load helpers

# record [ARGUMENT...]: leaves kernel counts by stack in got.
record() {
	perfpipe run --mode gpu -o out -- "$GPU_PROGRAMS/sites" "$@"
	perfpipe fold --count --event gpu out/profile.pp >got
}

assert_every_site() {
	count ';first_caller;shared_site;.*;tick_.g.' 100
	count ';second_caller;shared_site;.*;tick_.g.' 37
	count ';in_thread;.*;tick_.g.' 1000
	count ';extended_launch;.*;cuLaunchKernelEx;tick_.g.' 11
	count ';cooperative_launch;.*;cuLaunchCooperativeKernel;tick_.g.' 12
	count ';driver_launch;cuLaunchKernel;tick_.g.' 13
	count ';replay_graph;.*;.captured.;.*;graph_node_.g.' 100
	count ';replay_graph;.*;memset_.g.' 20
	count ';transfers;' 4
	count '^sites;outer;inner;.*;in_ranges;' 3
	count '^sites;outer;.*;in_ranges;' 7
	count ';long_kernel;' 1
	count '' 1305
	assert_nothing_lost
}

@test "each launch site gets its exact count, and a 50 ms kernel weighs 50 ms within 1%" {
	record
	assert_every_site
	weight=$(perfpipe fold --event gpu out/profile.pp | total ';long_kernel;')
	echo "# the 50 ms kernel weighs $weight ns" >&3
	between "$weight" 49.5e6 50.5e6
	perfpipe cupti-dump out/gpu >dump.pp
	same "$(awk '$1 == "memcpy" { print $10, $11 }' dump.pp | sort | xargs)" \
		"1048576 HtoD 131072 DtoH 524288 DtoD"
	same "$(grep -c $'^kernel.*\t2,3,4\t8,4,2\t' dump.pp)" 11
	contains "$(nvidia-smi -L)" "$(awk '$3 == "gpu0.uuid" { print $4 }' dump.pp)"
}

@test "cudaDeviceReset() loses nothing" {
	record reset
	assert_every_site
}

@test "the CUPTI that OTHER_LIBCUPTI names, such as CUDA 12's, gives the same" {
	[ -n "${OTHER_LIBCUPTI:-}" ] || skip "OTHER_LIBCUPTI is not set"
	export PERFPIPE_LIBCUPTI=$OTHER_LIBCUPTI
	record
	assert_every_site
}

@test "SIGKILL loses under a second, though the host was far ahead of the GPU" {
	run -137 perfpipe run --mode gpu -o out -- "$GPU_PROGRAMS/sites" kill
	perfpipe fold --count --event gpu out/profile.pp >got
	contains "$output" killed
	count ';shared_site;' 5000
	echo "# $(total ';spin_.g.' <got) of the 60 kernels of 50 ms that had run were kept" >&3
	between "$(total ';spin_.g.' <got)" 40 60
}

@test "kernels that were taken from CUPTI's buffer early are counted once" {
	record ahead
	count ';shared_site;' 5000
	count ';spin_.g.' 70
	assert_nothing_lost
}

@test "a million graph nodes that are queued at once all land on the replaying stack" {
	record graphs
	count ';large_graphs;replay_graph;.*;graph_node_.g.' 1000000
	assert_nothing_lost
}

# record_other PROGRAM [ARGUMENT...]
record_other() {
	perfpipe run --mode gpu -o out -- "$GPU_PROGRAMS/$1" "${@:2}" >printed
	perfpipe fold --count --event gpu out/profile.pp >got
}

@test "captured, cloned, updated, child and built graphs have each node under its maker" {
	record_other graphs
	sed -E 's/^.*;main;([a-z_]*);.*;.captured.;.*;((first|second)_capture|capture_transfers|add_node);.* /\1 \2 /' got |
		awk '{ sums[$1 " " $2] += $3 } END { for (key in sums) print key, sums[key] }' | sort >sums
	same "$(<sums)" "built add_node 3
cloned add_node 2
cloned first_capture 4
plain first_capture 6
transfers capture_transfers 4
updated first_capture 4
updated second_capture 6
with_child add_node 2
with_child second_capture 4"
	assert_nothing_lost
}

@test "calls that fail or have nothing to do are no loss" {
	record_other indirect no-work
	count ';no_work;.*;tick_.g.' 1
	assert_nothing_lost
}

@test "the migration of unified memory is under the stack that allocated it" {
	record_other indirect managed
	same "$(perfpipe expand out/profile.pp | awk -F'\t' '
		$9 ~ /;managed\(\);.*;.page migration.;memcpy HtoD$/ { sum += $14 } END { print sum }')" $((8 << 20))
	assert_nothing_lost
}

@test "work that the GPU launches itself is a loss, and its time is not idle" {
	for scenario in dynamic-parallelism device-graph; do
		rm -rf out
		record_other from_device $scenario
		contains "$(grep ^lost out/profile.pp)" "from the GPU"
		between "$(perfpipe fold --event gpu-idle out/profile.pp | total)" 0 10e6
	done
}

@test "an exit handler that runs after ours has its kernel recorded, if CUDA still ran it" {
	record_other indirect late
	count ';older_handler;.*;tick_.g.' "$(grep -c cudaSuccess printed)"
	assert_nothing_lost
}
