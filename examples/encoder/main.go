// Encoder serves a small transformer encoder over HTTP. Requests of any length run at the
// same time, on one set of primitives and weights. The weights are random.
//
//	go run ./examples/encoder
//	curl -d '[3, 1, 4, 1, 5]' localhost:8080/encode
package main

import (
	"errors"
	"flag"
	"log"
	"net/http"
	"runtime"
	"time"

	"github.com/dnngen/dnngen/backends/cpu"
)

func main() {
	address := flag.String("listen", "localhost:8080", "the address on which to serve")
	flag.Parse()
	log.Fatal(serve(*address))
}

func serve(address string) (err error) {
	// The requests keep the cores busy, so each stays on one thread.
	eng, err := cpu.New(cpu.Options{Threads: 1})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, eng.Close()) }()
	h, err := newHandler(eng, randomWeights(), runtime.GOMAXPROCS(0))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /encode", h)
	server := http.Server{Addr: address, Handler: mux, ReadTimeout: 10 * time.Second}
	return server.ListenAndServe()
}
