# shellcheck shell=bash
# perf_record OPTION...: newer kernels refuse an ordinary user's call chains unless they leave the
# kernel out.
perf_record() {
	local options=(-q -N)
	[ "$(id -u)" = 0 ] || options+=(--user-callchains)
	perfpipe perf record "${options[@]}" "$@"
}
