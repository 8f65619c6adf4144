// Does what its first argument names, for fathom events. With a second, it waits for a line before and after.
package main

/*
#include <dlfcn.h>
static void open_nothing(void) { dlopen("libnosuch.so", RTLD_NOW); }
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
)

type Order struct {
	next    *Order
	figures [7]int64
}

var sink any

//go:noinline
func refuse(number int) {
	defer func() { sink = recover() }()
	panic(errors.New(fmt.Sprint("no stock of größe ", number)))
}

// Prints each cycle's pause.
func collections() {
	for cycle := 0; cycle < 3; cycle++ {
		sink = make([]byte, 2<<20)
		sink = nil
		runtime.GC()
	}
	var figures runtime.MemStats
	runtime.ReadMemStats(&figures)
	for _, pause := range figures.PauseNs[:figures.NumGC] {
		fmt.Println("paused", pause)
	}
	runtime.GC() // so that the one before has wholly ended when the program does
}

func finalizers() {
	var done sync.WaitGroup
	release := make(chan bool)
	done.Add(1000)
	for number := 0; number < 1000; number++ {
		runtime.SetFinalizer(new(Order), func(*Order) { <-release; done.Done() })
	}
	runtime.GC()
	runtime.GC()
	close(release)
	done.Wait()
}

// 64 bytes each, and so 192 MB and 64 MB.
//
//go:noinline
func orders() {
	for number := 0; number < 3<<20; number++ {
		sink = new(Order)
	}
}

//go:noinline
func buffers() {
	for number := 0; number < 64; number++ {
		sink = new([1 << 20]byte)
	}
}

//go:noinline
func loads() {
	C.open_nothing()
}

func main() {
	if len(os.Args) > 2 {
		fmt.Println("ready")
		os.Stdin.Read(make([]byte, 1))
	}
	switch os.Args[1] {
	case "loads":
		loads()
	case "exceptions":
		for number := 0; number < 100; number++ {
			refuse(number)
		}
	case "collections":
		collections()
	case "finalizers":
		finalizers()
	case "unhandled":
		panic("no stock")
	default:
		orders()
		buffers()
	}
	if len(os.Args) > 2 {
		fmt.Println("went on")
		os.Stdin.Read(make([]byte, 1))
	}
}
