// Goes from Go to C and back, twice over, and then is called from a thread of C's. The argument is the number of
// rounds. With a second, it waits in the innermost call.
package main

/*
#include <pthread.h>

extern void back(int depth);
static volatile int calls;

__attribute__((noinline, noclone)) static void through_c(int depth)
{
    back(depth);
    calls++;
}

__attribute__((noinline, noclone)) static void *own_thread(void *unused)
{
    through_c(0);
    return unused;
}

static void start_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, own_thread, NULL);
    pthread_join(thread, NULL);
}
*/
import "C"

import (
	"os"
	"strconv"
	"syscall"
)

var total int

//go:noinline
func mark() {
	if len(os.Args) > 2 {
		os.Stdout.WriteString("ready\n")
		syscall.Read(0, make([]byte, 1))
	}
}

// The goroutine's stack moves while C's frames are waiting.
//
//go:noinline
func grow(depth int) int {
	var room [500]int
	if depth == 0 {
		return 0
	}
	room[depth] = depth
	return grow(depth-1) + room[total&127]
}

//export back
func back(depth C.int) {
	total += grow(3 * (3 - int(depth)))
	if depth > 0 {
		C.through_c(depth - 1)
	} else {
		mark()
	}
}

//go:noinline
func round(done chan int) {
	C.through_c(1)
	done <- 0
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	done := make(chan int)
	for ; rounds > 0; rounds-- {
		go round(done)
		<-done
	}
	C.start_thread()
}
