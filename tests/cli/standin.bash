# shellcheck shell=bash
# Runs programs under the real injection library, with the stand-in driver and CUPTI.
STANDIN=${GUEST_BUILD:-$BUILD}/tests/standin
INJECT=${GUEST_BUILD:-$BUILD}/lib/perfpipe/libperfpipe_cupti.so

need_standin() {
	[ -e "$STANDIN/launcher" ] || skip "built without CUDA's headers"
	mkdir gpu
}

# inject [NAME=VALUE...] COMMAND...: records into gpu/. TSan needs a fixed address space.
inject() {
	${GUEST_BUILD:+setarch -R} env CUDA_INJECTION64_PATH="$INJECT" NVTX_INJECTION64_PATH="$INJECT" \
		PERFPIPE_GPU_DIR="$PWD/gpu" PERFPIPE_LIBCUPTI="$STANDIN/libcupti.so.13" \
		TSAN_OPTIONS=atexit_sleep_ms=0 "$@"
}

# Writes gpu/ as a stream to dump.pp, and the losses in it to dump.err.
dump() {
	perfpipe cupti-dump "$@" gpu >dump.pp 2>dump.err
}

# Kernel counts by stack.
counts() {
	dump "$@"
	perfpipe correlate -q dump.pp | perfpipe fold --count
}

# fields KIND FIELD...: those columns of each record of a kind in dump.pp.
fields() {
	perfpipe expand dump.pp 2>/dev/null | awk -F'\t' -v kind="$1" -v wanted="${*:2}" '
		BEGIN { count = split(wanted, columns, " ") }
		$1 == kind { for (i = 1; i <= count; i++) printf "%s%s", $columns[i], i < count ? " " : "\n" }'
}

# by_line FOLD-OPTION...: out.pp folded, with each Python frame as FUNCTION@FILE:LINE.
by_line() {
	perfpipe fold --raw "$@" "${PROFILE:-out.pp}" | sed -E 's/ \([^;]*\/([^;/]*\.py:[0-9]+)\)/@\1/g'
}

# count REGEX EXPECTED: of the folded stacks in got.
count() {
	same "$1: $(total "$1" <got)" "$1: $2"
}
