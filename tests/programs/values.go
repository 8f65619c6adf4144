// Arguments and results of each kind, and goroutines that share threads.
package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
)

type Point struct {
	X, Y int32
	Name string
}

type Large struct{ Words [4]int64 }

var served = 12
var sink int

//go:noinline
func add(a, b int) int { return a + b }

//go:noinline
func greet(name string, data []byte, counts []int, flag bool) (string, int, error) {
	return name + "!", len(data) + len(counts), nil
}

//go:noinline
func (p *Point) Move(by Point, scale float64) (moved Point, far float32) {
	return Point{p.X + by.X, p.Y + by.Y, by.Name}, float32(scale * 2)
}

//go:noinline
func many(a, b, c, d, e, f, g, h, i, j int, large Large, narrow int16, last uint8) Large {
	large.Words[3] += int64(a + j + int(last))
	return large
}

//go:noinline
func first[T any](items []T, skip int) T { return items[skip] }

type Box[T any] struct{ item T }

//go:noinline
func (b *Box[T]) Put(item T, count int) int { return add(count, 1) }

//go:noinline
func blank(_ int, kept int) (_ int, doubled int) { return 1, kept * 2 }

func small(value int) int { return add(value, 1) + 1 }

//go:noinline
func sum(limit int) int {
	total := 0
	for index := 0; index < limit; index++ {
		total += small(index) // in loop
	}
	return total
}

//go:noinline
func grow(depth int) int {
	var room [256]int
	if depth == 0 {
		return 0
	}
	room[depth] = depth
	return grow(depth-1) + room[depth]
}

// The first word after "goroutine" in a traceback.
func ownID() (id int) {
	trace := make([]byte, 64)
	fmt.Sscan(string(bytes.Fields(trace[:runtime.Stack(trace, false)])[1]), &id)
	return
}

//go:noinline
func task(number, id int) int {
	for turn := 0; turn < 3; turn++ {
		runtime.Gosched()
		syscall.Umask(number)
	}
	return number + grow(40)*0
}

//go:noinline
func brief(number int) { syscall.Getppid() }

//go:noinline
func spin(stop *bool) {
	for !*stop {
		sink++
	}
}

func main() {
	var group sync.WaitGroup
	switch os.Args[1] {
	case "values":
		add(40, 2)
		greet("Ariel", []byte("pearls")[:5], []int{7, 8, 9}, true)
		(&Point{1, 2, "here"}).Move(Point{-10, 20, "there"}, 1.25)
		many(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, Large{[4]int64{11, 12, 13, 14}}, 15, 16)
		first([]int{5, 6}, 1)
		(&Box[int]{}).Put(3, 4)
		blank(20, 21)
		sum(served)
	case "tasks":
		for number := 1; number <= 50; number++ {
			group.Add(1)
			go func(number int) { task(number, ownID()); group.Done() }(number)
		}
	case "brief":
		for number := 1; number <= 3000; number++ {
			group.Add(1)
			go func(number int) { brief(number); group.Done() }(number)
			group.Wait()
		}
	case "spin":
		stop := false
		runtime.GOMAXPROCS(1)
		go func() { runtime.GC(); stop = true }()
		spin(&stop)
	}
	group.Wait()
}
