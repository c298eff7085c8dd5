#!/usr/bin/env bats
# Whose waits the summary shows, on made-up profiles and on real programs.
load helpers

# ran PID TID MS STACK, waited PID TID MS STACK [COUNT]: a leading "own:" marks the user's code.
ran() {
	sample cpu-clock "$@"
}

waited() {
	sample wait "$@"
}

sample() {
	local frame detail=
	for frame in ${5//;/ }; do
		case $frame in
		own:*) detail+=';,/home/me/app' ;;
		\[*) detail+=';m' ;;
		*) detail+=';,/usr/lib/libc.so.6' ;;
		esac
	done
	echo "sample | - | $2 | $3 | - | $1(ns) | ${6:-1} | ${4}000000 | ${5//own:/} | app | - | - | - | - | ${detail#;}"
}

waiting_line() {
	stream | perfpipe summary | grep ^Waiting:
}

@test "parked workers do not drown the main thread's wait" {
	{
		ran 10 10 200 'own:main' && waited 10 10 800 'own:main;own:fetch;read;[network]'
		for tid in {11..74}; do
			waited 10 "$tid" 1000 'own:worker;pthread_cond_wait;[lock]' 100
		done
		waited 10 75 1000 'own:watchdog;sleep;[sleep]'
	} | waiting_line >got
	contains "$(<got)" "800 ms in the main thread; [network] 100.0%"
}

@test "where the main thread only joins its workers, theirs are the waits that count" {
	{
		waited 10 10 1000 'start;pthread_join;[lock]'
		for tid in 11 12; do
			ran 10 $tid 100 'pool;own:task' && waited 10 $tid 600 'pool;own:task;fsync;[disk]' 50
			waited 10 $tid 300 'pool;get;[lock]' 50
		done
		waited 10 13 1000 'pool;get;[lock]'
	} | waiting_line >got
	contains "$(<got)" "1.20 s in the 2 busy threads; [disk] 100.0%"
}

@test "the helper threads of JAX and of a DataLoader are parked, however brief their waits" {
	{
		waited 10 10 1000 'own:main;own:step;futex;[lock]'
		waited 10 11 1000 'MonitorLoop;AbslInternalPerThreadSemWait_lts;[lock]' 900
		ran 10 12 200 'ThreadPoolTempl<Env>::WorkerLoop'
		waited 10 12 800 'ThreadPoolTempl<Env>::WaitForWork;[lock]' 900
		ran 10 13 200 '_pin_memory_loop;copy' && waited 10 13 800 '_pin_memory_loop;select;[pipe]' 900
	} | waiting_line >got
	contains "$(<got)" "Waiting: 1.00 s in"
	lacks "$(<got)" '[pipe]'
}

@test "a shell that waits for its command is looked through" {
	{
		waited 10 10 1000 'sh;wait4;[child]' && waited 12 12 1000 'cat;read;[pipe]'
		waited 11 11 1000 'curl;poll;[network]'
	} | waiting_line >got
	contains "$(<got)" "1.00 s in 1 thread; [network] 100.0%"
}

@test "a program that is stuck on a lock by itself is shown" {
	contains "$(waited 10 10 1000 'own:main;futex;[lock]' | waiting_line)" "1.00 s in the main thread; [lock]"
}

@test "a Python pool that is parked does not drown the slow function" {
	need_perf
	perfpipe run -o out -- python3 "$ROOT/tests/programs/waits.py" pool 2>summary
	contains "$(grep ^Waiting: summary)" "in the main thread; [sleep]"
	contains "$(grep -A 1 ^Waiting: summary | tail -n 1)" "rows (waits.py:"
}

