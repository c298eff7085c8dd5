#!/usr/bin/env bats
# Each way to install runs the main job away from the checkout.
load helpers

setup() {
	common_setup
	need_perf
	[ "$BUILD" = "$ROOT/build" ] || skip "only the plain build is packaged"
	unset MAKEFLAGS MAKELEVEL
}

# main_job PREFIX
main_job() {
	cp "$PROGRAMS/split" app
	env -i PATH=/usr/bin:/bin "$1/bin/perfpipe" run --strict -o out -- ./app 1
	between "$(share hot_three_quarters <out/profile.folded)" 70 80
	[ -n "$(ls out/sampler)" ]
	"$1/bin/perfpipe" perf script -i out/perf.data | "$1/bin/stackcollapse-perf" >collapsed
	grep -q hot_quarter collapsed
}

need_pinned_perf() {
	[ -x "$BUILD/libexec/perfpipe/perf-pinned" ] || skip "the pinned perf was not built"
}

@test "make install honours PREFIX and DESTDIR, and the tree can move" {
	touch "$BUILD/libexec/perfpipe/deleted.tool"
	make -s -C "$ROOT" install DESTDIR="$PWD/stage dir" PREFIX=/opt/pp
	rm "$BUILD/libexec/perfpipe/deleted.tool"
	same "$(find "stage dir" -name deleted.tool)" ""
	cp -a "stage dir/opt/pp" "moved tree"
	make -s -C "$ROOT" uninstall DESTDIR="$PWD/stage dir" PREFIX=/opt/pp
	same "$(find "stage dir" ! -type d)" ""
	main_job "$PWD/moved tree"
	[ -e "moved tree/share/perfpipe/pipelines/perfpipe.mk" ]
}

@test "make dist needs only glibc, and says where perf's source is" {
	need_pinned_perf
	tar -xzf "$ROOT/$(make -s -C "$ROOT" dist | sed -n 's/^Made //p')"
	mv perfpipe-* dist
	main_job "$PWD/dist"
	contains "$(dist/bin/perfpipe perf version)" 6.12
	grep -q 'GNU GENERAL PUBLIC LICENSE' dist/share/doc/perfpipe/licenses/GPL-2
	grep -q Copyright dist/share/doc/perfpipe/licenses/{libzstd,elfutils}.copyright
	[ -s dist/share/doc/perfpipe/CHANGELOG.md ]
	grep -q GPL dist/share/doc/perfpipe/SOURCES
	grep -q 'source package linux 6.12' dist/share/doc/perfpipe/SOURCES
	needed=$({ find dist -type f -exec readelf -d {} + 2>/dev/null || true; } | grep NEEDED)
	same "$(grep -Ev '\[(lib(c|m|dl|rt|pthread)\.so|ld-linux)' <<<"$needed")" ""
}

@test "make deb gives a package" {
	need dpkg-deb dpkg-shlibdeps
	package=$ROOT/$(make -s -C "$ROOT" deb | sed -n 's/^Made //p')
	contains "$(dpkg-deb -f "$package" Depends)" libc6
	dpkg-deb -x "$package" root
	main_job "$PWD/root/usr"
	grep -q 'elfutils=.*LGPL' root/usr/share/doc/perfpipe/copyright
	[ -s root/usr/share/doc/perfpipe/licenses/LGPL-3 ]
}

@test "a clone from a git URL builds and runs the demo, without CUDA or perf's source" {
	git -C "$ROOT" rev-parse -q --verify HEAD >/dev/null || skip "this is not a git checkout"
	need_pinned_perf
	git clone -q "file://$ROOT" 'the clone'
	mkdir path && ln -s "$BUILD/libexec/perfpipe/perf-pinned" path/perf
	PATH=$PWD/path:$PATH run -0 make -s -C 'the clone' -j"$(nproc)" demo CFLAGS=-O0 \
		CUDA_HOME="$PWD/no-cuda" PERF_CACHE="$PWD/cache" DEBIAN_MIRROR="file:$PWD/no-mirror"
	contains "$output" "will use the system's"
	contains "$output" CUDA
	contains "$output" is_prime
}

@test "the pinned perf is static and demangles" {
	need_pinned_perf
	need g++
	lacks "$(readelf -d "$BUILD/libexec/perfpipe/perf-pinned")" NEEDED
	echo 'namespace loom { void spin() { for (volatile int i = 0; i < 1e8; i = i + 1); } }
		int main() { loom::spin(); }' | g++ -x c++ - -o app
	perf_record -z -e cpu-clock --call-graph dwarf -F 200 ./app
	perfpipe perf script --no-inline | perfpipe parse | perfpipe fold >got
	grep -q 'main;loom::spin' got
}

@test "a tarball that is not the pinned source is refused" {
	echo other >linux.tar.xz
	PERF_CACHE=$PWD/cache PERF_TARBALL=$PWD/linux.tar.xz run -1 "$ROOT/perf_build/build" "$PWD/perf"
	contains "$output" "is not the pinned source"
	[ ! -e perf ]
}

@test "setup names the packages on a system without apt" {
	mkdir path && ln -s "$(command -v grep)" path/
	run -0 env PATH="$PWD/path" "$ROOT/scripts/setup" "$ROOT/scripts/packages.txt"
	contains "$output" libdw-dev
}

@test "where Ubuntu's perf has no tools for the running kernel, another kernel's are used" {
	need_root
	[ -e /usr/bin/perf ] || skip "there is no /usr/bin/perf"
	copy_tree
	rm -f "$TREE/libexec/perfpipe/perf-pinned"
	mkdir -p extra/linux-tools/6.8.0-1-generic
	printf '#!/bin/sh\necho other kernel\n' >extra/linux-tools/6.8.0-1-generic/perf
	chmod +x extra/linux-tools/*/perf
	local overlay=(unshare -m sh -c 'mount -t overlay -o lowerdir=extra:/usr/lib x /usr/lib && "$@"' -)
	"${overlay[@]}" true || skip "cannot mount an overlay"
	same "$(PATH=/usr/bin:/bin "${overlay[@]}" "$TREE/bin/perfpipe" perf version)" "other kernel"
}
