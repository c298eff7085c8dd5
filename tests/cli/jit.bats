#!/usr/bin/env bats
# Function names for a real Node and a real JVM, by default and with no harm to either.
load helpers

SOURCES=$DATA/runtime
BUSY_NODE='(function spin() { while (process.cpuUsage().user < 8e5) for (let i = 0; i < 1e6; i++); })()'

setup_file() {
	export CLASSPATH=$BATS_FILE_TMPDIR
	! command -v javac >/dev/null || javac -d "$CLASSPATH" "$SOURCES"/{Spin,Deep}.java
}

setup() {
	common_setup
	need_perf
	mkdir cwd
}

teardown() {
	[ -z "${target:-}" ] || { kill "$target" && rm -f "/tmp/perf-$target.map"; } 2>/dev/null || true
}

# record [OPTION...] -- COMMAND: leaves the program's output in ./printed, and the stacks in ./got.
record() {
	(cd cwd && perfpipe perfrec --force -o ../out "$@") >printed 2>&1
	perfpipe fold out >got 2>/dev/null
}

leaves_no_litter() {
	local map
	same "$(ls -A cwd)" ""
	for map in out/symbols/perf-*.map; do
		[[ -e $map && ! -e /tmp/${map##*/} && ! -L /tmp/${map##*/} ]]
	done
}

@test "Node behind a script has function names, one for all tiers, and notices nothing" {
	need node
	# shellcheck disable=SC2016 # for the inner shell
	record -- sh -c 'node -e "$0"; true' '
		function spin(us) { while (process.cpuUsage().user < us) for (let i = 0; i < 1e6; i++); }
		v8.setFlagsFromString("--no-opt"); spin(5e5);
		v8.setFlagsFromString("--opt"); spin(1e6);
		console.log(process.execArgv.length, process.env.NODE_OPTIONS)'
	same "$(<printed)" "2 undefined"
	leaves_no_litter
	between "$(share ';spin ' <got)" 50 100
	same "$(tr ';' '\n' <got | grep -w spin | cut -d' ' -f1 | sort -u)" spin
	lacks "$(<got)" "[perf-"
	between "$(perfpipe fold --raw out | grep -o '[^;]*spin ' | sort -u | wc -l)" 2 9
}

@test "an address that V8 reuses is named as it was at the time, in a pack too" {
	need node
	record -- node --expose-gc "$SOURCES/phases.js"
	perfpipe expand out | awk -F'\t' '$1 != "sample" { next }
		$9 ~ /JS:.first |Compile:.first / { firsts += $8; if ($2 > last_first) last_first = $2 }
		$9 ~ /JS:.second |Compile:.second / { seconds += $8; if (!first_second || $2 < first_second) first_second = $2 }
		END { print (firsts > 5e7), (seconds > 5e7), (last_first < first_second) }' >order
	same "$(<order)" "1 1 1"
	between "$(share 'ambiguous[^;]*$' <got)" 0 15
	perfpipe pack out -o out.tar.zst
	perfpipe read out.tar.zst | perfpipe fold | grep -E ';(first|second) ' | total >packed
	same "$(<packed)" "$(perfpipe read out | perfpipe fold | total ';(first|second) ')"
	between "$(<packed)" 1e8 1e10

	rm out/symbols/*.times
	between "$(perfpipe fold out 2>said | share 'ambiguous[^;]*$')" 15 100
}

@test "so it is in a wait" {
	need node
	# shellcheck disable=SC2016 # for Node
	record -- node --expose-gc -e '
		const cell = new Int32Array(new SharedArrayBuffer(4));
		for (const [name, ms] of [["first", 20], ["second", 40]])
			for (let i = 0; i < 20; i++, gc())
				new Function("cell", `(function ${name}() { Atomics.wait(cell, 0, 0, ${ms}) })() // ${i}`)(cell);'
	perfpipe fold --event wait out >got
	between "$(total ';first ' <got)" 0.36e9 0.5e9
	between "$(total ';second ' <got)" 0.72e9 0.95e9
}

@test "--max-disk trims a map while Node writes it, and old code keeps its name" {
	need node
	record --max-disk 4M -- node --expose-gc "$SOURCES/churn.js"
	read -r most_kib length_kib < <(grep -v ^perfrec: printed)
	between "$length_kib" 6000 1e5
	# How far it gets before a trim depends on how fast Node writes.
	between "$most_kib" 1 $((length_kib * 4 / 5))
	between "$(find out -type f -exec cat {} + | wc -c)" 1 $((4 << 20))
	between "$(total ';serve [^;]*;veteran |;serve [^;]* [0-9]+$' <got)" 0.85e9 1.15e9
	between "$(share 'JIT code.*JIT code' <got)" 0 5
	same "$(cat out/symbols/* | tr -dc '\0' | wc -c)" 0
}

@test "a Node that is killed keeps its names and leaves nothing in /tmp" {
	need node
	record -- sh -c '"$@"; true' - node -e "$BUSY_NODE"'; process.kill(process.pid, "SIGKILL")'
	contains "$(<printed)" Killed
	leaves_no_litter
	between "$(perfpipe fold out | share ';spin ')" 50 100
}

@test "Node has names where the sampler is off, as with another event" {
	need node
	record -e page-faults -- node -e '(function touch() { for (let i = 0; i < 50; i++) Buffer.alloc(1 << 22, 1); })()'
	between "$(share ';touch ' <got)" 20 100
}

@test "a Node that uses V8's log itself is left alone" {
	need node
	record -- node --prof -e 0
	contains "$(cat cwd/isolate-*.log)" v8-version
	same "$(<printed)" ""
}

@test "a Node that was started elsewhere with a perf map has names with -p" {
	need node
	mkfifo started
	(cd cwd && exec node --perf-basic-prof -e 'console.log(); (function spin() { for (;;); })()') >started 3>&- &
	target=$!
	read -r <started
	record -p $target --duration 0.5
	between "$(share ';spin ' <got)" 50 100
	[[ -s out/symbols/perf-$target.map.times && -s /tmp/perf-$target.map ]]
}

@test "a JVM behind a script has method names and whole stacks, and prints nothing new" {
	need java javac
	record -- sh -c 'java Spin 70000; true'
	same "$(<printed)" started
	leaves_no_litter
	between "$(share '^pool_worker;.*start_thread;.*;Spin\.spin ' <got)" 40 100
	lacks "$(<got)" "[perf-"
}

# deep_share LEAF CALLER: of the time in LEAF, the percentage with 500 CALLERs or more and a root.
deep_share() {
	awk -F';' -v leaf="^$1 " -v caller="^$2( |$)" '$NF ~ leaf {
		calls = 0
		for (i = 2; i < NF; i++) calls += $i ~ caller
		weight = $NF; sub(/.* /, "", weight)
		all += weight
		if (calls >= 500 && $2 != "[truncated]") whole += weight
	} END { if (all) print 100 * whole / all }' got
}

@test "stacks of any depth are whole, in Node and in a JVM that overflows its own" {
	need node java javac
	record -- node --no-turbo-inlining -e 'function work() { for (let i = 0; i < 1e6; i++); }
		function descend(depth) { depth ? descend(depth - 1) : work(); }
		while (process.cpuUsage().user < 8e5) descend(500);'
	between "$(deep_share work descend)" 99 100
	record -- java Deep
	same "$(<printed)" 20
	between "$(deep_share Deep.work Deep.descend)" 99 100
}

@test "a JDK tool has names too, with the methods that were inlined" {
	need javac
	record -- javac -d ../classes "$SOURCES/Spin.java"
	same "$(<printed)" ""
	[ -s classes/Spin.class ]
	grep -q -- ' java\.[a-zA-Z.$]*->java\.' out/symbols/perf-*.map
	lacks "$(perfpipe expand out | cut -f9)" '>java.'
	between "$(share ';java\.(lang|util)\.' <got)" 1 100
}

@test "a JVM that writes an archive of itself gets no agent" {
	need java javac jar
	jar cf spin.jar -C "$CLASSPATH" Spin.class
	record -- java -XX:ArchiveClassesAtExit=../spin.jsa -cp ../spin.jar Spin 1
	[[ -s spin.jsa && ! -e out/symbols ]]
}

@test "with --runtime none there are no names, and the advice fits the runtime" {
	need node java javac
	record --runtime none -- node -e "$BUSY_NODE"
	between "$(share ';\[JIT code] ' <got)" 50 100
	contains "$(perfpipe summary out 2>&1)" --perf-basic-prof
	record --runtime none -- java Spin 20000
	perfpipe summary out >said 2>&1
	contains "$(<said)" "start the JVM under"
	lacks "$(<said)" --perf-basic-prof
}

@test "a Java wait is under its interpreted method, and is the main thread's" {
	need java javac
	cat >Blocked.java <<-'END'
		public class Blocked {
			static void fetch() throws Exception { new java.util.concurrent.Semaphore(0).tryAcquire(2, java.util.concurrent.TimeUnit.SECONDS); }
			static void work() { for (long end = System.nanoTime() + 200_000_000; System.nanoTime() < end;); }
			public static void main(String[] arguments) throws Exception { work(); fetch(); }
		}
	END
	javac Blocked.java
	perfpipe run -o out -- java -cp . Blocked 2>summary
	contains "$(<summary)" "Bound by waiting: the main thread"
	contains "$(<summary)" "Blocked.fetch > java.util.concurrent.Semaphore.tryAcquire [lock]"
}
