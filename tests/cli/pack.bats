#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats sets $stderr.
load helpers
load standin

setup() {
	common_setup
	mkdir scratch
	export TMPDIR=$PWD/scratch HOME=$PWD
}

# record FILE [OPTION...]: of a copy of the 75/25 program, which the test can take away.
record() {
	need_perf
	cp "$PROGRAMS/split" app
	perf_record -e cpu-clock -F 1000 -o "$1" "${@:2}" -- ./app 0.1
}

# A pack's samples go through refine, which marks cut stacks, so a bare file's do too.
stacks() {
	perfpipe read "$@" | perfpipe refine scratch | perfpipe expand | grep ^sample
}

@test "a pack gives the same frames and lines after the program has been replaced" {
	record perf.data -g
	stacks perf.data >expected
	contains "$(<expected)" "split.c,"
	perfpipe pack perf.data -o run.tar.gz
	cp "$PROGRAMS/frames" app
	lacks "$(stacks perf.data)" hot_quarter
	stacks run.tar.gz | diff expected -
	cat <run.tar.gz | stacks | diff expected -
	same "$(ls -A scratch)" ""
}

@test "a pack unwinds and names everything with none of this machine's files" {
	[ "$(uname -m)" = x86_64 ] || skip "only x86-64 is unwound"
	for ids in --buildid-mmap --no-buildid; do
		record perf.data --call-graph dwarf $ids
		stacks --no-inline perf.data >expected
		contains "$(<expected)" "main;hot_quarter"
		perfpipe pack --no-inline perf.data -o run.tar.zst
		rm app
		stacks --no-inline --symfs scratch run.tar.zst | diff expected -
	done
}

@test "a pack is an ordinary tar of one private folder, compressed as its name says" {
	mkdir out
	record out/perf.data
	long=$(printf 'long name %.0s' {1..20})
	echo kept >"out/$long"
	perfpipe pack --no-inline out -o run.tar.gz
	same "$(stat -c %a run.tar.gz)" 600
	tar -xzf run.tar.gz
	same "$(stat -c %a run)" 700
	cmp out/perf.data run/perf.data
	same "$(<"run/$long")" kept
	same "$(<run/PACK)" "perfpipe pack 1"
	perfpipe pack --extract run.tar.gz -o ours
	diff -r run ours
	need zstd
	perfpipe pack --no-inline out -o run.tar.zst
	zstd -dc run.tar.zst | tar -t run/perf.data
}

@test "report opens the pack of a recording directory, and so does a pack of that" {
	need_perf
	cp "$PROGRAMS/split" app
	perfpipe perfrec --mode cpu -o out -- ./app 0.1
	perfpipe gather out | perfpipe fold >expected
	contains "$(<expected)" hot_quarter
	perfpipe pack out -o out/run.tgz
	perfpipe pack out -o out/run.tgz
	lacks "$(tar -tf out/run.tgz)" run.tgz
	rm app
	perfpipe pack -x out/run.tgz -o again
	perfpipe report again
	diff expected again/profile.folded
	perfpipe pack again -o second.tgz
	perfpipe gather second.tgz | perfpipe fold | diff expected -
}

@test "each rank's recording is packed with its own symbols" {
	for rank in 0 1; do
		mkdir -p out/node-rank$rank
		stream rank=$rank </dev/null >out/node-rank$rank/recording.pp
	done
	record out/node-rank0/perf.data -g
	cp out/node-rank{0,1}/perf.data
	stacks --no-inline out >expected
	perfpipe pack --no-inline out -o run.tgz
	rm app
	stacks --no-inline run.tgz | diff expected -
}

@test "the binaries of GPU launch stacks are packed" {
	need_standin
	cp "$STANDIN/launcher" app
	inject LD_LIBRARY_PATH="$STANDIN" ./app two-callers
	mkdir out
	mv gpu out
	launches() {
		perfpipe cupti-dump "$1/gpu" | perfpipe correlate -q | perfpipe fold --count
	}
	launches out >expected
	contains "$(<expected)" ";main;two_callers;"
	perfpipe pack --no-inline out -o run.tar.zst
	rm app
	lacks "$(launches out)" two_callers
	perfpipe pack --extract run.tar.zst -o again
	launches again | diff expected -
}

@test "a pack of version 1 still opens" {
	perfpipe read --strict "$DATA/formats/pack-1.tar.gz" | perfpipe fold --count |
		diff "$DATA/formats/pack-1.folded" -
}

@test "a pack of a later version is refused" {
	mkdir run
	echo "perfpipe pack 2" >run/PACK
	tar -czf run.tgz run
	run -1 perfpipe read run.tgz
	contains "$output" "version 2"
}

