# shellcheck shell=bash
# The routes from a perf.data to a stream: perfpipe's own reader, and `perf script` of each perf
# there is. One perf may crash on a file that another reads, so each backs up the others.
: "${stages:?}" "${work:?}"

# list_routes auto|read|perf: puts them in $routes, best first.
list_routes() {
	local perfs=() perf
	for perf in "${PERFPIPE_PERF:-}" "$stages/perf-pinned" "$(type -P perf)"; do
		if [ -n "$perf" ] && [[ -e $perf || $perf == "${PERFPIPE_PERF:-}" ]] &&
			[[ $'\n'$(printf '%s\n' "${perfs[@]}")$'\n' != *$'\n'$perf$'\n'* ]]; then
			perfs+=("$perf")
		fi
	done
	if [ "$1" = perf ]; then routes=("${perfs[@]}" read); else routes=(read "${perfs[@]}"); fi
}

route_name() {
	if [ "$1" = read ]; then echo "perfpipe read"; else echo "$1 script"; fi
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
# one that stopped early gave more samples.
best_route() {
	local route status samples most=-1 kept whole failures=
	for route in "${routes[@]}"; do
		try_route "$route" "$@" >"$work/try.pp"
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
			mv "$work/try.pp" "$work/best.pp" || return
		fi
		[ $whole = 0 ] || break
	done

	if [ $whole = 0 ] && [ "$most" = 0 ]; then
		lose samples "nothing could read ${1##*/}: ${failures#; }"
	else
		cat "$work/best.pp" &&
			note "${1##*/}: ${failures#; }; kept the $most samples of $(route_name "$kept")"
	fi
}
