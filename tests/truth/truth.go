// As `truth shares MS`. The first calls a leaf, which has no frame. The rest makes garbage, which
// the runtime collects on the threads' own stacks.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

const (
	processClock = 2
	threadClock  = 3
)

var (
	sink int
	kept [20000][]*int
)

func cpuNs(clock uintptr) int64 {
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clock, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

//go:noinline
func leaf() {
	for i := 0; i < 50000; i++ {
		sink += i
	}
}

//go:noinline
func first(ns int64) {
	start := cpuNs(threadClock)
	for cpuNs(threadClock)-start < ns {
		leaf()
	}
	fmt.Println("first", cpuNs(threadClock)-start)
}

//go:noinline
func makeGarbage(ns int64) {
	for end := cpuNs(processClock) + ns; cpuNs(processClock) < end; {
		for i := range kept {
			kept[i] = make([]*int, 8)
		}
	}
}

func main() {
	ms, _ := strconv.ParseInt(os.Args[1], 10, 64)
	runtime.LockOSThread()
	first(ms * 700000)
	runtime.UnlockOSThread()
	makeGarbage(ms * 300000)
	fmt.Println("total", cpuNs(processClock))
}
