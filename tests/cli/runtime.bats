#!/usr/bin/env bats
# perfrec's runtime collector, with the real profilers and runtimes.
load helpers

SOURCES=$DATA/runtime
BUSY_PYTHON=$'import time\ndef spin():\n while time.process_time() < 0.5: sum(range(9999))\nspin()'
# Without the in-process sampler, a program is to perfrec as one that was started elsewhere.
NO_SAMPLER=(env -u PERFPIPE_SAMPLER -u LD_PRELOAD)
BUSY_RUBY='def spin; 9999.times {} while Process.times.utime < 0.5; end; spin'

setup_file() {
	export CLASSPATH=$BATS_FILE_TMPDIR
	! command -v javac >/dev/null || javac -d "$CLASSPATH" "$SOURCES/Spin.java"
}

setup() {
	common_setup
	need_perf
	mkdir bin
}

teardown() {
	[ -z "${target:-}" ] || kill "$target" 2>/dev/null || true
	# The runtimes choose these paths, and leave them behind.
	[ ! -e out/recording.pp ] ||
		awk -F'\t' '$3 == "run" { print "/tmp/perf-" $2 ".map" }' out/recording.pp | xargs rm -f
}

# Under Yama an ordinary user's profiler cannot read a process that did not ask for it.
need_ptrace() {
	[[ $(id -u) == 0 || $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) != [1-3] ]] ||
		skip "kernel.yama.ptrace_scope forbids it"
}

# The programs' CPU times include the kernel's.
need_kernel_samples() {
	[[ $(id -u) == 0 || $(</proc/sys/kernel/perf_event_paranoid) -lt 2 ]] ||
		skip "perf may not sample the kernel"
}

# profile [OPTION...] -- COMMAND: leaves the folded stacks in out/profile.folded.
profile() {
	perfpipe run -o out --runtime auto "$@" >stdout 2>stderr
}

share_of() {
	share "$1" <out/profile.folded
}

# near FUNCTION SECONDS [POINTS]: its share is within 5 points of what that CPU time should get.
near() {
	local expected
	expected=$(total <out/profile.folded | awk -v seconds="$2" '{ print 1e11 * seconds / $1 }')
	between "$(share_of ":$1[; ]" | awk -v expected="$expected" '{ print $1 - expected }')" "-${3:-5}" "${3:-5}"
}

# zlib_outside FUNCTION: the time of zlib's frames under any other function of a script.
zlib_outside() {
	awk -v own=":$1;" '/[.](py|rb):/ && !index($0, own)' out/profile.folded | total 'deflate|longest_match|libz'
}

# fake NAME BODY
fake() {
	printf '#!/bin/sh\n%s\n' "$2" >"bin/$1"
	chmod +x "bin/$1"
	PATH=$PWD/bin:$PATH
}

# path_without PROGRAM: PATH less the directories that have it.
path_without() {
	local dir dirs
	IFS=: read -ra dirs <<<"$PATH"
	for dir in "${dirs[@]}"; do
		[ -e "$dir/$1" ] || printf '%s:' "$dir"
	done | sed 's/:$//'
}

# A perf that is sent SIGSEGV once the file "crash" exists, and never starts again.
use_crashing_perf() {
	fake perf-that-crashes "[ \"\$1\" = record ] || exec perfpipe-real-perf \"\$@\"
		[ ! -e '$PWD/crash' ] || kill -SEGV \$\$
		(until [ -e '$PWD/crash' ] || ! kill -0 \$\$; do sleep 0.02; done; kill -SEGV \$\$) 2>/dev/null >&2 3>&- 4>&- 5>&- &
		exec perfpipe-real-perf \"\$@\""
	fake perfpipe-real-perf "PERFPIPE_PERF= exec '$BUILD/bin/perfpipe' perf \"\$@\""
	export PERFPIPE_PERF=$PWD/bin/perf-that-crashes
}

# no_runtime_sample_is_lost PATTERN
no_runtime_sample_is_lost() {
	local taken
	taken=$(perfpipe unfold out/runtime | perfpipe fold --count | total "$1")
	between "$taken" 5 1e9
	between "$(perfpipe fold --count out/profile.pp | total "$1")" "$taken" 1e9
}

