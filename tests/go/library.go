// A library whose work runs on goroutine stacks, which have no room for a signal handler.
package main

import "C"

import "sync"

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

//export sum_on_goroutines
func sum_on_goroutines(goroutines C.int, n C.int) C.long {
	results := make([]int, goroutines)
	var group sync.WaitGroup
	for i := range results {
		group.Add(1)
		go func(result *int) {
			defer group.Done()
			*result = fibonacci(int(n))
		}(&results[i])
	}
	group.Wait()
	sum := 0
	for _, result := range results {
		sum += result
	}
	return C.long(sum)
}

func main() {}
