#!/usr/bin/env bats
# The in-process sampler: its stacks are whole, its shares are true, and it does no harm.
load helpers

setup() {
	common_setup
	[ "$(uname -m)" = x86_64 ] || skip "the sampler is for x86-64"
	need_perf
	HOST=$PROGRAMS/host SHARES=$ROOT/tests/programs/shares.py
}

# record [OPTION...] -- COMMAND...: leaves its output in stdout and stderr, the stream in
# profile.pp, and its CPU time in ./folded.
record() {
	local status=0
	"${WRAPPER[@]}" "${TREE:-$BUILD}/bin/perfpipe" perfrec --force --no-wait -o out "$@" \
		>stdout 2>stderr || status=$?
	perfpipe gather --no-inline out >profile.pp
	perfpipe fold --event cpu profile.pp >folded
	return $status
}

ms() {
	echo $(($(total "${1:-}" <folded) / 1000000))
}

notes() {
	awk -F'\t' '$1 == "note" && $2 ~ /^sampler/ { print $3 }' profile.pp
}

# The percentage of the CPU time that the kernel charged which the sampler's own samples have.
sampled_percent() {
	perfpipe sampler-join --no-inline --alone out | awk -F'\t' '$1 == "sample" { ns += $8 }
		$1 == "label" && $3 == "cpu-time" { print ns / $4 / 1e7 }' - out/recording.pp
}

# shares_are_true: each function that shares.py timed has its share, within 4 standard errors of the
# number of its samples, and together they have their time.
shares_are_true() {
	perfpipe fold --event cpu --count profile.pp >counts
	awk 'FILENAME == "stdout" { truth[$1] = $2; all += $2; next }
		{ for (name in truth) if ($0 ~ ":" name "[; ]") {
			if (FILENAME == "counts") count += $NF; else { ns[name] += $NF; seen += $NF } } }
		END {
			for (name in truth) {
				p = truth[name] / all
				printf "%s: %.3f, truly %.3f, in %d samples\n", name, ns[name] / seen, p, count
				bad += (ns[name] / seen - p) ^ 2 > 16 * p * (1 - p) / count
			}
			print "seen", seen, "of", all
			exit bad || (seen / all - 1) ^ 2 > 0.05 ^ 2 + 4 / count
		}' stdout counts folded
}

# unharmed SCENARIO: host.c's own checks pass, and both halves of its time are in the profile.
unharmed() {
	record -- "$HOST" "$@"
	same "$(<stderr)" ""
	between "$(ms ";main;$1;(.*;)?before[; ]")" 80 125
	between "$(ms ";main;$1;(.*;)?after[; ]")" 80 125
}

check_python() {
	need "$1"
	cat >model.py <<-'END'
		import ctypes, time
		class Layer:
		    def forward(self):
		        while time.thread_time() < 0.2:
		            sum(range(10000))
		class Model:
		    def forward(self, *_):
		        return Layer().forward() or 0
		ctypes.CDLL(None).qsort(b"ab", 2, 1, ctypes.CFUNCTYPE(ctypes.c_int)(Model().forward))
	END
	record -- "$1" -IS model.py
	between "$(share ';model.py:<module>;.*qsort.*;model.py:Model.forward;model.py:Layer.forward[; ]' \
		< <(grep forward folded))" 100 100
	between "$(ms Layer.forward)" 100 210
	between "$(perfpipe fold --event cpu --srcline profile.pp | grep Layer.forward |
		share 'forward:8;[^;]*forward:5[; ]')" 85 100
	same "$(notes)" ""
}

@test "CPython 3.9" {
	check_python python3.9
}

@test "CPython 3.10" {
	check_python python3.10
}

@test "CPython 3.11" {
	check_python python3.11
}

@test "CPython 3.12" {
	check_python python3.12
}

@test "CPython 3.13" {
	check_python python3.13
}

@test "CPython 3.14" {
	check_python python3.14
}

@test "the system's Python" {
	check_python /usr/bin/python3
}

@test "Python's shares are true however its time is cut up" {
	need python3.12
	for scenario in alternation deep pool brief tasks native system_calls; do
		echo "$scenario"
		record -F 4000 -- python3.12 "$SHARES" $scenario 0.6
		shares_are_true
		between "$(sampled_percent)" 90 101
		between "$(share '\[truncated\]' <folded)" 0 1
	done
}

