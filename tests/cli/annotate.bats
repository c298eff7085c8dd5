#!/usr/bin/env bats
# shellcheck disable=SC2154 # run sets $stderr.
load helpers
load views

# A script, and a profile of it that begins after it was written.
setup() {
	common_setup
	{
		printf '%s\n' 'def step(x):' '    y = load(x)' $'\tz = y @ y' && seq -f '    filler%g' 20
		echo '    return z.item()'
	} >train.py
	profile_at "$(date +%s.%N)" >in.pp
}

profile_at() {
	samples $'clock=monotonic\trealtime_offset='"$1" <<-END
		0.0 10 cpu-clock 75 step@$PWD/train.py:2;load@/usr/lib/python3.11/gzip.py:9
		0.1 10 cpu-clock 20 step@$PWD/train.py:3;step@$PWD/train.py:3
		0.1 10 cpu-clock 5 step_all@$PWD/train.py:24
		0.2 10 gpu 40 step@$PWD/train.py:3;gemm_[g]
		0.3 10 gpu-wait 30 step@$PWD/train.py:24
	END
}

# A file's dates come from a clock that lags by a tick.
after_a_tick() {
	sleep 0.02
}

@test "annotate gives each line's share of each event, with what it calls" {
	run --separate-stderr -0 perfpipe annotate -C 1 step in.pp
	same "$stderr" ""
	same "$output" "\
train.py:step in $PWD/train.py: CPU 95.0 ms (95.0%), GPU 40.0 ms (100.0%), Waiting for the GPU 30.0 ms (100.0%)
  CPU     GPU  Waiting for the GPU  LINE  SOURCE
                                       1  def step(x):
75.0%                                  2      y = load(x)
20.0%  100.0%                          3          z = y @ y
                                       4      filler1
                                          ...
                                      23      filler20
                            100.0%    24      return z.item()"
}

@test "annotate --tsv is exact, and a line's or a file's name finds its functions" {
	same "$(perfpipe annotate --tsv -e cpu 'step (train.py:3)' in.pp | cut -f 2,4,8)" \
		$'0\t75000000\t2\n20000000\t20000000\t3'
	same "$(perfpipe annotate --tsv -e cpu train.py in.pp | cut -f 6 | uniq | xargs)" \
		"train.py:step train.py:step_all"
}

@test "a file that was edited after the recording is not shown, but its figures are" {
	after_a_tick
	sed -i '1i import os' train.py
	run --separate-stderr -0 perfpipe annotate step in.pp
	contains "$stderr" "train.py was modified after the recording began, so its text is not shown"
	contains "$(squeezed <<<"$output")" "75.0% 2"
	lacks "$output" "load(x)"
	contains "$(perfpipe annotate --force step in.pp)" "load(x)"
}

@test "an older file that took its place is not shown either" {
	tac train.py >older.py && touch -d '1 year ago' older.py
	after_a_tick
	cp -p older.py train.py
	run -0 perfpipe annotate step in.pp
	contains "$output" "was replaced or copied"
	lacks "$output" filler
}

@test "a checksum decides, whatever the date and wherever the file is" {
	perfpipe annotate --checksums in.pp >sums.pp
	same "$(grep -c '^label' sums.pp)" 1
	cat sums.pp >>in.pp
	after_a_tick
	mkdir checkout && cp train.py checkout/ && rm train.py
	contains "$(perfpipe annotate step in.pp 2>&1)" "is not there; --source-dir"
	run --separate-stderr -0 perfpipe annotate --source-dir checkout step in.pp
	same "$stderr" ""
	contains "$output" "load(x)"

	sed -i 's/load/lead/' checkout/train.py && touch -d '1 year ago' checkout/train.py
	run -0 perfpipe annotate --source-dir checkout step in.pp
	contains "$output" "has changed since the recording"
	lacks "$output" "lead(x)"
}

@test "a file that has already changed gets no checksum" {
	after_a_tick
	echo >>train.py
	lacks "$(perfpipe annotate --checksums in.pp)" label
}

@test "a profile with no date says that it cannot check, and is itself the date" {
	sed -i 's/\trealtime_offset=.*//' in.pp
	run -0 perfpipe annotate step in.pp
	contains "$output" "cannot be checked"
	contains "$output" "load(x)"
	touch -d '1 minute' train.py
	lacks "$(perfpipe annotate step in.pp)" "load(x)"
}

@test "annotate reads only plain files, and their text cannot steer the terminal" {
	printf 'def step(x):\r\n\033[2J\377\r\n' >train.py && seq 30 >>train.py
	profile_at "$(date +%s.%N)" | perfpipe annotate step >got
	is_plain_text got
	contains "$(cat got)" '2  \x1b[2J\xff'
	rm train.py && mkfifo train.py
	contains "$(timeout 10 perfpipe annotate step in.pp 2>&1)" "no plain file"
}

@test "annotate says why it has nothing to show" {
	run -1 perfpipe annotate absent in.pp
	contains "$output" "no stack has a function that matches 'absent'"
	run -1 perfpipe annotate gemm in.pp
	contains "$output" "tree --lines --callers"
	run -1 perfpipe annotate main <<<'main 1'
	contains "$output" "build it with -g"
	run -2 perfpipe annotate
}

@test "a real C program's hot line is found, until its source is edited" {
	need_perf
	cp "$ROOT/tests/programs/split.c" app.c
	"${CC:-cc}" -D_GNU_SOURCE -O1 -g app.c -o app
	perfpipe run -o out -- ./app 0.2 2>summary
	local line
	line=$(grep -n -m 1 $'^\tSPIN_UNTIL' app.c | cut -d : -f 1)
	contains "$(grep -m 1 '%.* ms ' summary)" "hot_three_quarters (app.c:$line)"
	touch app.c
	contains "$(perfpipe annotate hot_three_quarters out | grep %)" "SPIN_UNTIL(end);"

	# Edited but not rebuilt: the recording is later than the edit, and still does not fit.
	sed -i '1i // new' app.c
	lacks "$(perfpipe annotate hot_three_quarters out)" SPIN_UNTIL
	after_a_tick
	perfpipe run -o stale -- ./app 0.05
	run -0 perfpipe annotate hot_three_quarters stale
	contains "$output" "was modified after the program was built"
	lacks "$output" SPIN_UNTIL
}

@test "a second report keeps the checksum of a file that has changed since the first" {
	need_perf
	cp "$ROOT/tests/programs/split.c" app.c
	"${CC:-cc}" -D_GNU_SOURCE -O1 -g app.c -o app
	perfpipe run -o out -- ./app 0.1
	cp app.c original
	sed -i '1i // new' app.c
	perfpipe report out
	lacks "$(perfpipe annotate hot_three_quarters out)" SPIN_UNTIL
	cp original app.c
	contains "$(perfpipe annotate hot_three_quarters out)" SPIN_UNTIL
}
