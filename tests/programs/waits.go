// Makes goroutines wait in the way that its argument names, beside a ticker and a listener unless it is told to be "alone".
// It prints the objects that they wait for, and then the runtime's own account of all goroutines.
package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

type account struct {
	balance int
	lock    sync.Mutex
}

var ledger, audit sync.Mutex
var catalog sync.RWMutex
var jobs = make(chan string, 4)
var spins int

func tell(name string, object any) { fmt.Printf("object %s %p\n", name, object) }

//go:noinline
func cross(first, second *sync.Mutex, both *sync.WaitGroup) {
	first.Lock()
	both.Done()
	both.Wait()
	second.Lock()
	second.Unlock()
	first.Unlock()
}

func crossLocks(first, second *sync.Mutex) {
	var both sync.WaitGroup
	both.Add(2)
	tell("mutex", first)
	tell("mutex", second)
	go cross(first, second, &both)
	go cross(second, first, &both)
}

// A reader comes back while a writer waits.
func readTwice(lock *sync.RWMutex) {
	tell("read-lock", lock)
	tell("write-lock", lock)
	lock.RLock()
	go func() { lock.Lock() }()
	go func() { lock.Lock() }()
	go func() {
		for lock.TryRLock() {
			lock.RUnlock()
			runtime.Gosched()
		}
		lock.RLock()
	}()
}

//go:noinline
func ask(question, answer chan int) { question <- <-answer }

//go:noinline
func choose(first, second, answer chan int) {
	select {
	case <-first:
	case second <- 1:
	}
	close(answer)
}

//go:noinline
func awaitTurn(mine, other *sync.Cond) {
	mine.L.Lock()
	mine.Wait()
	other.Signal()
}

//go:noinline
func work() {
	for job := range jobs {
		fmt.Println(job)
	}
}

//go:noinline
func nest(depth int, channel chan int) {
	if depth > 0 {
		nest(depth-1, channel)
	} else {
		<-channel
	}
}

func contend() {
	for {
		ledger.Lock()
		time.Sleep(100 * time.Microsecond)
		ledger.Unlock()
	}
}

func uptime() int64 {
	var now syscall.Timespec
	syscall.Syscall(syscall.SYS_CLOCK_GETTIME, 1, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

func number(index int) int {
	value, _ := strconv.Atoi(os.Args[index])
	return value
}

// Each leaves a reference to the channel in one kind of place.
func keepChannels() {
	var kept [6]chan int
	for index := range kept {
		kept[index] = make(chan int)
		go nest(0, kept[index])
	}
	go func(channel chan int) { time.Sleep(time.Hour); close(channel) }(kept[0])
	go func(channel chan int) { defer close(channel); time.Sleep(time.Hour) }(kept[1])
	go func(channel chan int) {
		for count := 0; count < 2; count++ {
			defer func() { close(channel) }()
		}
		time.Sleep(time.Hour)
	}(kept[2])
	go func(holder map[string]any) { <-jobs; fmt.Println(holder) }(map[string]any{"channel": kept[3]})
	forTimer := kept[4]
	time.AfterFunc(time.Hour, func() { close(forTimer) })
	runtime.SetFinalizer(&struct{ channel chan int }{kept[5]}, func(holder *struct{ channel chan int }) { close(holder.channel) })
}

func start(how string) {
	switch how {
	case "global-mutexes":
		crossLocks(&ledger, &audit)
	case "mutexes":
		crossLocks(&new(account).lock, &new(account).lock)
	case "global-rwmutex":
		readTwice(&catalog)
	case "rwmutex":
		readTwice(new(sync.RWMutex))
	case "channels":
		first, second := make(chan int), make(chan int)
		tell("receive", first)
		tell("receive", second)
		go ask(first, second)
		go ask(second, first)
	case "select":
		first, second, third := make(chan int), make(chan int), make(chan int)
		tell("select", first)
		tell("select", second)
		tell("receive", third)
		go choose(first, second, third)
		go ask(first, third)
	case "conditions":
		first, second := sync.NewCond(&ledger), sync.NewCond(&ledger)
		tell("condition", first)
		tell("condition", second)
		go awaitTurn(first, second)
		go awaitTurn(second, first)
	case "group":
		group, results := new(sync.WaitGroup), make(chan int)
		tell("wait-group", group)
		tell("send", results)
		group.Add(1)
		go func() { defer group.Done(); results <- 1 }()
		go func() { group.Wait(); <-results }()
	case "leak":
		result := make(chan int)
		tell("send", result)
		go func() { result <- 1 }()
	case "stopped-timer":
		timer := time.NewTimer(time.Hour)
		timer.Stop()
		tell("receive", timer.C)
		go func() { <-timer.C }()
	case "workers":
		tell("receive", jobs)
		for count := 0; count < 8; count++ {
			go work()
		}
	case "late": // The runtime stamps this wait with a time long before it began.
		runtime.GC()
		time.Sleep(time.Second)
		fmt.Println("began", uptime())
		crossLocks(&ledger, &audit)
	case "kept":
		keepChannels()
	case "contention":
		for count := 0; count < 4; count++ {
			go contend()
		}
	case "many":
		for count := 0; count < number(2); count++ {
			go nest(count%3, shared)
		}
	}
}

var shared = make(chan int)

func startService() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go listener.Accept()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		for range signals {
			runtime.GC()
			fmt.Println("collected")
		}
	}()
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			spins++
		}
	}()
}

func report(settles bool) {
	text := make([]byte, 1<<20)
	for {
		stacks := text[:runtime.Stack(text, true)]
		if !settles || !bytes.Contains(stacks, []byte("[runnable")) {
			fmt.Printf("%s\nready\n", stacks)
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func main() {
	how, last := os.Args[1], os.Args[len(os.Args)-1]
	start(how)
	if last != "alone" {
		startService()
	}
	report(how != "contention")
	if last == "alone" || last == "parked" {
		<-make(chan int)
	}
	for last == "busy" {
		spins++
	}
	time.Sleep(time.Hour)
}
