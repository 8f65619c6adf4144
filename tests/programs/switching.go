// Keeps the runtime going from one stack to another. The argument is the number of rounds.
package main

import (
	"crypto/sha256"
	"os"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

var total int
var isDone int32
var nowhere *int

//go:noinline
func leaf(number int) int {
	return number*3 + total
}

//go:noinline
func grow(depth int) int {
	var room [200]int
	room[depth] = leaf(depth)
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + room[total&127]
}

//go:noinline
func load(pointer *int) int {
	return *pointer
}

//go:noinline
func fault() {
	defer func() { recover() }()
	total += load(nowhere)
}

// Only a signal can preempt it.
//
//go:noinline
func spin(started chan int) {
	started <- 0
	for atomic.LoadInt32(&isDone) == 0 {
	}
}

//go:noinline
func round(done chan int) {
	total += grow(10)
	total += time.Now().Nanosecond() + int(time.Since(time.Time{}))
	total += int(sha256.Sum256(make([]byte, 2000))[0])
	fault()
	runtime.Gosched()
	syscall.Getppid()
	done <- total
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	runtime.GOMAXPROCS(1)
	done := make(chan int)
	for ; rounds > 0; rounds-- {
		go round(done)
		<-done
	}
	go spin(done)
	<-done
	for index := 0; index < 5; index++ {
		time.Sleep(time.Millisecond)
	}
	atomic.StoreInt32(&isDone, 1)
}
