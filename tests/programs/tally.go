// Recurses on many goroutines, whose small stacks must grow, and recovers from a nil dereference.
package main

import (
	"fmt"
	"sync"
)

//go:noinline
func depth(n int) int {
	if n == 0 {
		return 0
	}
	return 1 + depth(n-1)
}

//go:noinline
func read(pointer *int) (value int) {
	defer func() {
		if recover() != nil {
			value = -1
		}
	}()
	return *pointer
}

func main() {
	var group sync.WaitGroup
	sums := make([]int, 200)
	for index := range sums {
		group.Add(1)
		go func(index int) {
			defer group.Done()
			sums[index] = depth(10*index) + read(nil)
		}(index)
	}
	group.Wait()
	fmt.Println(sums[1], sums[199])
}