@test "py-spy: each function gets its CPU time, children included, and zlib is only under compress" {
	need py-spy python3.12
	need_ptrace
	need_kernel_samples
	profile -- "${NO_SAMPLER[@]}" python3.12 "$SOURCES/train.py"
	near burn 1.1
	near compress 0.9
	near read_random 0.6
	between "$(share_of ':waiter|sleep')" 0 2
	same "$(zlib_outside compress)" 0
	same "$(share_of '^py-spy')" 0.00
}

@test "py-spy: functions that take turns every few milliseconds keep their time, and swap no leaves" {
	need py-spy python3.12
	need_ptrace
	local function seconds
	profile -- "${NO_SAMPLER[@]}" python3.12 "$SOURCES/alternate.py"
	for function in squeeze digest count; do
		seconds=$(awk -v name=$function '$1 == name { print $2 }' stdout)
		near $function "$seconds" 12 # four standard errors of the 250 samples that py-spy gets
	done
	same "$(zlib_outside squeeze)" 0
}

@test "py-spy on Python 3.9, where it knows no tids: threads that run at once keep their own stacks" {
	need py-spy python3.9
	need_ptrace
	profile -- "${NO_SAMPLER[@]}" python3.9 "$SOURCES/threads.py"
	same "$(zlib_outside squeeze)" 0
	perfpipe fold --tid out/profile.pp | awk -F';' '/:squeeze[; ]/ { a[$1] } /:count[; ]/ { b[$1] }
		END { for (thread in a) print thread in b ? "both" : "squeeze" }' | sort -u >threads
	same "$(<threads)" squeeze
}

@test "rbspy: two processes that share a CPU get their CPU time, and not their time in the queue" {
	need rbspy ruby taskset
	need_ptrace
	local cpu
	cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
	profile -- taskset -c "$cpu" ruby -e "child = fork; $BUSY_RUBY; Process.wait if child"
	between $((100 * $(perfpipe unfold out | perfpipe fold | total) / $(total <out/profile.folded))) 70 115
}

@test "Ruby: each process's work is there, and its sleep is not" {
	need rbspy ruby
	need_ptrace
	need_kernel_samples
	profile -- ruby "$SOURCES/web.rb"
	near burn 1.0
	between "$(grep :burn out/profile.folded | share :render)" 70 100
	same "$(share_of '^rbspy')" 0.00
	between "$(share_of 'block in <main>')" 35 55
	between "$(share_of wait_db)" 0 2
}

@test "Ruby: native code that lets go of the GVL is its caller's time" {
	need rbspy ruby
	need_ptrace
	cat >zip.rb <<-'END'
		NOISE = Random.bytes(1 << 20)
		def cpu; Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID); end
		def squeeze; start = cpu; Zlib::Deflate.deflate(NOISE); cpu - start; end
		def count; i = 0; i += 1 while i < 2_000_000; end
		puts 30.times.sum { count; squeeze }
	END
	profile -- ruby -rzlib zip.rb
	near squeeze "$(<stdout)" 8
	same "$(zlib_outside squeeze)" 0
}

@test "Ruby: short sleeps between short bursts are not taken for CPU time" {
	need rbspy ruby
	need_ptrace
	profile -- ruby -e 'def work; i = 0; i += 1 while i < 100_000; end
		def nap; sleep 0.004; end
		300.times { work; nap }'
	# It has two thirds of the wall time. Its system calls take about 5% of the CPU time, and one
	# of rbspy's samples stands for as much.
	between "$(share_of ':nap')" 0 25
	between "$(share_of ':work')" 60 100
}

@test "Ruby: an rbspy that gives up while no thread holds the GVL is started again" {
	need rbspy ruby
	need_ptrace
	local rbspy
	rbspy=$(command -v rbspy)
	fake rbspy "case \"\$*\" in *--on-cpu*) exec '$rbspy' \"\$@\" ;; esac
		echo 'Dropped 86/171 stack traces because of errors.' >&2; exit 1"
	profile -- ruby -e "$BUSY_RUBY"
	between "$(share_of spin)" 50 100
	contains "$(<stderr)" "restarted with --on-cpu"
}

@test "py-spy: code that makes many calls is under its callers, or marked as truncated" {
	need py-spy python3.12
	need_ptrace
	profile -- "${NO_SAMPLER[@]}" python3.12 "$SOURCES/calls.py"
	between "$(share_of :unparse_all)" 5 100
	same "$(grep -v -e :unparse_all -e '\[truncated]' out/profile.folded | total 'ast.py:(_Unparser.)?traverse')" 0
}

