// Calls through each kind of function that Go has. At the bottom, mark() prints the traceback. With an argument, it then
// waits for a byte of input.
package main

import (
	"os"
	"runtime"
	"syscall"
)

var total int

//go:noinline
func mark(traceback []byte) {
	os.Stdout.Write(append(traceback, '\n'))
	if len(os.Args) > 1 {
		syscall.Read(0, traceback[:1])
	}
}

//go:noinline
func report() {
	text := make([]byte, 1<<16)
	mark(text[:runtime.Stack(text, false)])
}

func inner() {
	total++
	report()
}

func outer() {
	inner()
	total++
}

type T struct{ count int }

//go:noinline
func (t *T) Get() int {
	outer()
	return t.count
}

// A pattern would take (*T) for any text that ends in T.
type BigT struct{ count int }

//go:noinline
func (t *BigT) Get() int {
	return t.count + total
}

type Value struct{ a, b int }

//go:noinline
func (v Value) Sum() int {
	return (&T{v.a}).Get() + (&BigT{v.b}).Get()
}

type List[E any] struct{ items []E }

//go:noinline
func (l *List[E]) Push(item E) {
	l.items = append(l.items, item)
	total += summer.Sum()
}

//go:noinline
func Each[E any](items []E, visit func(E)) {
	for _, item := range items {
		visit(item)
	}
}

var summer interface{ Sum() int } = &Value{1, 2}
var pusher interface{ Push(string) } = &List[string]{}
var eachNumber = Each[int]
var nowhere *T

//go:noinline
func generics() {
	Each([]string{"a"}, func(item string) { pusher.Push(item) })
	eachNumber([]int{1}, func(item int) { (&List[int]{}).Push(item) })
}

//go:noinline
func load(t *T) int {
	return t.count
}

//go:noinline
func fault() {
	defer func() {
		recover()
		report()
	}()
	total += load(nowhere)
}

//go:noinline
func descend(depth int) int {
	var room [300]int
	if depth == 0 {
		report()
		return 0
	}
	room[depth] = depth
	return descend(depth-1) + room[total%len(room)]
}

func worker(done chan int) {
	done <- descend(12)
}

func main() {
	generics()
	fault()
	done := make(chan int)
	go worker(done)
	<-done
}
