// Keeps half as many orders as it is given, in a map, and each has one object of its own.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strconv"
)

type Item struct{ price, count, weight int }

type Order struct {
	number int
	item   *Item
}

var orders = map[int]*Order{}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	for number := 0; number < count/2; number++ {
		orders[number] = &Order{number, &Item{}}
	}
	debug.FreeOSMemory()
	fmt.Println("ready")
	io.Copy(io.Discard, os.Stdin)
}
