#!/usr/bin/env bats
load helpers

setup() {
	common_setup
	export TZ=UTC
	cp "$DATA"/power/{nvidia-smi,timechart}.csv .
}

totals() {
	perfpipe power --from-log "$@" | perfpipe energy --total | tr '\t' ' '
}

readings() {
	perfpipe power --from-log --strict "$@" | grep ^counter | cut -f 2- | tr '\t' ' '
}

# saved_alike FILE FILTER...: the file gives the same readings after each shell filter.
saved_alike() {
	local filter
	for filter in "${@:2}"; do
		echo "$filter"
		bash -c "$filter" <"$1" >saved.csv
		same "$(readings saved.csv)" "$(readings "$1")"
	done
}

@test "an nvidia-smi log gives each GPU's readings, across midnight and [N/A]" {
	run -0 --separate-stderr readings nvidia-smi.csv
	contains "$output" "1750723199.500000000 gpu0 power 300.75 W
1750723199.500000000 gpu0 utilization 97 %
1750723200.500000000 gpu0 power 500.25 W"
	contains "$stderr" "gpu1 has no power in 1 of its 3 rows"
	same "$(totals nvidia-smi.csv)" "gpu0 601.000000
gpu1 142.000000"
	contains "$(perfpipe power --from-log nvidia-smi.csv)" $'label\t-\tgpu1.uuid\tGPU-bbbb'
}

@test "a uProf timechart runs across midnight into a new year, counts its package once, and the interval before its first row too" {
	run -0 readings timechart.csv
	contains "$output" "1767225599.005000000 socket0-package power 20.5 W"
	contains "$output" "1767225600.505000000 core0 power 0.15 W"
	same "$(totals timechart.csv)" "socket0-package 71.250000"
	same "$(sed '/^37/s/,W,/,mW,/' timechart.csv | totals)" "socket0-package 0.071250"
	same "$(sed '/^37/s/,W,/,mW,/; s/^COUNTER ID,//; s/^3[0-9]\.*,//' timechart.csv | totals)" \
		"socket0-package 0.071250"
	same "$(sed -n '/^RecordId/,$p' timechart.csv | totals)" "socket0-package 71.250000"
}

@test "logs read the same however they were saved" {
	for log in nvidia-smi.csv timechart.csv; do
		saved_alike $log 'sed "s/$/\r/"' 'tr "\n" "\r"' 'printf "\xef\xbb\xbf"; cat' gzip \
			'printf "\xff\xfe"; sed "s/$/\r/" | iconv -t utf-16le' \
			'printf "\xfe\xff"; iconv -t utf-16be' \
			'sed -E "s/, */;/g; s/([0-9])\.([0-9])/\1,\2/g"' 'sed "s/, */\t/g"' \
			'sed -E "s/ *([^,]+)/\"\1\"/g"' 'sed "G; a,,,"' 'sed "s/$/,,/"' \
			'echo "Run 7, second try"; cat' 'head -c -1' 'sed "s/.*/\"&\"/"'
	done
}

@test "nvidia-smi's other spellings read the same" {
	saved_alike nvidia-smi.csv 'sed "s/ [W%]//g"' 'sed "s/ \[[W%]\]//g; s/ [W%]//g"' \
		'sed "s/\[N.A\]/[Not Supported]/g"' 'sed s/power.draw/power.draw.average/' \
		'sed -E "s,(....)/(..)/(..) ([^,]*\x2c),\1-\2-\3T\4,"' \
		'sed -E "s,(....)/(..)/(..),\3.\2.\1,"' 'sed -E "s,(....)/(..)/(..),\2/\3/\1,"' \
		'sed "s/ index,//; s/, [01],/,/"' 'sed "1h; 3G"'
}

@test "a uProf that wrote decimal commas between commas is understood" {
	saved_alike timechart.csv 'sed -E "s/( [0-9]+)\.([0-9]{2},)/\1,\2/g"'
}

