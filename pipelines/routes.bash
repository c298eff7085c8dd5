# shellcheck shell=bash
# The routes from a perf.data to a stream: perfpipe's own reader, and `perf script` of each perf
# there is. One perf may crash on a file that another reads, so each backs up the others.
: "${stages:?}" "${work:?}"

# list_routes auto|read|perf: puts them in $routes, best first.
list_routes() {
	local perfs=() perf known
	for perf in "$(type -P "${PERFPIPE_PERF:-}" || echo "${PERFPIPE_PERF:-}")" \
		"$(type -P "$stages/perf-pinned")" "$(type -P perf)"; do
		[ -n "$perf" ] || continue
		for known in "${perfs[@]}"; do
			[ ! "$known" -ef "$perf" ] || continue 2
		done
		[[ $perf == /* ]] || perf=$PWD/${perf#./}
		perfs+=("$perf")
	done
	if [ "$1" = perf ]; then routes=("${perfs[@]}" read); else routes=(read "${perfs[@]}"); fi
}

route_name() {
	case $1 in
	read) echo "perfpipe read" ;;
	"$stages/perf-pinned") echo "the pinned perf script" ;;
	*) echo "$1 script" ;;
	esac
}

# try_route ROUTE FILE OPTION... > STREAM
try_route() {
	if [ "$1" = read ]; then
		perfpipe read "${@:3}" -- "$2"
	else
		PERFPIPE_PERF=$1 perfpipe parse "${@:3}" --data "$2"
	fi
}

# best_route FILE OPTION...: the stream of the first route that reaches the end of the file, unless
# one that stopped early gave more samples. Only the first route and the one kept are heard on stderr.
best_route() {
	local route status samples most=-1 kept whole failures=
	for route in "${routes[@]}"; do
		if [ -z "$failures" ]; then
			: >"$work/try.log" && try_route "$route" "$@" >"$work/try.pp"
		else
			try_route "$route" "$@" >"$work/try.pp" 2>"$work/try.log"
		fi
		status=$? whole=0
		# parse outlives its perf, and says how that ended in a loss whose source is "perf".
		if [ $status != 0 ]; then
			failures+="; $(route_name "$route") $(how_it_ended $status)"
		elif grep -aq $'^lost\t[^\t]*\t[^\t]*\tperf\t' "$work/try.pp"; then
			failures+="; $(route_name "$route") stopped early"
		else
			whole=1
		fi
		[ $whole = 0 ] || [ -n "$failures" ] || {
			cat "$work/try.pp"
			return
		}

		samples=$(grep -ac $'^sample\t' "$work/try.pp")
		if [ $((samples + whole)) -gt "$most" ]; then
			most=$samples kept=$route
			mv "$work/try.pp" "$work/best.pp" && mv "$work/try.log" "$work/best.log" || return
		fi
		[ $whole = 0 ] || break
	done

	if [ $whole = 0 ] && [ "$most" = 0 ]; then
		lose samples "nothing could read ${1##*/}: ${failures#; }"
	else
		cat "$work/best.log" >&2
		cat "$work/best.pp" &&
			note "${1##*/}: ${failures#; }; kept the $most samples of $(route_name "$kept")"
	fi
}
