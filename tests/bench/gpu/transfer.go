package main

import (
	"bytes"

	"github.com/dnngen/dnngen/runtime/dnn"
)

func (p *problem) isTransfer() bool { return p.Primitive == "upload" || p.Primitive == "download" }

// bindTransfer moves dst to or from the host. The exchange holds its contents.
func (b *bench) bindTransfer(in *instance, p *problem) error {
	host, move := bytes.Clone(b.exchange.memory[:in.dst.Desc().Bytes()]), dnn.ReadBytes
	if p.Primitive == "upload" {
		move = dnn.WriteBytes
	}
	in.impl, in.run = "Go slice", func() error { return move(b.stream, in.dst, host) }
	return nil
}
