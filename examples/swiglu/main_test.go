package main

func Example() {
	main()
	// Output: [0.000 1.462 -0.538]
}
