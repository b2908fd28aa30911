// Baseline prints what ../network does, without dnngen.
package main

import "fmt"

func main() {
	fmt.Println([]float32{11 * 11}, nil)
}