@test "a plain tar of a recording opens too, in each of tar's formats" {
	deep=$(printf 'folder%.0s' {1..12})
	mkdir -p "out/$deep/$deep"
	echo one >"out/$deep/$deep/file"
	echo two >out/first
	ln out/first out/second
	for format in gnu pax ustar; do
		tar --format $format -cf $format.tar out
		perfpipe pack --strict --extract $format.tar -o $format
		diff -r out $format
	done
}

@test "a tar opens wherever it was made from" {
	mkdir -p runs/out/gpu
	echo samples >runs/out/perf.data
	echo kernels >runs/out/gpu/1.records
	tar -cf inside.tar -C runs/out gpu perf.data
	tar -cf dot.tar -C runs .
	tar -cf nested.tar runs
	tar -cf files.tar runs/out/perf.data runs/out/gpu/1.records
	for name in inside dot nested files; do
		perfpipe pack --strict --extract $name.tar -o $name
		diff -r runs/out $name
	done
}

@test "a member that leads outside is refused, and nothing is left" {
	mkdir -p made/run inner
	echo harm >made/run/file
	for name in ../escaped run/../../escaped "$PWD/escaped"; do
		tar -C made -Pcf bad.tar --transform "s|.*file|$name|" run
		run -1 perfpipe pack --extract bad.tar -o inner/out
		contains "$output" "not safe to unpack"
		run -1 perfpipe read bad.tar
		same "$(find . -name escaped; ls -A inner)$(ls -A scratch)" ""
	done
}

@test "no link in a pack reaches a file outside" {
	mkdir -p first/run second/run/link victim
	echo precious >victim/file
	ln -s "$PWD/victim" first/run/link
	echo harm >second/run/link/file
	tar -cf symbolic.tar -C first run -C ../second run/link/file
	run -0 perfpipe pack --extract symbolic.tar -o out
	contains "$output" "run/link in symbolic.tar is not a plain file"
	[ ! -L out/link ]

	ln second/run/link/{file,twin}
	tar -C second -Pcf hard.tar --transform 's|.*|../victim/file|RSh' run
	run -1 perfpipe pack --extract hard.tar -o hard
	contains "$output" "not safe to unpack"
	same "$(<victim/file)" precious
}

@test "a pack that is cut short gives what it has, and no wrong name" {
	record perf.data -g
	perfpipe pack --no-inline perf.data -o run.tgz
	head -c $(($(stat -c %s run.tgz) - 1000)) run.tgz >cut.tgz
	run -3 --separate-stderr perfpipe read --strict cut.tgz
	contains "$stderr" "lost files: cut.tgz: the compressed data is cut short"
	same "$(grep -c ^sample <<<"$output")" "$(stacks perf.data | wc -l)"
}

@test "a damaged pack gives its samples, and no name from its symbols" {
	record perf.data -g
	perfpipe pack --no-inline perf.data -o run.tgz
	rm app
	# One wrong letter in a name, which only the checksum at the end betrays.
	gzip -dc run.tgz | LC_ALL=C sed s/hot_quarter/not_quarter/g | gzip -1 | head -c -8 >bad.tgz
	tail -c 8 run.tgz >>bad.tgz
	run -3 --separate-stderr perfpipe read --strict bad.tgz
	contains "$stderr" "lost symbols: those in bad.tgz are not used"
	lacks "$output" not_quarter
	same "$(grep -c ^sample <<<"$output")" "$(stacks perf.data | wc -l)"
}

@test "messages name a file by its pack" {
	mkdir run
	: >run/perf.data
	tar -cf run.tar run
	run -0 perfpipe read run.tar
	contains "$output" "run.tar/perf.data is empty"
	mv run/{perf.data,other}
	tar -cf run.tar run
	run -1 perfpipe read run.tar
	contains "$output" "read: run.tar is not a recording"
	run -1 perfpipe pack run -o again.tar
}

@test "a reader that is killed leaves no unpacked copy" {
	mkfifo slow
	perfpipe read slow >/dev/null &
	exec {writer}>slow
	# The pack never ends, so the reader stays in the middle of it.
	head -c 200000 /dev/zero >filler
	tar -cf whole.tar filler
	head -c 150000 whole.tar >&$writer
	until [ -n "$(find scratch -name filler)" ]; do sleep 0.01; done
	kill -KILL $!
	until [ -z "$(ls -A scratch)" ]; do sleep 0.01; done
	exec {writer}>&-
}

@test "nothing that exists is overwritten, and a failure leaves no pack" {
	mkdir full
	echo mine >full/file
	run -1 perfpipe pack --extract "$DATA/formats/pack-1.tar.gz" -o full
	contains "$output" "full is not empty"
	run -1 perfpipe pack full/file -o full/file
	same "$(<full/file)" mine
	run -1 perfpipe pack full -o run.tgz
	contains "$output" "neither a recording directory nor a perf.data"
	run -1 perfpipe pack full/file -o run.tgz
	run -1 perfpipe pack --extract full/file -o out
	run -2 perfpipe pack full
	[[ ! -e run.tgz && ! -e out ]]
}