@test "a pandas job's sleeping fetch() is named with its time" {
	local script=$ROOT/tests/programs/pandas_job.py fetching_ns
	need_perf
	/usr/bin/python3 -c 'import importlib.util as u; exit(not u.find_spec("pandas"))' ||
		skip "pandas is not installed"
	fetching_ns=$(perfpipe run -o out -- /usr/bin/python3 "$script" 2>summary)
	contains "$(grep -A 1 ^Waiting: summary | tail -n 1)" \
		"fetch (pandas_job.py:$(grep -n time.sleep "$script" | cut -d: -f1)) [sleep]"
	between "$(perfpipe fold --event wait out | total pandas_job.py:fetch)" \
		$((fetching_ns * 97 / 100)) $((fetching_ns * 103 / 100))
}

@test "PostgreSQL under pgbench is found to wait for row locks" {
	local locked
	need_perf
	compgen -G '/usr/lib/postgresql/*/bin/pgbench' >/dev/null || skip "PostgreSQL is not installed"
	as_ordinary_user
	cp "$ROOT/tests/programs/pgbench-locks" "$HOME"
	cd "$HOME"
	"${AS_USER[@]}" ./pgbench-locks setup "$HOME" 3>&-
	"${AS_USER[@]}" "$TREE/bin/perfpipe" run -o out -- ./pgbench-locks run "$HOME" >printed 2>summary 3>&-
	contains "$(grep -A 1 ^Waiting: summary | head -n 1)" "busy threads; [lock]"
	contains "$(grep -A 1 ^Waiting: summary | tail -n 1)" ProcSleep

	# pgbench times each statement. The two that contend take longer than the one that does not.
	locked=$(awk '/actually processed/ { count = $NF } /UPDATE pgbench_accounts/ { free = $1 }
		/UPDATE pgbench_(tellers|branches)/ { slow += $1 }
		END { printf "%.0f", (slow - 2 * free) * count * 1e6 }' printed)
	between "$(perfpipe fold --event wait out | total 'LockAcquire.*ProcSleep')" \
		$((locked * 75 / 100)) $((locked * 115 / 100))
}

@test "waits that version 1 recorded still open, compressed or cut" {
	local file=$DATA/formats/wait-1.pp
	gzip -c "$file" | perfpipe wait-dump --strict | perfpipe fold >got
	same "$(total 'job.py:<module>;job.py:fetch;.*\[sleep\]' <got)" 200062329
	same "$(total 'job.py:<module>;subprocess.py:run;.*\[child\]' <got)" 104130916
	head -n -1 "$file" >cut.pp
	run -3 perfpipe wait-dump --strict cut.pp
	perfpipe wait-dump cut.pp | perfpipe fold | diff -u got -
}

@test "heartbeats do not outvote a worker that computes throughout" {
	{
		waited 10 10 1000 'own:main;pthread_join;[lock]' && ran 10 11 1000 'own:burn'
		waited 10 12 1000 'own:beat;[sleep]' 20 && waited 10 13 1000 'own:beat;[sleep]' 20
	} | stream | perfpipe summary >got
	contains "$(<got)" "Bound by the CPU"
	lacks "$(<got)" beat
}

@test "a pool's workers are parked between tasks, in libuv and under the frames of a fork" {
	local idle tid
	for idle in 'worker;uv_cond_wait' 'own:main;BaseProcess._bootstrap;get'; do
		{
			waited 10 10 1000 'own:main;result;[lock]' 40
			for tid in 11 12 13 14; do
				ran 10 $tid 250 "${idle%;*};$([[ $idle == own* ]] && echo own:)task"
				waited 10 $tid 750 "$idle;[lock]" 30
			done
		} | stream | perfpipe summary >got
		contains "$(<got)" "Bound by the CPU"
	done
}

@test "an interpreter's threads that download are not parked while its main thread joins them" {
	{
		ran 10 10 100 main && waited 10 10 900 'main;ppoll;[poll]' && waited 10 15 1000 'serve;accept;[network]'
		waited 10 11 900 'fetch;read;[network]' 3 && waited 10 12 900 'fetch;read;[network]' 3
	} | waiting_line >got
	contains "$(<got)" "2.70 s in the main thread and 2 others; [network] 66.7%"
}
