#!/usr/bin/env bats
# The injection library in a C program, without a GPU. `make test-tsan` runs this file too.
load helpers
load standin

setup() {
	common_setup
	need_standin
}

scenario() {
	inject "$STANDIN/launcher" "$@"
}

# The counts, with only the frames between main() and the driver.
sites() {
	counts | sed -E 's/_start;.*;main;//; s/^launcher;//; s/;standin_.*;cu[^;]*;/ > /; s/_\[g\]//' |
		sort
}

is_sanitized() {
	grep -aq '__[at]san_init' "$INJECT"
}

# The program ran to its end, and the profile says why it has no kernels.
assert_excused() {
	dump
	contains "$(cat dump.err)" "$1"
	lacks "$(cat dump.err)" killed
	contains "$(perfpipe summary dump.pp 2>&1)" "$1"
}

@test "the library needs only glibc and exports only its entry points" {
	need nm readelf
	! is_sanitized || skip "a sanitizer is linked in"
	same "$(nm -D --defined-only "$INJECT" | awk '{ print $3 }')" "InitializeInjection
InitializeInjectionNvtx2
InitializeInjectionNvtxExtension
perfpipe_launch_marker"
	same "$(readelf -d "$INJECT" | grep NEEDED | grep -Ecv '\[(libc|libdl|libpthread|ld-linux)[.-]')" 0
}

@test "two callers of one launch site are never taken for each other" {
	run -0 scenario two-callers
	same "$output" ""
	same "$(sites)" "two_callers;first_caller;launch > tick 150
two_callers;second_caller;launch > tick 50"
	same "$(cat dump.err)" ""
	same "$(stat -c %a gpu/*)" 600
}

@test "every kind of launch, graph nodes, copies and memsets are recorded" {
	scenario every-kind
	same "$(sites)" "every_kind > memcpy DtoH 1
every_kind > memcpy HtoD 1
every_kind > memcpy PtoP 1
every_kind > memset 1
every_kind > node 1000
every_kind > plain 1
every_kind > plain 1
every_kind > plain 1
every_kind > plain 1"
	same "$(fields launch 6 | xargs)" "cuLaunchKernel_ptsz cuLaunchKernelEx cuLaunchCooperativeKernel \
cuLaunchGridAsync cuGraphLaunch cuMemcpyAsync cuMemcpyAsync cuMemcpyAsync cuMemsetD8Async"
	same "$(fields memcpy 10 11 | xargs)" "8589934592 HtoD 200 DtoH 300 PtoP"
	same "$(fields memset 10)" 400
	same "$(fields kernel 6 7 8 9 10 11 | sed -n '2p;$p')" "1 7 - - 2,3,4 32,5,6
0 7 7 999 2,3,4 32,5,6"
	# The GPU that is hidden from the process has no label.
	same "$(fields label 3 4 | cut -c 1-22 | xargs)" \
		"gpu0.uuid GPU-a0a0a0a0 gpu1.uuid GPU-a1a1a1a1 gpu1.mig MIG-b1b1b1b1-"
}

@test "threads that launch at once each get their own name, ranges and exact count" {
	scenario threads 3000
	counts >got
	for thread in 0 1 2 3 4 5 6 7; do
		same "$(total "^worker-$thread;started;pushed;.*;in_thread;launch;" <got)" 3000
	done
	same "$(wc -l <got)" 8
}

@test "correlation ids that wrap at 32 bits still find their launches, but for id 0" {
	scenario wrapping-ids
	same "$(sites 2>/dev/null)" "[unattributed];tick 1
wrapping_ids;first_caller;launch > tick 2
wrapping_ids;second_caller;launch > tick 1"
	same "$(fields launch 5 | sort -n | xargs)" "0 5 4294967294 4294967295"
}

@test "open NVTX ranges are the outermost frames, in each spelling and domain" {
	scenario ranges
	same "$(sites)" "aten::mm;ranges;launch > tick 4
before CUDA;ranges;launch > tick 1
before CUDA;registered;wide é世;ranges;launch > tick 2
before CUDA;wide é世;ranges;launch > tick 3
deep;ranges;launch > tick 5"
	same "$(fields range 6 | head -n 4)" "registered
wide é世
before CUDA
aten::mm, seq = 1, op_id = 2"
	contains "$(fields note 3)" "more than 128 NVTX ranges"
}

@test "a library loaded where another was closed gets its own names and unwind rules" {
	cp "$STANDIN"/plugin_*.so .
	scenario plugins ./plugin_{small.so,large.so,small.so,large.so,large.so} >places
	[ "$(sort -u places | wc -l)" = 1 ] || skip "the loader did not reuse the address"
	same "$(cd / && perfpipe cupti-dump "$OLDPWD/gpu" | grep -c "^dso.*$OLDPWD/plugin_")" 2
	same "$(sites)" "plugins;in_large;launch_one;launch > tick 3
plugins;in_small;launch_one;launch > tick 2"
}

