// Keeps objects in known ways. It prints the address of one, and then takes commands, one a line.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

type Order struct {
	Paid    bool
	Number  int64
	Payload []byte
	Note    string
}

type Registry struct {
	sync.Mutex
	orders map[int]*Order
}

type Link struct {
	next  *Link
	value [2]int
}

// Each of these is kept in one way alone.
type (
	InSlice     struct{ a, b, c int }
	InArray     struct{ a, b, c int }
	InInterface struct{ a, b, c int }
	InError     struct{ a, b, c int }
	InChannel   struct{ a, b, c int }
	InSyncMap   struct{ a, b, c int }
	InAtomic    struct{ a, b, c int }
	InSmallMap  struct{ a, b, c int }
	InFrame     struct{ a, b, c int }
	InValues    struct{ a, b, c int }
	InQueue     struct{ a, b, c int }
	InTable     struct{ a, b, c int }
	InClosure   struct{ a, b, c int }
)

func (*InError) Error() string { return "kept" }

type Big struct {
	items [100]*InArray
}

type Row struct {
	name string
	item *InValues
}

var (
	registry = &Registry{orders: map[int]*Order{}}
	chain    *Link
	slice    []*InSlice
	big      *Big
	anything []interface{}
	errors   []error
	channel  chan *InChannel
	shared   sync.Map
	latest   atomic.Pointer[[]*InAtomic]
	small    map[string]*InSmallMap
	rows     []Row
	queue    []*InQueue
	table    [100]*InTable
	closure  func() int
	sink     *[40]int
	ledger   *Ledger
)

// Its numbers are addresses, and hold nothing.
type Ledger struct {
	before [20]uintptr
	next   *Ledger
	after  [20]uintptr
}

func addOrders(count int) {
	for index := 0; index < count; index++ {
		number := len(registry.orders)
		registry.orders[number] = &Order{true, int64(number) + 1000, make([]byte, 200), "rush"}
	}
}

//go:noinline
func many[T any]() []*T {
	var items []*T
	for len(items) < 100 {
		items = append(items, new(T))
	}
	return items
}

//go:noinline
func work(started chan bool) {
	local := many[InFrame]()
	started <- true
	time.Sleep(time.Hour)
	fmt.Println(local[0].a, local)
}

//go:noinline
func makeClosure() func() int {
	kept := many[InClosure]()
	return func() int { return cap(kept) + kept[0].a }
}

//go:noinline
func plant() {
	scale := 5000
	if len(os.Args) > 1 && os.Args[1] == "few" {
		scale = 10
	}
	addOrders(4 * scale)
	for index := 0; index < scale; index++ {
		chain = &Link{next: chain}
	}
	slice, big, channel = many[InSlice](), new(Big), make(chan *InChannel, 128)
	for index := 0; index < 100; index++ {
		big.items[index], table[index] = new(InArray), new(InTable)
		anything = append(anything, InInterface{a: index})
		errors = append(errors, new(InError))
		channel <- new(InChannel)
		shared.Store(index, new(InSyncMap))
		rows = append(rows, Row{"row", new(InValues)})
	}
	items := many[InAtomic]()
	latest.Store(&items)
	small = map[string]*InSmallMap{"a": {}, "b": {}, "c": {}}
	queue = many[InQueue]()[30:]
	closure = makeClosure()
	started := make(chan bool)
	go work(started)
	<-started
}

func main() {
	plant()
	runtime.GC()
	runtime.GC()
	debug.SetGCPercent(-1)
	ledger = new(Ledger)
	for index := 0; index < 501; index++ {
		sink = new([40]int)
		if index < 20 {
			ledger.before[index] = uintptr(unsafe.Pointer(sink))
		} else if index < 40 {
			ledger.after[index-20] = uintptr(unsafe.Pointer(sink))
		}
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Printf("{\"order\": \"%p\", \"objects\": %d, \"bytes\": %d}\n", registry.orders[7], stats.HeapObjects, stats.HeapAlloc)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		if lines.Text() == "end" {
			return
		}
		count, _ := strconv.Atoi(lines.Text())
		addOrders(count)
	}
	fmt.Println(closure(), slice, big, anything, errors, small, rows, queue, table)
}
