#!/usr/bin/env bats
# Recording the time that threads are off the CPU.
load recording

WAITS=$PROGRAMS/waits

# waits DIR [FOLD-OPTION...]
waits() {
	perfpipe wait-dump --no-inline "$1" | perfpipe fold "${@:2}"
}

# record COMMAND...: into out/, and its waits into ./folded. $AS_USER and $PERFPIPE choose how.
record() {
	"${AS_USER[@]}" "${PERFPIPE:-perfpipe}" perfrec --force -o out -- "$@" >printed
	waits out >folded
}

become_ordinary_user() {
	as_ordinary_user
	cp "$PROGRAMS/waits" "$PROGRAMS/subject" "$HOME"
	WAITS=$HOME/waits PERFPIPE=$TREE/bin/perfpipe
	cd "$HOME" || return
}

# As in a container whose seccomp profile refuses perf_event_open().
refuse_perf_events() {
	become_ordinary_user
	AS_USER+=("$HOME/subject" sandbox)
}

some_cpu() {
	awk '{ print $39 }' /proc/self/stat
}

# ms REGEX: the milliseconds of the matching stacks.
ms() {
	echo $(($(total "$1" <folded) / 1000000))
}

# shares_are_true [FOLDED]: each function's share of the waiting is within 3 points of what the
# program printed. Where the machine was so busy that it had to wait for a CPU, so had the observer,
# and as much may have gone unseen.
shares_are_true() {
	awk 'NR == FNR { truth[$1] = $2; all_truth += $2; next }
		{ all += $NF }
		/runnable/ { queued += $NF }
		{ for (name in truth) if ($0 ~ "[;:]" name ";") got[name] += $NF }
		END {
			for (name in truth) {
				error = 100 * (got[name] / all - truth[name] / all_truth)
				printf "%s: %.1f%% %+.1f\n", name, 100 * truth[name] / all_truth, error
				if (error ^ 2 > (3 + 100 * queued / all) ^ 2)
					failed = 1
			}
			exit failed || !all_truth
		}' printed "${1:-folded}"
}

# lives_add_up [own] < STREAM: for each "TID LIFE CPU" printed, the samples add up to its life
# within 5%. With "own", for polling, its CPU time is the one that it printed, and the end of its
# life may be a gap between two checks away.
lives_add_up() {
	awk -F'[ \t]' -v own="${1:-}" 'NR == FNR { life[$1] = $2; sum[$1] = own ? $3 : 0; next }
		$1 == "sample" { sum[$4] += $8 }
		END {
			for (tid in life) {
				print tid, life[tid], sum[tid]
				if ((sum[tid] - life[tid]) ^ 2 > (0.05 * life[tid] + (own ? 25e6 : 0)) ^ 2)
					failed = 1
			}
			exit failed || length(life) != 8
		}' printed -
}