@test "a stack that is too deep keeps its leaves and says that it was cut" {
	scenario deep 5000
	counts >got
	contains "$(cat got)" "launcher;[truncated];recurse;recurse;"
	contains "$(cat got)" ";recurse;launch;"
}

@test "forking beside a launching thread hangs no child and repeats no record" {
	# In a child, what the other thread held looks leaked.
	launched=$(ASAN_OPTIONS=detect_leaks=0 scenario forks "$STANDIN/plugin_small.so")
	same "$(counts | total)" "$launched"
	same "$(find gpu -type f | wc -l)" 1
	same "$(fields range 6)" ""
}

@test "a child forked before CUDA started has a file and a thread id of its own" {
	scenario fork-then-start
	same "$(sites)" "inherited;fork_then_start;first_caller;launch > tick 3
inherited;fork_then_start;second_caller;launch > tick 1"
	same "$(fields launch 3 4 | sort -u | awk '$1 == $2' | wc -l)" 2
}

@test "a process that execs does not overwrite its first file" {
	scenario exec-again
	same "$(find gpu -type f | sed 's/[0-9][0-9]*/N/' | sort | xargs)" "gpu/N-1.ppgpu gpu/N.ppgpu"
	same "$(counts 2>/dev/null | total ';many;launch;')" 2
}

await_finished_kernels() {
	until [ "$(counts 2>/dev/null | total)" = 5010 ] || ((SECONDS > 60)); do sleep 0.05; done
}

# sudden_death SIGNAL STATUS: the program dies when its input ends.
sudden_death() {
	local status=0
	await_finished_kernels | scenario sudden-death "$1" || status=$?
	same "$status" "$2"
	same "$(sites 2>/dev/null)" "sudden_death > finished 10
sudden_death;launch > tick 5000"
	contains "$(cat dump.err)" "killed"
}

@test "SIGKILL loses no finished kernel, though CUPTI holds its buffer for one that still runs" {
	sudden_death 9 137
}

@test "nor does _exit()" {
	sudden_death 0 0
}

@test "nor does a crash" {
	ulimit -c 0
	sudden_death 6 134
}

@test "a kernel that was taken from a buffer early is not taken again with the rest" {
	await_finished_kernels | scenario sudden-death -1
	same "$(counts 2>/dev/null | total)" 5010
	same "$(fields lost 5 7 6)" "1 kernels they had not finished when the program exited"
}

@test "exit() from a signal handler, with the library's lock held, hangs neither it nor a later launch" {
	[ -z "${GUEST_BUILD:-}" ] || skip "TSan objects to the program, not to the library"
	inject timeout 60 "$STANDIN/launcher" exit-holding-lock
	dump
	contains "$(cat dump.err)" "may be missing"
}

@test "dropped records and zero timestamps are counted as lost" {
	scenario losses
	same "$(counts 2>/dev/null | total)" 1
	same "$(fields lost 5 7 6 | sort)" "3 kernels CUPTI gave them no timestamps
5 records CUPTI dropped them for want of buffers"
}

@test "at a file size limit the program runs on, and every record is kept or counted" {
	(ulimit -f 100 && scenario many 20000)
	assert_excused "File too large"
	lacks "$(cat dump.err)" damaged
	same $(($(grep -Ec '^(launch|kernel)' dump.pp) + $(fields lost 5))) 40000
}

@test "on a full disk the program runs on, and the reason reaches the summary" {
	unshare -rm true || skip "cannot make a mount namespace"
	export -f inject
	# shellcheck disable=SC2016 # The inner shell expands these.
	STANDIN=$STANDIN INJECT=$INJECT unshare -rm bash -ec 'mount -t tmpfs -o size=64k small gpu
		inject "$STANDIN/launcher" many 20000
		cat /dev/zero >gpu/filler 2>/dev/null || true
		inject "$STANDIN/launcher" many 1 2>second.err
		cp -r gpu kept'
	rmdir gpu && mv kept gpu
	assert_excused "No space left on device"
	contains "$(cat second.err)" "is not recorded"
	contains "$(cat dump.err)" "is empty"
}

