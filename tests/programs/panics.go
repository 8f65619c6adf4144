// Panics or deadlocks in the way that its argument names.
package main

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

var shelves = []int{1, 2}
var missing *int

//go:noinline
func fail(how string) int {
	switch how {
	case "index":
		return shelves[len(how)]
	case "nil":
		return *missing
	case "error":
		panic(errors.New("the till is empty"))
	}
	panic("the shop is shut")
}

func main() {
	if os.Args[1] != "deadlock" {
		os.Exit(fail(os.Args[1]))
	}
	// While a timer is pending, the runtime does not report the deadlock itself.
	time.AfterFunc(time.Hour, func() {})
	var lock sync.Mutex
	lock.Lock()
	fmt.Println("ready")
	lock.Lock()
}
