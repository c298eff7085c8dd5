#!/usr/bin/env bats
# read beside `perf script | parse`: 99% of samples fold alike, and where they differ perf is wrong.
load helpers
load symbols

# perf unwinds through the vdso only if it is in the build-id cache.
DWARF=(--call-graph dwarf --buildid-cache)

need_compilers_and_pinned_perf() {
	need cc c++
	need_x86_64
	need_perf
	[[ -z ${PERFPIPE_PERF:-} && -x $BUILD/libexec/perfpipe/perf-pinned ]] ||
		skip "other builds of perf print other names"
}

setup_file() {
	file_can_run need_compilers_and_pinned_perf || return 0
	c++ -O2 -g -fno-omit-frame-pointer "$ROOT/tests/programs/containers.cc" \
		-o "$BATS_FILE_TMPDIR/containers"
}

setup() {
	common_setup
	isolate_caches
}

teardown() {
	[ ! -s node.pid ] || rm -f "/tmp/perf-$(<node.pid).map"
}

perfs_stacks() {
	perfpipe perf script "${@:1:$#-1}" -i "${!#}" | perfpipe parse | perfpipe fold --raw --count
}

# perf does not say which stacks it has cut.
unmarked() {
	sed 's/;\[truncated\]//' | perfpipe unfold | perfpipe fold --raw
}

# agrees [--no-inline] RECORDING. Samples are left aside where perf has dropped the whole stack, or
# has only the inner part of one of ours.
agrees() {
	stacks "$@" | unmarked >ours
	perfs_stacks "$@" | unmarked >theirs
	same "$(total <ours)" "$(total <theirs)"
	[ "$(total ';' <theirs)" -gt 300 ]
	diff ours theirs | cut -c 1-300 | head -n 40 || true
	between "$(awk '{ count = $NF; sub(/ [0-9]+$/, "") }
		NR == FNR { ours[$0] = count; next }
		/;/ && !($0 in ours) {
			part = substr($0, index($0, ";"))
			for (whole in ours)
				if (length(whole) > length($0) && substr(whole, length(whole) - length(part) + 1) == part)
					next
		}
		/;/ { all += count; alike += (ours[$0] < count ? ours[$0] : count) }
		END { print 100 * alike / all }' ours theirs)" 99 100
}

@test "C++ by frame pointers" {
	record fp -g -- "$BATS_FILE_TMPDIR/containers"
	agrees --no-inline fp.data
	contains "$(<ours)" "shelf::Index<long>::add("
}

@test "C++ by unwinding" {
	record dwarf "${DWARF[@]}" -- "$BATS_FILE_TMPDIR/containers"
	agrees --no-inline dwarf.data
}

@test "C with its kernel, vdso, PLT and signal frames, unwound with inline frames" {
	need addr2line
	cc -O2 -g "$ROOT/tests/programs/frames.c" -o app
	record dwarf "${DWARF[@]}" -- ./app
	agrees dwarf.data
	contains "$(<ours)" ";middle;inner "
}

@test "Python by unwinding" {
	need python3
	record dwarf "${DWARF[@]}" -- "$(python3 -c 'import sys; print(sys.executable)')" -c '
import json, time
while time.process_time() < 0.6:
    json.loads(json.dumps({str(n): [n] * 9 for n in range(999)}))'
	agrees --no-inline dwarf.data
}

@test "Node with its perf map" {
	need node
	record fp -g -- node --perf-basic-prof -e '
		require("fs").writeFileSync("node.pid", String(process.pid));
		function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
		while (process.cpuUsage().user < 700000) JSON.stringify([fibonacci(20)]);'
	agrees --no-inline fp.data
	contains "$(<ours)" fibonacci
}

@test "Rust is demangled in both schemes, of which perf knows only the older" {
	need rustc
	rustc -O --crate-name app - <<-'END' || skip "rustc has no toolchain"
		use std::collections::BTreeMap;
		fn main() {
		    let mut seen = BTreeMap::new();
		    for n in 0..1_500_000u64 {
		        *seen.entry(format!("{}", n * n % 9973)).or_insert(0) += 1;
		    }
		}
	END
	record dwarf "${DWARF[@]}" -- ./app
	stacks --no-inline dwarf.data >ours
	[ "$(total ';app::main;.*fmt::' <ours)" -gt 0 ]
	[ "$(total ';_R|;_ZN|\$LT\$|::h[0-9a-f]{16}' <ours)" = 0 ]
}

@test "perf is wrong about a call that ends its function" {
	cc -O1 -fno-omit-frame-pointer -fno-toplevel-reorder "$ROOT/tests/programs/frames.c" -o app
	record fp -g -- ./app
	[ "$(stacks --no-inline fp.data | total ';main;never_returns;works_and_exits ')" -gt 0 ]
	# Only never_returns() calls it.
	[ "$(perfs_stacks --no-inline fp.data | total ';main;works_and_exits ')" -gt 0 ]
}

@test "perf is wrong to drop the frames of a binary that is gone" {
	cp "$PROGRAMS/frames" app
	record dwarf "${DWARF[@]}" -- sh -c './app; rm app'
	[ "$(perfs_stacks --no-inline dwarf.data | total '^app [0-9]+$')" -gt 100 ]
	stacks --no-inline dwarf.data >ours
	[ "$(total '^app [0-9]+$' <ours)" = 0 ]
	between "$(grep '^app;' ours | share '^app;[^;]*;__libc_start_main')" 90 100
}

@test "perf is wrong to demangle a C function called f" {
	cc -O1 -fno-omit-frame-pointer -Dprivate_work=f "$ROOT/tests/programs/frames.c" -o app
	record fp -g -- ./app
	[ "$(stacks --no-inline fp.data | total ';main;f ')" -gt 0 ]
	[ "$(perfs_stacks --no-inline fp.data | total ';main;float ')" -gt 0 ]
}
