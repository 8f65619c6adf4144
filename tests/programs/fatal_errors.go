// Meets a fatal error of the runtime's, in the function that its first argument names.
package main

import (
	"os"
	"runtime/debug"
	"sync"
)

var stock = map[int]int{}
var lock sync.Mutex

//go:noinline
func scribble() {
	for count := 0; ; count++ {
		stock[count%64] = count
	}
}

//go:noinline
func unlock() { lock.Unlock() }

//go:noinline
func descend(depth int) int { return descend(depth+1) + 1 }

//go:noinline
func climb(height int) int { return climb(height+2) * 3 }

//go:noinline
func receive() { <-make(chan int) }

//go:noinline
func relock() {
	lock.Lock()
	lock.Lock()
}

// The main goroutine waits at one place, whatever the others do. There is one more of those than there are arguments.
func main() {
	debug.SetMaxStack(1 << 18)
	work := map[string]func(){"scribble": scribble, "unlock": unlock, "receive": receive, "relock": relock,
		"descend": func() { descend(0) }, "climb": func() { climb(0) }}[os.Args[1]]
	var group sync.WaitGroup
	for range os.Args {
		group.Add(1)
		go work()
	}
	group.Wait()
}
