package main

import (
	"encoding/json"
	"fmt"
	"io"
)

// A result is the timing of one case. The peer's fields are nil if it did not run.
type result struct {
	Name     string   `json:"name"`
	Threads  int      `json:"threads"`
	Impl     string   `json:"impl"`
	Ns       float64  `json:"ns"`
	PeerImpl *string  `json:"peer_impl"`
	PeerNs   *float64 `json:"peer_ns"`
	Ratio    *float64 `json:"ratio"`
}

func writeJSON(w io.Writer, r result) error { return json.NewEncoder(w).Encode(r) }

const rowFormat = "%-36s %12s %12s %6s  %-24s %s\n"

func writeHeading(w io.Writer, engine string, threads int) error {
	_, err := fmt.Fprintf(w, "engine: %s, threads: %d\n"+rowFormat,
		engine, threads, "case", "dnngen µs", "oneDNN µs", "ratio", "dnngen", "oneDNN")
	return err
}

func writeRow(w io.Writer, r result) error {
	micros := func(ns float64) string { return fmt.Sprintf("%.3f", ns/1e3) }
	peerTime, ratio, peerImpl := "-", "-", "-"
	if r.Ratio != nil {
		peerTime, ratio, peerImpl = micros(*r.PeerNs), fmt.Sprintf("%.2f", *r.Ratio), *r.PeerImpl
	}
	_, err := fmt.Fprintf(w, rowFormat, r.Name, micros(r.Ns), peerTime, ratio, r.Impl, peerImpl)
	return err
}
