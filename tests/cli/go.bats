#!/usr/bin/env bats
# A Go program keeps the names of its functions when it is stripped.
load helpers

@test "a stripped Go program has its names, position-independent and in a pack too" {
	local mode
	need_perf
	need go
	export GOCACHE=$BATS_FILE_TMPDIR/cache
	cat >spin.go <<-'END'
		package main

		var sum int

		//go:noinline
		func spin() {
			for i := 0; i < 100000000; i++ {
				sum += i
			}
		}

		func main() { spin() }
	END
	for mode in exe pie; do
		go build -buildmode=$mode -ldflags '-s -w' -o spin spin.go
		perfpipe perfrec --force -o out -- ./spin
		perfpipe pack out -o $mode.tar.zst
		between "$(perfpipe fold out | share ';runtime.main;main.main;main.spin')" 50 100
		rm spin
		perfpipe report -o $mode $mode.tar.zst
		between "$(share ';runtime.main;main.main;main.spin' <$mode/profile.folded)" 50 100
	done
}
