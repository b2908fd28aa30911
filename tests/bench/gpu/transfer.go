package main

import (
	"bytes"
	"errors"

	"github.com/dnngen/dnngen/runtime/dnn"
)

func (p *problem) isTransfer() bool { return p.Primitive == "upload" || p.Primitive == "download" }

// bindTransfer moves dst to or from the host. The exchange holds its contents.
func (b *bench) bindTransfer(in *instance, p *problem) error {
	device, data, upload := in.dst, b.exchange.memory[:in.dst.Desc().Bytes()], p.Primitive == "upload"
	if string(p.Params["pinned"]) != "true" {
		host := bytes.Clone(data)
		in.impl, in.run = "Go slice", func() error { return dnn.WriteBytes(b.stream, device, host) }
		if !upload {
			clear(host)
			in.run = func() error { return dnn.ReadBytes(b.stream, device, host) }
			in.result = func(out []byte) error { copy(out, host); return nil }
			return nil
		}
		return errorOf(b.stream.Fill(device, 0xFF))
	}
	host, err := dnn.AllocPinned(b.stream.Engine(), device.Desc())
	if err != nil {
		return err
	}
	in.tensors = append(in.tensors, host)
	src, dst := device, host
	if upload {
		src, dst = host, device
	}
	in.impl, in.dst, in.run = "pinned", dst, func() error { return errorOf(b.stream.Copy(dst, src)) }
	return errors.Join(dnn.WriteBytes(b.stream, src, data), errorOf(b.stream.Fill(dst, 0xFF)))
}

func errorOf(_ dnn.Event, err error) error { return err }