@test "a long recording stops at half of the free space" {
	unshare -rm true || skip "cannot make a mount namespace"
	export -f inject
	# shellcheck disable=SC2016 # The inner shell expands these.
	STANDIN=$STANDIN INJECT=$INJECT unshare -rm bash -ec 'mount -t tmpfs -o size=40m small gpu
		inject "$STANDIN/launcher" distinct-stacks 200000 >/dev/null
		stat -c %s gpu/* >size
		perfpipe cupti-dump --no-launches gpu >/dev/null 2>dump.err'
	between "$(<size)" $((19 << 20)) $((25 << 20))
	contains "$(<dump.err)" "No space left on device"
}

@test "a directory that cannot be written is reported on stderr, and the program runs on" {
	rmdir gpu
	run -0 --separate-stderr scenario many 1
	same "$output" ""
	# shellcheck disable=SC2154 # run sets it.
	contains "$stderr" "No such file or directory"
}

@test "without PERFPIPE_GPU_DIR the library does nothing" {
	run -0 inject env -u PERFPIPE_GPU_DIR "$STANDIN/launcher" threads 1
	same "$output$(ls gpu)" ""
}

@test "a program that closes our descriptor gets no records in its own files" {
	scenario close-everything theirs
	[ ! -s theirs ]
	same "$(sites)" "close_everything;launch > tick 7"
}

@test "another subscriber keeps CUPTI, and is named as the reason" {
	inject PERFPIPE_LIBCUPTI= "$STANDIN/launcher" subscribe-first "$STANDIN/libcupti.so.13"
	assert_excused "another profiler or debugger came first"
}

@test "a missing libcupti is named as the reason" {
	inject PERFPIPE_LIBCUPTI=/nowhere/libcupti.so "$STANDIN/launcher" many 1
	assert_excused "cannot load CUPTI: /nowhere/libcupti.so"
}

# search_toolkit CUDA_HOME: launches 4 kernels, hiding any real CUPTI that the loader knows of.
search_toolkit() {
	! compgen -G '/usr/lib*/*/libcupti.so.*' || skip "CUPTI is among the system's libraries"
	# Under a loader that is run by hand, what that keeps looks leaked.
	inject ASAN_OPTIONS=detect_leaks=0 PERFPIPE_LIBCUPTI= LD_LIBRARY_PATH= CUDA_HOME="$1" \
		"$(ldd "$STANDIN/launcher" | grep -o '/[^ ]*/ld-linux[^ ]*' | tail -n 1)" --inhibit-cache \
		"$STANDIN/launcher" many 4
}

@test "no libcupti anywhere is named as the reason" {
	search_toolkit /nowhere
	assert_excused "was not found"
}

@test "a library that is not CUPTI is named as the reason" {
	inject PERFPIPE_LIBCUPTI="$STANDIN/plugin_small.so" "$STANDIN/launcher" many 1
	assert_excused "it lacks cupti"
}

@test "CUPTI 12 is used, and an older or newer one than we know is refused" {
	inject STANDIN_VERSION=19 "$STANDIN/launcher" many 2
	inject STANDIN_VERSION=12 "$STANDIN/launcher" many 10
	inject STANDIN_VERSION=140000 "$STANDIN/launcher" many 10
	assert_excused "its version is 12"
	assert_excused "its version is 140000"
	same "$(counts 2>/dev/null | total)" 2
}

@test "a CUPTI that is too new for the driver is named as the reason" {
	inject STANDIN_SUBSCRIBE_ERROR=15 "$STANDIN/launcher" many 1
	assert_excused "does not work with this driver (CUPTI_ERROR_NOT_INITIALIZED)"
}

@test "a CUPTI that will not trace is named as the reason" {
	inject STANDIN_ENABLE_ERROR=15 "$STANDIN/launcher" many 1
	assert_excused "CUPTI would not trace kernels"
}

@test "CUPTI is found in the toolkit, also behind a copy that does not work" {
	mkdir -p "my cuda"/{lib64,extras/CUPTI/lib64}
	cp "$STANDIN/plugin_small.so" "my cuda/lib64/libcupti.so.13"
	cp "$STANDIN/libcupti.so.13" "my cuda/extras/CUPTI/lib64/libcupti.so.12"
	search_toolkit "$PWD/my cuda"
	same "$(counts | total ';main;many;launch;')" 4
}

@test "memory stays flat, and a launch with its kernel takes at most 16 bytes" {
	! is_sanitized || skip "a sanitizer takes memory of its own"
	mapfile -t peaks < <(scenario steady-memory 2000000)
	between "${peaks[9]}" 1 $((64 * 1024))
	between $((peaks[9] - peaks[4])) 0 $((8 * 1024))
	between "$(stat -c %s gpu/*)" $((6 * 2000000)) $((16 * 2000000))
}

@test "more stacks than the tables hold cost neither memory nor a right answer" {
	peak=$(scenario distinct-stacks 100000)
	is_sanitized || between "$peak" 1 $((64 * 1024))
	counts >got
	same "$(grep -c '^launcher;step [0-9]*;.*;distinct_stacks;launch;.* 1$' got)" 100000
}