@test "no stack has a call that the program never makes, however busy the interpreter is with calls" {
	for python in python3.{9,10,11,12,13,14}; do
		need "$python"
		record -F 20000 -- "$python" -IS "$ROOT/tests/programs/calls.py" 0.4
		grep -o 'calls.py:[^; ]*\|[0-9]$' folded | sed 's/^calls.py://' |
			awk '/^[0-9]$/ { caller = "-"; next } { print caller, $0; caller = $0 }' caller=- |
			sort -u >calls
		between "$(wc -l <calls)" 10 100
		same "$(comm -13 <(sort stdout) calls)" ""
	done
}

@test "native code that runs without the GIL is only under the function that called it" {
	need python3.12
	record -- python3.12 "$SHARES" native 0.5
	between "$(grep deflate folded | share ':in_zlib;')" 100 100
}

@test "kernel frames are under the call that entered the kernel" {
	need_root
	need python3.12
	record -- python3.12 "$SHARES" two_devices 0.8
	between "$(grep ';read_zero' folded | share ':in_zero;')" 100 100
	between "$(grep ';get_random_bytes\|;urandom_read' folded | share ':in_random;')" 100 100
	between "$(grep ':in_\(zero\|random\);' folded | share ';vfs_read')" 70 100
}

@test "an ordinary user's time in system calls is on the function that made them" {
	need /usr/bin/python3
	as_ordinary_user
	cp "$SHARES" "$HOME"
	cd "$HOME"
	WRAPPER=("${AS_USER[@]}")
	record -- /usr/bin/python3 shares.py system_calls 0.8
	shares_are_true
	between "$(sampled_percent)" 90 101
}

@test "forks, spawned workers and a virtual environment's Python are sampled" {
	need python3.12
	python3.12 -m venv --without-pip venv
	cat >workers.py <<-'END'
		import multiprocessing, time
		def spend():
		    end = time.thread_time() + 0.1
		    while time.thread_time() < end:
		        sum(range(10000))
		def fork(): spend()
		def spawn(): spend()
		def forkserver(): spend()
		if __name__ == "__main__":
		    for way in fork, spawn, forkserver:
		        multiprocessing.get_context(way.__name__).Process(target=way).start()
	END
	record -- sh -c 'venv/bin/python workers.py'
	for way in fork spawn forkserver; do
		between "$(ms ";workers.py:$way;workers.py:spend")" 85 115
	done
}

@test "--runtime none keeps the sampler out" {
	record --runtime none -- sh -c 'cat /proc/$$/maps'
	lacks "$(<stdout)" libperfpipe_sampler
	[ ! -e out/sampler ]
	record -- sh -c 'cat /proc/$$/maps'
	contains "$(<stdout)" libperfpipe_sampler
}

@test "a stack of thousands of frames is whole" {
	record -- "$HOST" deep
	between "$(awk -F';' 'NF > 5000' folded | grep -c ';_start;.*;main;deep;')" 1 100
	between "$(share ';main;deep;' <folded)" 90 100
}

@test "a handler on an alternate stack has the frames that it interrupted" {
	unharmed signal_stack
	between "$(ms ';main;signal_stack;handle_on_stack;.*;in_handler;spend')" 170 230
}

@test "a loop with the sampler's period does not alias" {
	record -F 4000 -- "$HOST" periodic 250000
	between "$(share ';in_three_tenths;' <folded)" 24 36
}

@test "threads that live for less than a period have their time" {
	record -- "$HOST" brief_threads
	between "$(ms ';in_brief_thread;spend')" 240 390
}

@test "threads that switch all the time are sampled at the ticks, and keep their time" {
	unharmed ping_pong
	between "$(ms ';(converse|echo)[; ]')" 300 480
	between "$(sampled_percent)" 80 101
}

@test "perf's samples are dropped for the time that the sampler had, and only for that" {
	record -- "$HOST" own_handler
	perfpipe read out/perf.data | perfpipe sampler-join out | perfpipe fold >folded
	between "$(ms ';before')" 85 115
	between "$(ms ';after')" 85 115
	between "$(ms ';keep_spending')" 175 225
	between "$(sampled_percent)" 20 75
}

@test "a blocking call is never interrupted" {
	record -F 10000 -- "$HOST" blocking_calls
	between "$(sampled_percent)" 60 101
}

