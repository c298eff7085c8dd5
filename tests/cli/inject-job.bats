#!/usr/bin/env bats
# Waits, memory, graphs, collectives and other profilers, on the stand-in driver.
load helpers
load standin

setup() {
	common_setup
	need_standin
}

job() {
	inject "$STANDIN/job" "$@"
	perfpipe correlate -q gpu >out.pp 2>losses
}

# sites FOLD-OPTION...: without the frames above the scenario's or in the stand-in.
sites() {
	perfpipe fold "$@" out.pp 2>/dev/null | grep -v ';distinct_' |
		sed -E 's/_start;[^[]*;main;//g; s/^job;//; s/standin_[a-z_]*;//g; s/_\[g\]//' | sort
}

@test "synchronising and blocking copies are waits, and a copy that returns at once is none" {
	job waits
	same "$(sites --event gpu-wait --count)" "waits;cuMemcpyAsync 1
waits;cuMemcpyDtoH_v2 1
waits;synchronize_twice;cuCtxSynchronize 2"
	# A wait cannot end before the work that it waits for.
	ends() {
		perfpipe expand out.pp | awk -F'\t' -v event="$1" '$6 == event { printf "%.6f\n", $2 + $8 / 1e9 }' |
			sort -n | sed -n 1,4p
	}
	same "$(paste <(ends 'gpu-wait(ns)') <(ends 'gpu(ns)') | awk '$1 >= $2 && $1 < $2 + 5' | wc -l)" 4
	same "$(sites --count | total)" 5
}

assert_memory() {
	same "$(sites --event gpu-memory)" "memory;activations;cuMemAlloc_v2 4000
memory;mapped;cuMemCreate 70
memory;weights;cuMemAlloc_v2 1000"
	same "$(sites --event gpu-alloc --count)" "memory;activations;cuMemAlloc_v2 6
memory;mapped;cuMemCreate 1
memory;result;cuMemAlloc_v2 1
memory;weights;cuMemAlloc_v2 1"
	same "$(sites --event gpu-alloc | total)" 13370
	same "$(sites --event gpu-oom)" "memory;too_much;cuMemAlloc_v2 $((1 << 41))"
	same "$(sites --event gpu-oom-held)" "memory;result;cuMemAlloc_v2 300
memory;weights;cuMemAlloc_v2 1000"
	same "$(<losses)" ""
}

@test "memory is given at its peak, in all, and at a failed allocation" {
	job memory
	assert_memory
}

@test "that stays so when the tables fill up and the file is rotated" {
	PERFPIPE_ROTATE_BYTES=1000000 job memory 30000
	between "$(find gpu -type f | wc -l)" 3 100
	assert_memory
}

@test "the migration of unified memory is under the stack that allocated it" {
	job managed
	same "$(sites --event gpu)" "managed;cuMemAllocManaged;[page migration];memcpy HtoD 100"
}

assert_graphs() {
	same "$(sites --count)" "graphs;replay;cuGraphLaunch;[captured];graphs;first_capture;capture;cuLaunchKernel;node 3
graphs;replay;cuGraphLaunch;[captured];graphs;second_capture;capture;cuLaunchKernel;node 7"
	same "$(<losses)" ""
}

@test "a graph's nodes are under the code that captured them, through clones and updates" {
	job graphs
	assert_graphs
}

@test "that stays so when the tables fill up between the capture and the replay" {
	PERFPIPE_ROTATE_BYTES=1000000 job graphs 30000
	assert_graphs
}

@test "nodes that instantiation renumbers or replaces keep their stacks" {
	job rearranged-graph
	same "$(sites --count | sed 's/rearranged_graph;//g')" "replay;cuGraphLaunch;[captured];first_capture;capture;cuLaunchKernel;node 2
replay;cuGraphLaunch;[captured];second_capture;capture;cuLaunchKernel;node 2"
}

