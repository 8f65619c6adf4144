// Goroutines whose stacks grow, shrink while they wait, and move between threads. Each worker makes the same calls.
package main

import (
	"runtime"
	"sync"
)

const workers, rounds, depth = 12, 3, 150

//go:noinline
func leaf() int { return 1 }

//go:noinline
func descend(left int) int {
	var room [200]byte
	room[left] = 1
	if left == 0 {
		runtime.Gosched()
		return leaf()
	}
	return descend(left-1) + int(room[left/2])
}

//go:noinline
func await(turn chan int) { <-turn }

//go:noinline
func fail() { panic("on purpose") }

//go:noinline
func survive() {
	defer func() { _ = recover() }()
	fail()
}

//go:noinline
func work(turn chan int, done *sync.WaitGroup) {
	for round := 0; round < rounds; round++ {
		descend(depth)
		done.Done()
		await(turn)
		survive()
		leaf()
	}
}

func main() {
	var done, ended sync.WaitGroup
	for generation := 0; generation < 2; generation++ {
		done.Add(workers / 2)
		ended.Add(workers / 2)
		turns := make([]chan int, workers/2)
		for index := range turns {
			turns[index] = make(chan int)
			go func(turn chan int) { work(turn, &done); ended.Done() }(turns[index])
		}
		for round := 0; round < rounds; round++ {
			done.Wait()
			runtime.GC()
			if round < rounds-1 {
				done.Add(workers / 2)
			}
			for _, turn := range turns {
				turn <- 0
			}
		}
		ended.Wait()
	}
}