@test "on a kernel whose timers could interrupt a call, time in the kernel is left to perf" {
	need_root
	WRAPPER=(setarch --uname-2.6)
	record -- "$HOST" blocking_calls
	between "$(sampled_percent)" 1 50
	between "$(ms ';blocking_calls;')" 300 480
	record -- "$HOST" plain
	between "$(sampled_percent)" 75 105
}

@test "a program's own SIGURG handler gets only its own signals, and perf's stacks stand" {
	unharmed own_handler
	same "$(notes)" "host has its own use for SIGURG, the in-process sampler's signal, so perf's stacks stand for that time"
}

@test "a handler that is installed past the sampler is noticed" {
	need python3.12
	record -- python3.12 -c 'if True:
		import ctypes, time
		while time.thread_time() < 0.1: pass
		ctypes.CDLL("libc.so.6").signal(23, 1)
		while time.thread_time() < 0.3: pass'
	between "$(ms)" 290 360
	contains "$(notes)" "python3.12 has its own use for SIGURG"
	contains "$(notes)" "with no Python frames"
}

@test "a program that waits for SIGURG, or blocks it behind glibc's back, is left to perf" {
	for scenario in wait_for_signal block_directly; do
		unharmed $scenario
		contains "$(notes)" "host blocked SIGURG"
	done
}

@test "a program that resets or blocks every signal, or closes every descriptor, is still sampled" {
	for scenario in reset_handlers block_all close_descriptors forks; do
		unharmed $scenario
		between "$(sampled_percent)" 80 101
		same "$(notes)" ""
	done
}

@test "a program with no descriptors left, or no right to write, runs on" {
	unharmed no_descriptors
	unharmed no_file_growth
}

@test "a wait that unblocks signals is not ended by the sampler's" {
	record -- "$HOST" wait_with_mask
	between "$(ms ';wait_with_mask;spend')" 250 350
}

@test "a thread that allocates nothing gets no arena" {
	record -- "$HOST" idle_threads
}

@test "under a low limit on memory, the program has it all" {
	need /usr/bin/python3
	record -- bash -c 'ulimit -v 200000; exec /usr/bin/python3 -IS -c "bytearray(170 << 20)"'
	contains "$(notes)" "python3 has a limit on its memory"
}

@test "an ordinary user's program can lock its memory" {
	[ "$(ulimit -l)" = 8192 ] || ulimit -l 8192
	as_ordinary_user
	cp "$HOST" "$HOME"
	cd "$HOME"
	WRAPPER=("${AS_USER[@]}")
	record -- ./host lock_memory
	between "$(ms ';lock_memory;after')" 80 125
	contains "$(notes)" "host locks all its memory"
}

@test "a program's own profiler and its cancellation of threads work" {
	record -- "$HOST" own_profiler
	record -- "$HOST" cancel_threads
}

@test "a stack with no room for a signal is not overrun" {
	record -- "$HOST" tiny_stack
	between "$(ms ';on_coroutine;spend')" 80 125
	unharmed small_signal_stack
}

@test "a sandbox that would kill for the sampler's system calls never sees one" {
	unharmed sandbox "$HOST" plain
	between "$(ms ';main;plain;')" 160 250
	contains "$(notes)" "host entered a sandbox"
}

@test "SIGKILL loses nothing" {
	run -137 record -- "$HOST" killed
	between "$(sampled_percent)" 80 101
}

@test "sitecustomize, cProfile, timers and faulthandler work as they do alone" {
	need python3.12
	echo 'print("customized")' >sitecustomize.py
	cat >own.py <<-'END'
		import cProfile, faulthandler, signal
		faulthandler.enable()
		ticks = []
		signal.signal(signal.SIGVTALRM, lambda *_: ticks.append(1))
		signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
		def spin():
		    while len(ticks) < 10:
		        pass
		with cProfile.Profile() as profile:
		    spin()
		signal.setitimer(signal.ITIMER_VIRTUAL, 0)
		print(signal.getsignal(signal.SIGURG).name, spin.__code__ in [s.code for s in profile.getstats()])
	END
	PYTHONPATH=. record -- python3.12 own.py
	same "$(<stdout)" $'customized\nSIG_DFL True'
	between "$(ms ';own.py:spin')" 60 400
}

