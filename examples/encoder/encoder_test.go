package main

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/dnngen/dnngen/backends/cpu"
)

// start serves the weights until the test ends, and returns a function that posts to them.
func start(t *testing.T, w *weights, workers int) func(body string) (status int, reply string) {
	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := eng.Close(); err != nil {
			t.Error(err)
		}
	})
	h, err := newHandler(eng, w, workers)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return func(body string) (int, string) {
		response, err := server.Client().Post(server.URL, "application/json", strings.NewReader(body))
		if err != nil {
			return 0, err.Error()
		}
		reply, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil {
			return 0, err.Error()
		}
		return response.StatusCode, string(reply)
	}
}

func TestConcurrentRequestsOfChangingLengths(t *testing.T) {
	w := randomWeights()
	post := start(t, w, 3)
	var clients sync.WaitGroup
	for client := range uint64(6) {
		clients.Go(func() {
			r := rand.New(rand.NewPCG(client, 0))
			for _, n := range []int{1 + r.IntN(maxLength), 1, maxLength, 1 + r.IntN(20)} {
				tokens := make([]int32, n)
				for i := range tokens {
					tokens[i] = r.Int32N(vocabulary)
				}
				body, _ := json.Marshal(tokens)
				status, reply := post(string(body))
				var got []float64
				if err := json.Unmarshal([]byte(reply), &got); err != nil || len(got) != width {
					t.Errorf("%d tokens: status %d: %s", n, status, reply)
					return
				}
				for c, want := range reference(w, tokens) {
					if math.Abs(got[c]-want) > 1e-4 {
						t.Errorf("%d tokens: element %d is %g, want %g", n, c, got[c], want)
						return
					}
				}
			}
		})
	}
	clients.Wait()
}

func TestBadRequestsLeaveTheWorkerUsable(t *testing.T) {
	post := start(t, randomWeights(), 1)
	_, want := post("[1, 2, 3]")
	for _, body := range []string{"", "[]", "[1.5]", "[0" + strings.Repeat(",0", maxLength) + "]", "[1, 256]", "[-1]"} {
		if status, reply := post(body); status != http.StatusBadRequest {
			t.Errorf("%.20s: status %d: %s", body, status, reply)
		}
		if status, got := post("[1, 2, 3]"); status != http.StatusOK || got != want {
			t.Errorf("after %.20s: status %d: %s, want %s", body, status, got, want)
		}
	}
}