@test "where CUPTI does not tell how a graph was updated, its nodes are under the update" {
	job silent-update
	same "$(sites --count | sed -n 's/.*captured.;silent_update;//p')" "cuGraphExecUpdate_v2;node 3
first_capture;capture;cuLaunchKernel;node 2"
}

@test "each file of a long run can be joined alone, and only the open one is locked" {
	list_locked_when_quiet() {
		until [[ $(counts 2>/dev/null | total) == 3030 && $(wc -l <locked) == 1 ]] || ((SECONDS > 60)); do
			sleep 0.1
			for file in gpu/*; do flock --nonblock "$file" true || echo "$file"; done >locked
		done
	}
	: >locked
	list_locked_when_quiet | PERFPIPE_ROTATE_BYTES=1 inject "$STANDIN/launcher" paced 3000
	same "$(wc -l <locked)" 1
	between "$(find gpu -type f | wc -l)" 2 100
	for file in gpu/*; do perfpipe correlate -q --strict "$file"; done >out.pp
	same "$(perfpipe fold --count out.pp | total ';paced;launch;')" 3000
}

@test "a call that fails or has nothing to do is no loss" {
	job no-work
	same "$(sites --count)$(<losses)" "no_work;launch;cuLaunchKernel;tick 1"
}

@test "work that comes before its call has returned is joined, and leaves no time unseen" {
	job slow-return
	same "$(sites --count | total '^slow_return;')$(<losses)" 2
	same "$(grep ^range out.pp)" ""
}

@test "once graphs can be launched from the GPU, that is a loss and no time is idle" {
	job device-graph
	contains "$(<losses)" "can launch graphs from the GPU"
	perfpipe correlate -q --idle out.pp >idle.pp
	between "$(awk '$1 == "counter" && $4 == "idle" { print $5 }' idle.pp)" 20e6 1e10
	between "$(awk '$1 == "counter" && $4 == "unseen" { print $5 }' idle.pp)" 200e6 1e10
}

@test "the work of an exit handler that runs after ours is recorded or counted" {
	job late
	same "$(sites --count | total ';older_handler;.*;awaited')" 2
	contains "$(<losses)" "lost 3 kernels"
}

@test "a profiler in the program gets its own records on its own clock, and we keep ours" {
	run -0 job other-profiler
	same "$output" "100 0 102 1000"
	same "$(sites --count --event gpu | awk -F';' '{ print $NF }' | xargs)" \
		"memset 1 after 30 before 10 during 100"
	same "$(<losses)" ""
}

@test "Proton, which asks for a CUPTI of its own, shares ours" {
	job proton
	same "$(sites --count | total)" 5
}

@test "launches whose records other code took are counted, and their time is marked as unseen" {
	job buffers-taken
	same "$(sites --count | total)" 10
	contains "$(<losses)" "lost 1000 kernels"
	same "$(grep -c $'^range\t.*\t-\t.unseen GPU work.' out.pp)" 1
}

@test "CUPTI is never refused a buffer, however much work is queued" {
	job long-queue
	same "$(sites --count | total)$(<losses)" 170001
}

@test "payload ranges nest with the others, and a collective has its name and bytes" {
	job collectives
	same "$(sites --count | sed 's/nccl_call;//; s/launch;//; s/cuLaunchKernel;//')" "collectives;in_none 1
collectives;ncclAllReduce 4096 bytes;reduce 1
collectives;ncclSend 200 bytes, ncclRecv 50 bytes;exchange 1
ncclCommInitRankConfig;collectives;in_init 1
ncclCommInitRankConfig;inner;collectives;in_inner 1"
}

@test "backward work is under the stack that made its node" {
	job train
	same "$(sites --count | sed -E 's/(backward.);.*;/\1;/')" "first_layer;[autograd backward];accumulate 1
first_layer;[autograd backward];first 1
second_layer;[autograd backward];second 1"
}

@test "with nodes of an unknown layout, it is under no forward stack, and a note says why" {
	STANDIN_ODD_NODES=1 job train
	same "$(sites --count | total '^.autograd backward.;')" 3
	contains "$(<losses)" "backward work is not under its forward line"
}