@test "GPUs without an index are told apart by their times, or by --gpus" {
	cut -d , -f 1,5 nvidia-smi.csv >anonymous.csv
	run -0 --separate-stderr totals anonymous.csv
	same "$output" "$(totals nvidia-smi.csv)"
	contains "$stderr" "its rows show 2 GPUs"
	same "$(totals --gpus 1 anonymous.csv | wc -l)" 1
}

# polls COUNT: 100 W and 200 W, a second apart, from two GPUs that no column names.
polls() {
	echo 'timestamp, name, power.draw [W]'
	for ((second = 0; second < $1; second++)); do
		echo "2025/06/23 12:00:0$second.000, Tesla T4, 100.00 W"
		echo "2025/06/23 12:00:0$second.003, NVIDIA L4, 200.00 W"
	done
}

@test "GPUs without an index are told apart in two polls, or by their models" {
	same "$(polls 2 | cut -d , -f 1,3 | totals)" $'gpu0 100.000000\ngpu1 200.000000'
	same "$(polls 9 | cut -d , -f 2,3 | totals --interval 1s)" $'gpu0 800.000000\ngpu1 1600.000000'
}

@test "a missing row does not swap GPUs that have no index" {
	for line in 8 9; do
		polls 9 | cut -d , -f 1,3 | sed ${line}d >gap.csv
		same "$(totals gap.csv)" $'gpu0 800.000000\ngpu1 1600.000000'
		run -3 readings gap.csv
		contains "$output" "lost 1 row: gap.csv has polls that lack a row"
	done
}

@test "short runs of one GPU in one log are not taken for polls of several" {
	{
		echo 'timestamp, power.draw [W]'
		printf '2025/06/23 12:%s, 100.00 W\n' {00,10,20}:0{0,1,2}.000
	} >runs.csv
	same "$(totals runs.csv)" "gpu0 600.000000"
}

@test "readings that a spreadsheet rounded to one second count by their mean" {
	{
		echo 'timestamp;index;power.draw [W]'
		printf '23.06.2025 12:00:0%s\n' {0,1,2}';0;'{100,100,400}
	} >rounded.csv
	same "$(totals rounded.csv)" "gpu0 400.000000"
}

@test "several logs are not joined into one series" {
	polls 3 >a.csv
	polls 3 | sed s/12:00:0/12:00:1/ >later.csv
	same "$(totals a.csv later.csv)" $'gpu0 400.000000\ngpu1 800.000000'
	cp a.csv b.csv
	run -0 --separate-stderr totals a.csv b.csv
	same "$output" "$(totals a.csv)"
	contains "$stderr" "several logs have gpu0 at the same time"
	for host in a b; do perfpipe power --from-log --host $host $host.csv; done >both.pp
	same "$(perfpipe energy --total both.pp | total)" 1200
}

@test "a sensor that only ever read zero is called missing" {
	run -0 --separate-stderr totals <(polls 3 | sed s/100.00/0.00/)
	same "$output" "gpu1 400.000000"
	contains "$stderr" "gpu0 is left out: it always read 0 W"
}

@test "a log without a header is read if it has one time and one power" {
	sed 1d nvidia-smi.csv >bare.csv
	run -0 --separate-stderr totals bare.csv
	same "$output" "$(totals nvidia-smi.csv)"
	contains "$stderr" "--columns timestamp,other,other,uuid,power.draw,other"
	saved_alike bare.csv 'sed "s/ [W%]//g"' 'sed -E "s/, */;/g; s/([0-9])\.([0-9])/\1,\2/g"'
	same "$(polls 3 | sed '1d; s/ W//; s/,.*, /;/; y/./,/' | totals)" "$(polls 3 | totals)"
}

@test "any other log without a header or times says which option it needs" {
	sed '1d; s/$/, 700.00 W/' nvidia-smi.csv >bare.csv
	run -1 perfpipe power --from-log bare.csv
	contains "$output" --columns
	same "$(totals --columns timestamp,name,index,uuid,power.draw,utilization.gpu,power.limit bare.csv)" \
		"$(totals nvidia-smi.csv)"
	cut -d , -f 3,5 nvidia-smi.csv >untimed.csv
	run -1 perfpipe power --from-log untimed.csv
	contains "$output" --interval
	same "$(totals --interval 1s untimed.csv)" "$(totals nvidia-smi.csv)"
}

