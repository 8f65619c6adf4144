package yaml

//go:noinline
func Pair[K, V any](key K, value V) (V, K) {
	return value, key
}
