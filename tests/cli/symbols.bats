#!/usr/bin/env bats
# Where read finds symbols, and which it refuses to believe.
load helpers
load symbols

# build OUTPUT [OPTION...]
build() {
	cc -O1 -g -fno-omit-frame-pointer "$ROOT/tests/programs/frames.c" -Wl,--build-id -o "$@"
}

# One recording of $APP serves most tests, which change that file and find it whole again.
setup_file() {
	file_can_run need cc objcopy strip && file_can_run need_perf || return 0
	export APP=$BATS_FILE_TMPDIR/my\ bin/app WHOLE=$BATS_FILE_TMPDIR/whole FP=$BATS_FILE_TMPDIR/fp.data
	cd "$BATS_FILE_TMPDIR" || return
	isolate_caches
	mkdir "${APP%/*}"
	build "$WHOLE"
	cp "$WHOLE" "$APP"
	record fp -g -- "$APP"
	stacks "$FP" >inline.folded
	stacks --no-inline "$FP" >plain.folded
	ID=$(readelf -n "$WHOLE" | awk '/Build ID/ { print $3 }')
	export ID
}

setup() {
	common_setup
	isolate_caches
	rm -rf "${APP%/*}"
	mkdir "${APP%/*}"
	cp "$WHOLE" "$APP"
}

teardown() {
	[ -z "${server:-}" ] || kill "$server"
	[ -z "${jit_log:-}" ] || rm -f "$jit_log"
}

# names_all [READ-OPTION...]: the stacks are those of the whole binary, and there is no complaint.
names_all() {
	stacks "$@" "$FP" >got 2>said
	diff -u "$BATS_FILE_TMPDIR/inline.folded" got
	lacks "$(<said)" "$APP"
}

# names_none REASON RECORDING: only the binary's own frames lose their names.
names_none() {
	stacks "$2" >got 2>said
	contains "$(<said)" "/app have no names: $1"
	[ "$(total ';main;|private_work|renamed' <got)" = 0 ]
	[ "$(total 'rand_r' <got)" -gt 0 ]
}

# place FILE PATH
place() {
	mkdir -p "${2%/*}"
	cp "$1" "$2"
}

split_debug() {
	objcopy --only-keep-debug "$@" "$WHOLE" app.debug
	strip "$APP"
}

@test "static functions, libraries and the vdso are named" {
	local folded=$BATS_FILE_TMPDIR/plain.folded
	between "$(share ';main;private_work ' <"$folded")" 5 40
	between "$(share ';rand_r ' <"$folded")" 3 40
	perfpipe read "$FP" >fp.pp 2>said
	contains "$(grep ^dso fp.pp)" "[vdso]"
	lacks "$(<said)" vdso
}

@test "the kernel is named" {
	[[ $(head -n 1 /proc/kallsyms) != 0000* ]] || skip "the kernel's addresses are hidden"
	grep -q 'kernel.kallsyms' < <(perfpipe read "$FP") || skip "the kernel may not be sampled"
	[ "$(total ';vfs_read;' <"$BATS_FILE_TMPDIR/plain.folded")" -gt 0 ]
}

@test "inline frames have their lines, without addr2line" {
	local source=$ROOT/tests/programs/frames.c
	PATH=$BUILD/bin perfpipe read "$FP" >fp.pp
	between "$(perfpipe fold --count fp.pp | share ';main;private_work;middle;inner ')" 5 40
	awk -F'\t' '$1 == "frame" { print $3, $6, $8 ":" $9 }' fp.pp >frames
	grep -qxF -- "- main $source:$(grep -n '	private_work();' "$source" | cut -d: -f1)" frames
	grep -qxF "i middle $source:$(grep -n '	inner();' "$source" | cut -d: -f1)" frames
	grep -qxF "i inner $source:$(grep -n 'total += i;' "$source" | cut -d: -f1)" frames
	[ "$(total 'middle|inner' <"$BATS_FILE_TMPDIR/plain.folded")" = 0 ]
}