@test "--columns overrides any header, also where it is repeated" {
	local header
	for header in 'when, card, watts' 'timestamp, power.draw, index' $'Run 7\ntime,gpu,power.draw [mW]'; do
		{ echo "$header" && cut -d , -f 1,3,5 nvidia-smi.csv | sed "1d; 4a ${header#*$'\n'}"; } >own.csv
		same "$(totals --strict --columns timestamp,index,power.draw own.csv)" "$(totals nvidia-smi.csv)"
	done
	run -1 perfpipe power --from-log <(sed '1c when, a, b, c, watts, d' nvidia-smi.csv)
	contains "$output" --columns
}

@test "nvidia-smi dmon is read with its date and time, its time alone, or neither" {
	local want=$'gpu0 400.000000\ngpu1 120.000000'
	cp "$DATA/power/dmon.txt" .
	same "$(totals --strict dmon.txt)" "$want"
	contains "$(readings dmon.txt)" $'1709683199.000000000 gpu0 power 100 W\n1709683199.000000000 gpu0 utilization 97 %'
	saved_alike dmon.txt 'sed "s/$/\r/"' 'sed -E "s/^ //; s/ +/, /g"' 'sed -E "s/^ //; s/ +/\t/g"' \
		'sed -E "s/^[ #]//; s/ +/;/g"' 'sed /YYYY/d' 'echo "$ nvidia-smi dmon -o DT"; cat' 'head -c -1'
	same "$(sed -E 's/^(#?) ?[^ ]+ +/\1/' dmon.txt | totals --strict)" "$want"
	sed -E 's/^(#?) ?[^ ]+ +[^ ]+ +/\1 /' dmon.txt >untimed.txt
	same "$(totals --strict --interval 1s untimed.txt)" "$want"
	run -1 perfpipe power --from-log untimed.txt
	contains "$output" --interval
	same "$(grep -v '#' dmon.txt | totals --strict --columns date,time,gpu,pwr,gtemp,mtemp,sm)" "$want"
	run -1 perfpipe power --from-log <(sed 's/pwr/mem/' dmon.txt)
	contains "$output" 'dmon with -s p'
	run -3 readings <(sed '4s/ 60 / /' dmon.txt)
	contains "$output" ':4: it has too few cells'
}

# glitch HEADING CELL WATTS: 20 W and 40 W, with another reading between them.
glitch() {
	echo "timestamp, index, power.draw [W], $1"
	printf "2025/06/23 12:00:0%d.000, 0, %s W, $2\n" 0 20.00 1 "$3" 2 40.00
}

@test "a reading that the device cannot have drawn is a loss, and its neighbours bridge it" {
	local heading cell watts
	while IFS='|' read -r heading cell watts; do
		glitch "$heading" "$cell" "$watts" >in.csv
		same "$(totals in.csv)" 'gpu0 60.000000'
		run -3 readings in.csv
		contains "$output" 'lost 1 power reading: in.csv:3: the device cannot have drawn'
	done <<-'END'
		pstate|P0|42949.67
		pstate|P0|4294967.29
		power.limit [W]|115.00 W|590.01
		name|NVIDIA GeForce RTX 4060 Laptop GPU|752.67
	END
	same "$(glitch 'power.limit [W]' '300.00 W' 520.00 | totals --strict)" 'gpu0 550.000000'
	same "$(glitch 'power.limit [W]' '[N/A]' 1400.00 | totals --strict)" 'gpu0 1430.000000'
	same "$(sed 's/  40.50/65535.0/' timechart.csv | totals)" 'socket0-package 71.250000'
}

