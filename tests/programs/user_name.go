// Uses the C library through Go's own, which needs no other linker than Go's.
package main

import "os/user"

func main() {
	user.Lookup("root")
}