@test "CPython's own tests of threads, signals and select pass under it" {
	/usr/bin/python3 -c 'import test.test_select' 2>/dev/null || skip "CPython's tests are not installed"
	record -- /usr/bin/python3 -m test test_thread test_select test_epoll
	contains "$(<stdout)" SUCCESS
}

@test "sanitized, static, 32-bit and Go programs run as before, with nothing on stderr" {
	need cc go
	echo 'int main(void) { for (volatile int i = 0; i < 20000000; i++); return 0; }' >loop.c
	cc -fsanitize=address loop.c -o address
	cc -fsanitize=thread loop.c -o thread
	cc -static loop.c -o static
	echo 'void _start(void) { __asm__("mov $1, %eax; xor %ebx, %ebx; int $0x80"); }' |
		cc -m32 -nostdlib -pie -fPIE -x c - -o narrow
	./narrow || skip "32-bit programs do not run here"
	record -- sh -ec './address; setarch -R ./thread; ./static; ./narrow; go version'
	same "$(<stderr)" ""
	same "$(notes)" ""
}

@test "a child that may not read the library, or is setuid, starts without a complaint" {
	need_root
	need setpriv
	copy_tree
	chmod 700 "$TREE"
	record -- setpriv --reuid 65534 --regid 65534 --clear-groups sh -c 'env; mount --version'
	same "$(<stderr)" ""
	lacks "$(<stdout)" libasan
}

@test "a Python that cannot be read keeps its native stacks, and the summary says why" {
	need cc
	cc -shared -fPIC "$ROOT/tests/standin/future_python.c" -o future_python.so
	record -- env LD_PRELOAD="$PWD/future_python.so:$BUILD/lib/perfpipe/libperfpipe_sampler.so" \
		"$HOST" plain
	between "$(ms ';main;plain;after')" 80 125
	contains "$(perfpipe summary profile.pp)" "host is not one of the standard builds of CPython"
}

@test "with perf refused, an ordinary user gets C and Python stacks from CPU timers" {
	need /usr/bin/python3
	as_ordinary_user
	cp "$HOST" "$SHARES" "$HOME"
	cd "$HOME"
	WRAPPER=("${AS_USER[@]}" ./host refuse_perf)
	record -- ./host plain
	[ ! -e out/perf.data ]
	between "$(ms ';main;plain;after;spend')" 80 125
	contains "$(perfpipe summary profile.pp)" "sampled by CPU timers, which miss static and Go"
	record -- /usr/bin/python3 shares.py uneven 1
	shares_are_true
	between "$(sampled_percent)" 85 101
	run -0 "${WRAPPER[@]}" "$TREE/bin/perfpipe" run --strict -o report -- ./host plain
	contains "$(<report/profile.folded)" ";main;plain;before;spend"
}

@test "a daemon stops sampling itself when the recording has ended" {
	mkfifo go ended
	record -- sh -c "(read -r _ <go; '$HOST' plain; echo >ended) >/dev/null 2>&1 3>&- &"
	before=$(ls out)
	echo >go
	read -r _ <ended
	same "$(ls out)" "$before"
	[ ! -e out/sampler ] || same "$(perfpipe sampler-join --alone out | grep -c spend)" 0
}

@test "rotated files each stand alone" {
	PERFPIPE_ROTATE_BYTES=4000 record -- "$HOST" plain
	files=(out/sampler/*.ppcpu)
	between ${#files[@]} 3 100
	between "$(ms ';main;plain;after')" 80 125
	rm out/sampler/*-0.ppcpu
	contains "$(perfpipe sampler-join --strict --alone out | perfpipe fold)" ";main;plain;after;spend"
}

@test "a cut file gives its whole records and a loss, and perf's samples stand for the rest" {
	record -- "$HOST" plain
	truncate -s 5000 out/sampler/*-0.ppcpu
	perfpipe read out/perf.data >perf.pp
	run -3 perfpipe sampler-join --strict out perf.pp
	contains "$output" "is cut or damaged"
	perfpipe sampler-join out perf.pp | perfpipe fold >folded
	between "$(ms ';main;plain;')" 170 230
}

@test "a file of version 1 still opens" {
	mkdir -p old/sampler
	cp "$DATA/formats/samples-1.ppcpu" old/sampler
	perfpipe sampler-join --alone --symfs /dev/null old | perfpipe fold >folded
	same "$(ms) $(ms ';kiln.py:<module>;kiln.py:Kiln.grind[; ]')" "52 28"
}