@test "a header without rows is reported with its likely cause, and is exit 3 under --strict" {
	head -n 1 nvidia-smi.csv >a.csv
	head -n 19 timechart.csv >b.csv
	for log in a.csv b.csv; do
		run -0 --separate-stderr perfpipe power --from-log $log
		contains "$stderr" "has a header and no rows"
		contains "$stderr" "stopped before its first reading"
		contains "$output" $'\nlost\t'
		run -3 perfpipe power --from-log --strict $log
	done
	run -3 perfpipe power --from-log --strict /dev/null
	same "$(totals a.csv 2>/dev/null)" ""
}

@test "a cut or bad row is counted, and never becomes a reading" {
	cut -d , -f 1,3,5 nvidia-smi.csv | sed 's/ W$//' | head -c -5 >cut.csv
	run -3 readings cut.csv
	contains "$output" "cut.csv:7: the last row is cut"
	lacks "$output" "power 7 W"
	run -3 readings <(sed '4i Unable to determine the device handle' nvidia-smi.csv)
	contains "$output" "lost 1 row: "
	contains "$output" "gpu0 power 500.25 W"
}

@test "the hour that summer time repeats does not run backwards" {
	printf '%s\n' 'timestamp, power.draw [W]' '2025/10/26 02:59:59.000, 10 W' \
		'2025/10/26 02:00:00.000, 10 W' '2025/10/26 02:00:01.000, 10 W' >autumn.csv
	same "$(TZ=CET-1CEST,M3.5.0,M10.5.0/3 totals autumn.csv)" "gpu0 20.000000"
}

@test "what is ambiguous, useless or of another kind is refused with the reason" {
	run -1 perfpipe power --from-log <(sed -E 's,2025/06/2[34],01/02/2025,' nvidia-smi.csv)
	contains "$output" "day or the month first"
	run -1 perfpipe power --from-log <(cut -d , -f 1-3 nvidia-smi.csv)
	contains "$output" "add power.draw"
	run -1 perfpipe power --from-log <(cut -d , -f 1,2,5 timechart.csv)
	contains "$output" "with --event power"
	run -1 perfpipe power --from-log <(stream </dev/null)
	contains "$output" stream
	run -3 perfpipe power --strict --from-log <(sed -E 's/[0-9.]+ W/[N\/A]/' nvidia-smi.csv)
	contains "$output" "not measured"
}

# three HEADER CELL...: a log of one GPU with a power reading each second.
three() {
	echo "$1"
	printf '2024/03/05 10:00:0%d.000,0,%s\n' 0 "$2" 1 "${3:-$2}" 2 "$2"
}

@test "a thousands separator is no decimal mark" {
	same "$(three 'timestamp,index,power.draw [W]' 980 '"1,020"' | totals --strict)" 'gpu0 2000.000000'
	same "$(three 'timestamp,index,power.draw [mW]' '"250,000"' | totals --strict)" 'gpu0 500.000000'
	same "$(three 'timestamp,index,power.draw [W]' 100 | tr , ';' | sed 's/;100$/;1,500/' | totals --strict)" \
		'gpu0 3.000000'
}

@test "--columns keeps a header's milliwatts, and passes over a title with numbers" {
	same "$(three 'when,card,draw [mW]' 4000 | totals --strict --columns timestamp,index,power.draw)" 'gpu0 8.000000'
	same "$(three $'2024-03-05 run 3\nZeit,GPU,Leistung' 100 | totals --strict --columns timestamp,index,power.draw)" \
		'gpu0 200.000000'
}

@test "the limit that is enforced judges a reading, in whichever column it is" {
	same "$(three 'timestamp,index,power.draw [W],enforced.power.limit [W],power.max_limit [W]' \
		20,100,700 590,100,700 | totals)" 'gpu0 40.000000'
}

@test "dmon's table is read from a spreadsheet that gave the # a column" {
	printf '%s\n' '#,gpu,pwr,gtemp,sm' '#,Idx,W,C,%' ,0,100,35,0 ,1,50,35,0 ,0,100,35,0 ,1,50,35,0 >in.csv
	same "$(totals --strict --interval 1s in.csv)" $'gpu0 100.000000\ngpu1 50.000000'
}
