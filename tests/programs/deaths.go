// Dies, or does not, in the way that its argument names.
package main

/*
#include <assert.h>
__attribute__((noinline)) int read_at(volatile int *address) { return *address + 1; }
__attribute__((noinline)) void check_balance(int balance) { assert(balance > 0); }
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

type order struct{ number int }
type label string
type code int

func (c code) String() string { return fmt.Sprint("code ", int(c)) }

var missing *order
var hoard []byte

//go:noinline
func survive() {
	defer func() { fmt.Println("recovered:", recover()) }()
	missing.number++
}

//go:noinline
func fail(how string) {
	switch how {
	case "nil":
		missing.number++
	case "division":
		fmt.Println(1 / (len(how) - 8))
	case "number":
		panic(-42)
	case "label":
		panic(label("fragile"))
	case "stringer":
		panic(code(7))
	case "struct":
		panic(order{1})
	case "again":
		defer func() { panic(recover()) }()
		panic(errors.New("no stock"))
	case "during":
		defer func() { panic("second") }()
		panic("first")
	case "memory":
		syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: 4 << 30, Max: 4 << 30})
		hoard = make([]byte, 8<<30)
	case "wild":
		fmt.Println(*(*int)(unsafe.Pointer(uintptr(0x123456789000))))
	case "c-fault":
		C.read_at(nil)
	case "c-assertion":
		C.check_balance(-1)
	case "quit":
		syscall.Kill(os.Getpid(), syscall.SIGQUIT)
		time.Sleep(time.Hour)
	case "exit":
		go func() { runtime.LockOSThread() }() // which ends a thread
		survive()
		time.Sleep(10 * time.Millisecond)
		os.Exit(2)
	}
}

//go:noinline
func stand(channel chan int) { <-channel }

func main() {
	survive()
	go fail(os.Args[1])
	stand(make(chan int))
}
