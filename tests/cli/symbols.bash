# shellcheck shell=bash
# What the tests of frame names share.

# No cache of the user's may answer for a file that a test has taken away.
isolate_caches() {
	export RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup} HOME=$PWD/home XDG_CACHE_HOME=$PWD/home/.cache
	mkdir -p "$HOME"
}

need_x86_64() {
	[ "$(uname -m)" = x86_64 ] || skip "needs x86-64"
}

# record NAME [PERF-OPTION...] -- COMMAND...: makes NAME.data.
record() {
	perf_record -e cpu-clock -F 1999 -o "$1.data" "${@:2}"
}

# stacks READ-ARGUMENT...: sample counts by stack, with the names untidied. A pack's samples go
# through refine, which marks cut stacks, so a bare file's do too.
stacks() {
	perfpipe read "$@" | perfpipe refine "$BATS_FILE_TMPDIR" | perfpipe fold --raw --count
}