# Neither Debian nor conda-forge has async-profiler. This stand-in checks how it is called, and
# replays what the real one wrote for Spin.java, under the thread ids of the JVM at hand.
use_recorded_asprof() {
	fake asprof "case \"\$*\" in '-d '*' -e cpu -i 10ms -t -a -o collapsed '*' -f '*) ;; *) exit 2 ;; esac
		shift 10
		until task=\$(grep -l 'pool worker' /proc/\$1/task/*/comm); do sleep 0.01; done
		sed \"/pool worker/s/tid=[0-9]*/tid=\$(basename \"\${task%/comm}\")/\" '$SOURCES/Spin.asprof.txt' >\"\$3\"
		echo 'Profiling for 315360000 seconds'
		trap exit INT
		while kill -0 \$1; do sleep 0.02; done"
}

@test "Java: async-profiler's stacks take the place of perf's, thread by thread" {
	need java javac
	use_recorded_asprof
	profile -- java Spin 70000
	contains "$(<out/profile.folded)" 'pool_worker;java/lang/Thread.run;'
	between "$(share_of Spin.run)" 50 100
}

@test "Java: without async-profiler, a perf map names the methods" {
	need java javac
	PATH=$(path_without asprof) profile -- java Spin 70000
	contains "$(<out/profile.folded)" Spin.spin
	lacks "$(<out/profile.folded)" Profiling
	grep -q Spin.spin out/symbols/perf-*.map
}

@test "Java: a JVM that outlives the recording is asked for its map" {
	need java jcmd
	java -XX:+UnlockDiagnosticVMOptions -XX:-DumpPerfMapAtExit -version || skip "needs JDK 17"
	mkfifo started
	java Spin 9999999999 >started 3>&- &
	target=$!
	read -r <started
	PATH=$(path_without asprof) profile -p $target --duration 0.3
	contains "$(<out/profile.folded)" Spin.spin
	kill -0 $target
	rm "/tmp/perf-$target.map"
}

@test "Java: a JVM that refuses to be attached to is sent no signal" {
	need java javac
	fake asprof 'touch attached'
	profile -- java -XX:+DisableAttachMechanism Spin 30000
	[ ! -e attached ]
	contains "$(<out/profile.folded)" "[Profiling error: the JVM runs with -XX:+DisableAttachMechanism]"
}

@test "a Python that the command starts has the sampler, and no py-spy" {
	need python3.12
	fake py-spy 'touch ran'
	profile -- python3.12 -c "$BUSY_PYTHON"
	between "$(share_of '<string>:spin')" 60 100
	[[ ! -e ran && ! -e out/runtime ]]
}

@test "by default an installed profiler is used" {
	need py-spy python3.12
	need_ptrace
	perfpipe run -o out -- "${NO_SAMPLER[@]}" python3.12 -c "$BUSY_PYTHON"
	between "$(share_of '<string>:spin')" 60 100
}

@test "by default the summary, and not perfrec, says what a missing profiler would add" {
	need python3.12
	local python
	python=$(command -v python3.12)
	PATH=$(path_without py-spy) run -0 perfpipe perfrec -o out -- "${NO_SAMPLER[@]}" "$python" -c "$BUSY_PYTHON"
	same "$output" ""
	contains "$(perfpipe report out)" "to see Python functions in the CPU stacks, install py-spy"
}

@test "--runtime none runs no profiler" {
	need python3.12
	fake py-spy 'touch ran'
	perfpipe perfrec -o out --runtime none -- python3.12 -c 'sum(range(10**7))'
	[[ ! -e ran && ! -e out/runtime ]]
}

@test "a process that was started elsewhere is profiled with -p" {
	need py-spy python3.12
	need_ptrace
	mkfifo started ready
	python3.12 -c $'open("started", "w").close(); open("ready").read(1)\n'"$BUSY_PYTHON" 3>&- &
	target=$!
	cat started
	profile -p $target --ready-fd 8 8>ready
	between "$(share_of '<string>:spin')" 80 100
	lacks "$(cat out/runtime/*.out | tr -d '\0')" '"ph":' # it is compressed
}

@test "a profiler that is missing becomes an error frame, but only with --runtime auto" {
	need python3.12
	python=$(command -v python3.12)
	PATH=$(path_without py-spy) profile -- "${NO_SAMPLER[@]}" "$python" -c "$BUSY_PYTHON"
	between "$(share_of '^[^;]*;\[Profiling error: py-spy is not installed\]')" 99 100
	PATH=$(path_without py-spy) perfpipe perfrec -o plain -- "${NO_SAMPLER[@]}" "$python" -c 'sum(range(10**7))'
	[ ! -e plain/runtime ]
}

@test "a profiler that fails becomes an error frame with its reason" {
	need python3.12
	fake py-spy 'echo "Error: Unsupported version" >&2; exit 1'
	profile -- "${NO_SAMPLER[@]}" python3.12 -c "$BUSY_PYTHON"
	between "$(share_of 'Profiling error: py-spy exited with status 1: Error: Unsupported version')" 99 100
}

@test "a profiler that may not read the process says what to change" {
	need ruby
	fake rbspy 'echo "Permission denied when reading from process" >&2; exit 1'
	profile -- ruby -e "$BUSY_RUBY"
	contains "$(<stderr)" kernel.yama.ptrace_scope
}

@test "a profiler that hangs is killed, and the command's status stands" {
	need python3.12
	fake py-spy "trap '' INT; echo \$\$ >'$PWD/pid'; echo Sampling process; exec sleep 600"
	run -7 profile --timeout 4 -- "${NO_SAMPLER[@]}" python3.12 -c "$BUSY_PYTHON"$'\nexit(7)'
	between "$(share_of 'Profiling error: py-spy hung')" 99 100
	run ! kill -0 "$(<pid)"
}

@test "a child that execs another program gets no error frame" {
	need py-spy python3.12
	need_ptrace
	profile -- "${NO_SAMPLER[@]}" python3.12 -c "import os; sum(range(3 * 10**6)); os.execvp('awk', ['awk', 'BEGIN { for (; i < 1e7; i++); }'])"
	lacks "$(<out/profile.folded)" Profiling
	between "$(grep ^awk out/profile.folded | share '<string>')" 0 0
}

@test "a Python that execs itself is profiled anew" {
	need py-spy python3.12
	need_ptrace
	profile -- "${NO_SAMPLER[@]}" python3.12 -c 'import os, sys; sum(range(5 * 10**6)); os.execl(sys.executable, "python", "-c", sys.argv[1])' "$BUSY_PYTHON"
	between "$(share_of ':spin')" 30 100
}

@test "a perf that crashes costs no Python sample, and sleep stays out" {
	need py-spy python3.12
	need_ptrace
	use_crashing_perf
	profile -- "${NO_SAMPLER[@]}" python3.12 -c $'open("crash", "w")\n'"$BUSY_PYTHON"$'\ndef nap(): time.sleep(0.5)\nnap()'
	no_runtime_sample_is_lost :spin
	between "$(total :spin <out/profile.folded)" 2e8 7e8
	between "$(share_of :nap)" 0 15
}

@test "a perf that crashes costs no Ruby sample" {
	need rbspy ruby
	need_ptrace
	use_crashing_perf
	profile -- "${NO_SAMPLER[@]}" ruby -e "File.write('crash', ''); $BUSY_RUBY"
	no_runtime_sample_is_lost :spin
}

@test "a perf that crashes costs no Java sample" {
	need java javac
	use_recorded_asprof
	use_crashing_perf
	profile -- "${NO_SAMPLER[@]}" sh -c 'touch crash; exec java Spin 70000'
	no_runtime_sample_is_lost Spin.run
}

@test "a perf that cannot start leaves the runtime's stacks" {
	need rbspy ruby
	need_ptrace
	use_crashing_perf
	touch crash
	perfpipe run -o out -- "${NO_SAMPLER[@]}" ruby -e "$BUSY_RUBY" 2>stderr
	no_runtime_sample_is_lost :spin
	contains "$(<stderr)" unscaled
}

@test "doctor says which profilers are there, and how to get the others" {
	fake py-spy true
	PATH=$PWD/bin run "$BUILD/bin/perfpipe" doctor
	contains "$output" "$PWD/bin/py-spy"
	contains "$output" "install rbspy"
}