has_each_reason() {
	local reason
	for reason in sleep:3 lock:1 pipe:3 network:3 child:1 signal:1; do
		between "$(ms "main;reasons;for_${reason%:*};.*;\[${reason%:*}\]")" \
			$((${reason#*:} * 60)) $((${reason#*:} * 100 + 200))
	done
}

has_whole_stacks() {
	local callers
	for callers in small_frame large_frame growing_frame "$(printf 'deep;%.0s' {1..299})deep" \
		'[^ ]*raise[^ ]*;in_handler'; do
		between "$(ms "^waits;_start;[^;]*;[^;]*;main;frames;$callers;syscall;\[sleep\]")" 20 150
	done
	same "$(total 'litter;.*sleep' <folded)" 0
}

@test "the leaf of each wait says what it was for" {
	record "$WAITS" reasons
	has_each_reason
}

@test "waiting for a disk is called so" {
	[[ $(stat -f -c %T .) != @(tmpfs|ramfs) ]] || cd "$BUILD/tests"
	perfpipe perfrec -o "$BATS_TEST_TMPDIR/out" -- "$WAITS" disk
	waits "$BATS_TEST_TMPDIR/out" | grep for_disk | grep -v runnable >"$BATS_TEST_TMPDIR/folded"
	between "$(share 'fsync;\[disk\]' <"$BATS_TEST_TMPDIR/folded")" 90 100
}

@test "threads that share one CPU wait for it" {
	record taskset -c "$(some_cpu)" \
		sh -c '"$0" 0.3 & "$0" 0.3; wait' "$PROGRAMS/split"
	between "$(ms '^split;.*\[runnable\]')" 200 60000
	between "$(grep ^split folded | share '\[runnable\]')" 90 100
}

@test "root sees where a native thread was preempted" {
	need_root
	record taskset -c "$(some_cpu)" \
		sh -c '"$0" 0.3 & "$0" 0.3; wait' "$PROGRAMS/split"
	between "$(grep ^split folded | share ';main;.*hot_.*\[runnable\]')" 80 100
}

@test "an ordinary user gets whole stacks below frames that need the frame pointer" {
	become_ordinary_user
	record "$WAITS" frames
	has_whole_stacks
}

@test "each function has its share, from waits of 1 ms to a second" {
	become_ordinary_user
	record "$WAITS" mix 0 a=1000x300 b=1000000 c=3000x100 d=1000x100
	shares_are_true
}

@test "many short waits have their share, and none of it goes to the long ones between them" {
	record "$WAITS" mix 1.5 a=100x30 b=10000 c=400x10
	shares_are_true
}

@test "for each thread, CPU time and waiting add up to its life" {
	record "$WAITS" threads
	perfpipe gather out >profile.pp
	lives_add_up <profile.pp
	# Neither makes up for an error in the other.
	perfpipe select --event wait profile.pp | lives_add_up own
	between "$(ms 'wait_forever;.*\[signal\]')" 1400 60000
}

@test "no sleep is cut short, and no call is interrupted" {
	record "$WAITS" calm
	between "$(ms ';calm;.*(sleep|signal)')" 450 60000
}

@test "-p records a wait that began before it and is still going on at the end" {
	become_ordinary_user
	start "${AS_USER[@]}" "$WAITS" mix 0 b=60000000
	eventually grep -q '^230 ' "/proc/$PID/syscall"
	"${AS_USER[@]}" "$PERFPIPE" perfrec -o out -p "$PID" --duration 0.5s
	waits out >folded
	between "$(ms 'main;mix;wait_b;.*\[sleep\]')" 495 2500
	between "$(share wait_b <folded)" 100 100
}

@test "--from +N counts from the start, though the process is idle until later" {
	mkfifo go
	start sh -c 'read -r _ <go; sleep 0.5; exec "$0" 0.4' "$PROGRAMS/split"
	perfpipe perfrec -o out -p "$PID" --ready-file go
	same "$(perfpipe gather --to +0.1 out | perfpipe fold --event cpu | total hot_)" 0
	between "$(perfpipe gather --from +0.1 out | perfpipe fold --event cpu | total hot_)" 2e8 6e8
	contains "$(perfpipe top --event cpu --from +0.1 out)" hot_
}

@test "-p follows the threads and children that come later" {
	mkfifo go
	start bash -c 'read -r <go; exec "$0" reasons' "$WAITS"
	local target=$PID
	start perfpipe perfrec -o out -p "$target" --ready-file ready
	eventually test -e ready
	echo >go
	wait "$PID"
	waits out >folded
	has_each_reason
	between "$(ms 'hold_mutex;.*\[sleep\]')" 95 300
}

@test "without perf events, waits have their stacks, reasons and shares" {
	refuse_perf_events
	record "$WAITS" reasons
	has_each_reason
	record "$WAITS" frames
	has_whole_stacks
	record "$WAITS" mix 1 a=1000x10 b=30000
	shares_are_true
}

@test "without perf events, CPU time and waiting add up too" {
	refuse_perf_events
	record "$WAITS" threads
	perfpipe wait-dump out | lives_add_up own
}

@test "without perf events, a wait that begins just after an exec is the new program's" {
	refuse_perf_events
	record sh -c 'sleep 0.06; sleep 0.01; sleep 0.01; exec sleep 0.5'
	between "$(ms '^sleep;.*nanosleep.*\[sleep\]')" 450 700
	between "$(ms '^sh;')" 0 250
}

@test "without perf events, -p records waits alone" {
	refuse_perf_events
	start "${AS_USER[@]}" "$WAITS" mix 60 a=10000 b=30000
	eventually grep -q '^230 ' "/proc/$PID/syscall"
	"${AS_USER[@]}" "$PERFPIPE" perfrec -o out -p "$PID" --duration 0.8s
	waits out >folded
	between "$(grep -v runnable folded | share 'wait_b;.*sleep')" 69 81
}

@test "-p has the stacks of a thousand parked threads, with perf events and without" {
	local sandbox
	start "$WAITS" idle 1000 60
	eventually grep -q '^230 ' "/proc/$PID/syscall"
	for sandbox in env "$PROGRAMS/subject sandbox"; do
		$sandbox perfpipe perfrec --force -o out -p "$PID" --duration 0.3s
		waits out >folded
		between "$(ms ';park;pthread_cond_wait.*\[lock\]')" 295000 6e7
		between "$(share unsampled <folded)" 0 1
	done
}

@test "-p says which of a process's children are another user's" {
	need_root
	become_ordinary_user
	[[ $(findmnt -n -o OPTIONS -T .) != *nosuid* ]] || skip "the file system ignores set-user-ID"
	install -o 65533 -m 4755 waits theirs
	start "${AS_USER[@]}" sh -c './theirs mix 0 a=5000000 & echo $! >child; exec ./waits mix 0 b=60000000'
	eventually grep -q '^230 ' "/proc/$PID/syscall"
	STARTED+=("$(<child)")
	eventually grep -q '^230 ' "/proc/$(<child)/syscall"
	run -0 "${AS_USER[@]}" "$PERFPIPE" perfrec -o out -p "$PID" --duration 0.2s
	contains "$output" "theirs (pid $(<child)) is another user's, so its waits are left out"
	between "$(waits out | share 'wait_b;.*sleep')" 100 100
}

@test "a program that is overwritten between two runs is unwound as it is then" {
	record sh -c 'cp "$(command -v sleep)" program && ./program 0.05 && cp "$0" program &&
		./program mix 0 a=50000' "$WAITS"
	between "$(ms '^program;_start;.*;main;mix;wait_a;.*\[sleep\]')" 45 200
}

@test "a process that this user may not read has its time, no stacks, and a message" {
	become_ordinary_user
	run -0 record "$WAITS" hidden
	contains "$output" "may not be read by this user, so its waits are under [unsampled]"
	between "$(ms '^waits;\[unsampled\] ')" 195 500
}

@test "a set-user-ID program is said to be hidden" {
	need_root
	become_ordinary_user
	[[ $(findmnt -n -o OPTIONS -T .) != *nosuid* ]] || skip "the file system ignores set-user-ID"
	chown 65533 waits
	chmod u+s waits
	run -0 record "$WAITS" mix 0 a=300000
	contains "$output" "is set-user-ID or unreadable, so the kernel hides its waits"
}

@test "--no-wait records none, and fold shows none unless asked" {
	perfpipe perfrec --no-wait -o without -- "$WAITS" mix 0 a=50000
	run -1 perfpipe wait-dump without
	contains "$output" "has no waits"
	perfpipe run -o out -- "$WAITS" calm
	same "$(total '\[sleep\]' <out/profile.folded)" 0
	perfpipe fold --event wall out >folded
	between "$(ms ';calm;.*(sleep|signal)')" 450 60000
	between "$(ms ';calm;compute_for')" 30 60000
}

@test "a long wait can be read while it lasts, and after perfrec is killed" {
	has_a_piece() {
		[ "$(perfpipe wait-dump --strict out | perfpipe fold | total 'wait_a;.*sleep')" -gt 900000000 ]
	}
	start "$WAITS" mix 0 a=60000000
	start perfpipe perfrec -o out -p "$PID"
	eventually has_a_piece
	kill -KILL "$PID"
	wait "$PID" || true
	run -3 perfpipe wait-dump --strict out
	between "$(waits out | total 'wait_a;.*sleep')" 9e8 6e10
}

@test "a server that does nothing but switch has its waits counted, and stacks for them" {
	record "$WAITS" server 1 2000
	between "$(ms 'serve;.*read')" 1 60000
	between "$(ms '^waits')" 500 60000
}

@test "when the log overflows, the hole is a loss, and recording goes on" {
	mkfifo go
	start perfpipe perfrec -o out -- sh -c 'touch started; read -r _ <go
		until [ -e resumed ]; do taskset -c "$1" "$0" server 0.2 0 >>rounds; done; "$0" mix 0 a=100000' \
		"$WAITS" "$(some_cpu)"
	has_switched_often() {
		[ "$(awk '{ sum += $2 } END { print sum + 0 }' rounds)" -gt 30000 ]
	}
	eventually test -e started
	kill -STOP "$PID"
	echo >go
	eventually has_switched_often
	kill -CONT "$PID"
	touch resumed
	wait "$PID"
	run -3 perfpipe wait-dump --strict out
	contains "$output" "the log of context switches overflowed"
	waits out >folded
	between "$(ms 'wait_a;.*\[sleep\]')" 95 300
}

@test "each file is whole by itself" {
	PERFPIPE_ROTATE_BYTES=2000 record "$WAITS" mix 0.5 a=2000
	between "$(find out/wait -name '*.pp' | wc -l)" 3 1000
	for file in out/wait/*; do
		perfpipe wait-dump --strict --no-inline "$file"
	done | perfpipe fold | diff -u folded -
	same "$(stat -c %a out/wait out/wait/000001.pp | xargs)" "700 600"
}

@test "a pack names the frames of waits once the program is gone" {
	cp "$WAITS" mine
	record ./mine mix 0 a=100000
	perfpipe pack out -o out.tar.zst
	rm -r mine out
	perfpipe gather out.tar.zst | perfpipe fold --event wait >folded
	between "$(ms 'main;mix;wait_a;.*\[sleep\]')" 95 300
}

@test "--symfs finds a program that has moved, for its waits and for its own samples" {
	cp "$WAITS" mine
	record ./mine threads
	mkdir -p "root$PWD"
	mv mine "root$PWD"
	perfpipe gather --symfs root out >profile.pp
	between "$(perfpipe fold --event wait profile.pp | total ';wait_forever;')" 1.4e9 60e9
	between "$(perfpipe fold --event cpu profile.pp | share ';live;')" 90 100
}

# python_waits PYTHON
python_waits() {
	local script=$ROOT/tests/programs/waits.py
	need "$1"
	record "$1" "$script" all
	shares_are_true <(grep :timed folded)
	between "$(ms ':timed;waits.py:fetch;waits.py:rows;[^;]*;\[sleep\]')" 280 500
	between "$(ms ':gil;.*\[GIL\]')" 5 60000
	between "$(ms ':callback;.*qsort.*;waits.py:compare;[^;]*;\[sleep\]')" 45 200
	for number in 0 1 2; do
		between "$(ms ":made_$number;.*\[sleep\]")" 18 39
	done
	same "$(grep 'waits.py.*sleep' folded | total '_PyEval|truncated')" 0
	perfpipe wait-dump out >out.pp
	contains "$(awk -F'\t' '$6 == "rows" { print $9 }' out.pp)" "$(grep -n 'sleep(0.03)' "$script" | cut -d: -f1)"
}

@test "Python 3.9 has its frames among the native ones" { python_waits python3.9; }
@test "Python 3.10 has its frames among the native ones" { python_waits python3.10; }
@test "Python 3.11 has its frames among the native ones" { python_waits python3.11; }
@test "Python 3.12 has its frames among the native ones" { python_waits python3.12; }
@test "Python 3.13 has its frames among the native ones" { python_waits python3.13; }
@test "Python 3.14 has its frames among the native ones" { python_waits python3.14; }
