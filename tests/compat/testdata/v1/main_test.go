package main

func Example() {
	main()
	// Output:
	// filter [0.50 0.90 -1.00 -0.60]
	// center [1.75 2.75 3.75 -8.25]
	// join [30.00 -90.00 1.00 2.00 3.00 -9.00]
	// lookup [0.27 0.73]
	// invalid true
	// filter [0.50 0.90 -1.00 -0.60]
	// center [1.75 2.75 3.75 -8.25]
	// join [30.00 -90.00 1.00 2.00 3.00 -9.00]
	// lookup [0.27 0.73]
	// invalid true
	// matmul [0.50 0.75]
	// square [4.00 9.00]
	// abs [2.00 3.00]
	// eltwise true
	// eltwise false
}