# same_lines COMPILER OPTION...: every frame of the program has the file and line that addr2line gives.
same_lines() {
	"$@" -O1 -fno-omit-frame-pointer "$ROOT/tests/programs/frames.c" -o app
	record lines -- ./app
	perfpipe read lines.data >lines.pp
	# Of the frames at one address the innermost comes last, and addr2line gives that one.
	awk -F'\t' '$1 == "dso" && $3 ~ /\/app$/ { app = $2 }
		$1 == "frame" && $4 == app && $9 > 0 { at[$5] = $8 ":" $9 }
		END { for (address in at) print address, at[address] }' lines.pp >ours
	[ -s ours ]
	same "$(cut -d' ' -f2- ours)" "$(cut -d' ' -f1 ours | addr2line -e app | sed 's/ (discriminator.*//')"
	[ "$(perfpipe fold --count lines.pp | total ';private_work;middle;inner ')" -gt 0 ]
}

@test "DWARF 2 to 5 and compressed sections give addr2line's lines" {
	need addr2line
	same_lines cc -gdwarf-2
	same_lines cc -gdwarf-4 -gz=zlib-gnu
	same_lines cc -gdwarf-5 -gz
	same_lines cc -gdwarf-5 -Wl,--compress-debug-sections=zstd
}

@test "clang's DWARF gives addr2line's lines" {
	need addr2line clang
	same_lines clang -gdwarf-4
}

@test "a call that ends its function is named for that function" {
	[ "$(total ';main;never_returns;works_and_exits ' <"$BATS_FILE_TMPDIR/plain.folded")" -gt 0 ]
}

@test "a stripped binary names what it exports and nothing else" {
	build app -s -rdynamic
	record stripped -g -- ./app
	stacks stripped.data >got
	[ "$(total ';main;never_returns;works_and_exits ' <got)" -gt 0 ]
	between "$(share ';main;\[[a-z]*\] ' <got)" 5 40
}

@test "a stripped binary's functions are told apart by their starts, in a pack too" {
	local start
	start=$(nm "$WHOLE" | awk '$3 == "works_and_exits" { sub(/^0+/, "", $1); print $1 }')
	strip "$APP"
	perfpipe gather "$FP" | perfpipe fold --count >got
	same "$(total "\\[app\\+0x$start] " <got)" "$(total ';works_and_exits ' <"$BATS_FILE_TMPDIR/plain.folded")"
	between "$(total "0x$start] " <got)" 1 1e9
	lacks "$(<got)" '[app]'
	perfpipe pack "$FP" -o fp.tar.zst
	perfpipe read fp.tar.zst | perfpipe fold --count | diff -u got -
}

@test "time in a stripped program brings the name of its debug package" {
	need dpkg-query gzip
	head -c 20000000 /dev/urandom >noise
	perfpipe run -o out -- gzip noise 2>summary
	contains "$(tr -s ' \n' ' ' <summary)" "install gzip-dbgsym"
	contains "$(<summary)" DEBUGINFOD_URLS
	between "$(grep -o '\[gzip+0x[0-9a-f]*] ' out/profile.folded | sort -u | wc -l)" 3 99
}

@test "MiniDebugInfo is read" {
	need xz
	objcopy --only-keep-debug "$WHOLE" mini
	strip --strip-debug mini
	xz mini
	strip "$APP"
	objcopy --add-section .gnu_debugdata=mini.xz "$APP"
	stacks --no-inline "$FP" | diff -u "$BATS_FILE_TMPDIR/plain.folded" -
}

@test "a debug file is found by its link" {
	split_debug --compress-debug-sections
	objcopy --add-gnu-debuglink=app.debug "$APP"
	place app.debug "${APP%/*}/.debug/app.debug"
	names_all
}

