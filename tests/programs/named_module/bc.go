// Functions whose names hold more than letters and dots.
package bc

//go:noinline
func F(start int) func() int {
	return func() int { return Größe(start) }
}

//go:noinline
func Größe(number int) int {
	return number * 2
}