@test "a linked debug file of another build is not used" {
	local id
	for id in sha1 none; do
		build app -Wl,--build-id=$id
		objcopy --only-keep-debug app app.debug
		objcopy --strip-all --add-gnu-debuglink=app.debug app
		record linked -g -- ./app
		[ "$(stacks linked.data | total private_work)" -gt 0 ]
		build app.debug -Wl,--build-id=$id -Dprivate_work=renamed
		[ "$(stacks linked.data | total 'private_work|renamed')" = 0 ]
	done
}

@test "a debug file is found by its build id, even without the binary" {
	split_debug
	place app.debug "root/usr/lib/debug/.build-id/${ID:0:2}/${ID:2}.debug"
	names_all --symfs root
	rm "$APP"
	stacks --symfs root "$FP" >got
	same "$(total ';main;private_work;middle;inner ' <got)" \
		"$(total ';main;private_work;middle;inner ' <"$BATS_FILE_TMPDIR/inline.folded")"
}

@test "the DWARF that dwz shares is followed, and goes into a pack" {
	need dwz
	cp "$WHOLE" twin
	dwz -m "${APP%/*}/common" -r "$APP" twin
	names_all
	perfpipe pack "$FP" -o fp.tar.zst
	rm "${APP%/*}/common"
	stacks fp.tar.zst | diff -u "$BATS_FILE_TMPDIR/inline.folded" -
	[ "$(stacks "$FP" | total ';main;private_work ')" -gt 0 ]
}

@test "--symfs stands for the root" {
	place "$WHOLE" "root/$APP"
	rm "$APP"
	names_all --symfs root
}

@test "perf's build-id cache stands in for a rebuilt binary" {
	perfpipe perf buildid-cache --add "$APP"
	build "$APP" -Dprivate_work=renamed
	names_all
}

@test "debuginfod is asked once a server is set" {
	need python3
	[[ $(PATH=$PATH:/sbin ldconfig -p) == *libdebuginfod.so.1* ]] || skip "libdebuginfod is not installed"
	split_debug
	place app.debug "served/buildid/$ID/debuginfo"
	place "$APP" "served/buildid/$ID/executable"
	rm "$APP"
	mkfifo greeting
	python3 -u -m http.server --bind 127.0.0.1 --directory served 0 >greeting 2>requests 3>&- &
	server=$!
	read -r _ _ _ _ _ port _ <greeting
	names_none "No such file" "$FP"
	[ ! -s requests ]
	DEBUGINFOD_URLS=http://127.0.0.1:$port no_proxy=127.0.0.1 names_all
}

@test "a rebuilt binary gives no names, and is listed" {
	build "$APP" -Dprivate_work=renamed
	names_none "it has changed: its build id was $ID" "$FP"
}

@test "a rebuild is noticed without a build id too" {
	build app -Wl,--build-id=none
	record bare -g -- ./app
	[ "$(stacks bare.data | total private_work)" -gt 0 ]
	build other -Wl,--build-id=none -Dprivate_work=renamed
	cp other app
	names_none "it was replaced" bare.data
	touch -d yesterday other
	mv other app
	names_none "it was replaced" bare.data
	[ "$(stacks --symfs / bare.data | total renamed)" -gt 0 ]
}

@test "a file copied over the binary is noticed, however the recording is read" {
	build app
	build other -Dprivate_work=renamed
	record bare --no-buildid -g -- ./app
	[ "$(cat <bare.data | stacks | total private_work)" -gt 0 ]
	cp other app
	cp bare.data later.data
	names_none "it was replaced" later.data
	gzip -c bare.data >later.gz
	names_none "it was replaced" later.gz
	lacks "$(cat <bare.data | stacks)" renamed
}

@test "a binary that is replaced while perf runs is not named from its successor" {
	[ "$(stat -c %W .)" != 0 ] || skip "this filesystem keeps no times of birth"
	build first
	build other -Dprivate_work=renamed
	cp first app
	record over -g -- sh -c './app; cp other app'
	names_none "it was replaced while perf ran" over.data

	record both -g -- sh -c 'cp first app; ./app; cp other new; mv new app; ./app'
	perfpipe pack both.data -o both.tar.zst
	for recording in both.data both.tar.zst; do
		perfpipe read $recording | perfpipe expand | awk -F'\t' '$1 == "sample" && $10 == "app"' >samples
		lacks "$(awk 'NR == 1 { pid = $3 } $3 == pid' samples)" renamed
		contains "$(<samples)" renamed
	done
}

@test "a damaged binary costs only its own frames" {
	head -c 5000 "$WHOLE" >"$APP"
	names_none "the file is cut short" "$FP"
	echo text >"$APP"
	names_none "it is not an ELF file" "$FP"
	rm "$APP"
	mkfifo "$APP"
	names_none "" "$FP"
}

@test "damaged DWARF costs only the inline frames" {
	head -c 2000 /dev/zero | tr '\0' '\377' >rubbish
	objcopy --update-section .debug_info=rubbish "$APP"
	same "$(stacks "$FP" | total ';main;private_work ')" \
		"$(total ';main;private_work ' <"$BATS_FILE_TMPDIR/plain.folded")"
}

@test "a pack holds a binary's debug file and none of its code" {
	split_debug
	place app.debug "root/usr/lib/debug/.build-id/${ID:0:2}/${ID:2}.debug"
	perfpipe pack --symfs root "$FP" -o fp.tar.zst
	rm -r root "$APP"
	stacks fp.tar.zst | diff -u "$BATS_FILE_TMPDIR/inline.folded" -
	perfpipe pack --extract fp.tar.zst -o unpacked
	contains "$(readelf -SW "unpacked/symbols/$ID.elf" 2>&1 | grep -F ' .text')" NOBITS
}

@test "a perf map without times picks no winner for a reused address" {
	need_x86_64
	jit_log=$(record map -g -- "$PROGRAMS/jit" map)
	between "$(stacks map.data 2>said | share ';main;run;\[ambiguous JIT code]')" 80 100
	contains "$(<said)" "has no times"
	# In place: a file that was born after the recording is another process's.
	grep -v jit_first "$jit_log" >shorter && cat shorter >"$jit_log"
	between "$(stacks map.data | share ';main;run;jit_second a.js:1')" 80 100
	rm "$jit_log"
	stacks map.data 2>said
	contains "$(<said)" "frames in $jit_log have no names"
	contains "$(<said)" "code that was generated at run time"
}

@test "a jitdump names a reused address by time, in a pack too" {
	need_x86_64
	record dump -g -k monotonic -- "$PROGRAMS/jit" dump
	stacks dump.data >got
	between "$(share ';main;run;jit_first' <got)" 10 40
	between "$(share ';main;run;jit_second' <got)" 55 90
	perfpipe pack dump.data -o dump.tar.zst
	rm jit-*.dump
	stacks dump.tar.zst | diff -u got -
}

# unwinds OPTION...: a build with these options unwinds to main from everywhere, in a pack too.
unwinds() {
	need_x86_64
	build app "$@"
	record dwarf --call-graph dwarf,16384 -- ./app
	stacks --no-inline dwarf.data >got
	between "$(grep -E 'private_work|rand_r|clock_gettime|on_signal' got | share ';main;')" 99 100
	[ "$(total ';main;calls_library;rand_r ' <got)" -gt 0 ]
	[ "$(total ';main;raises_signal;.*;on_signal ' <got)" -gt 0 ]
	perfpipe pack dwarf.data -o dwarf.tar.zst
	rm app
	stacks --no-inline dwarf.tar.zst | diff -u got -
}

@test "stacks are unwound without frame pointers, through a signal" {
	unwinds -fomit-frame-pointer
}

@test ".debug_frame stands in for .eh_frame" {
	unwinds -fomit-frame-pointer -fno-asynchronous-unwind-tables
}

@test "frame pointers stand in for both" {
	unwinds -g0 -fno-asynchronous-unwind-tables
}
