package opencl

import (
	"github.com/dnngen/dnngen/backends/internal/gpu"
	"github.com/dnngen/dnngen/backends/opencl/internal/cl"
)

// Device describes a device on which an engine can run.
type Device struct {
	_ [0]func()
	// ID is for [Options.Device].
	ID DeviceID
	// Name is the device's, and Platform its driver's.
	Name, Platform string
	// GPU is false for a CPU or another accelerator.
	GPU bool
	// Memory is the size of its memory, in bytes.
	Memory uint64
}

// Devices lists the usable devices of all drivers, GPUs first. If there is none it
// returns [dnn.ErrUnavailable], and says what to install.
func Devices() ([]Device, error) {
	defer gpu.GuardSignals()()
	if err := cl.Load(); err != nil {
		return nil, named(err)
	}
	list, err := listDevices()
	return list, named(err)
}

func listDevices() ([]Device, error) {
	var survey gpu.Survey[Device]
	platforms, err := cl.Platforms()
	survey.Usable(err)
	for _, platform := range platforms {
		ids, err := platform.Devices()
		survey.Usable(err)
		for _, id := range ids {
			if d, err := probe(id); survey.Usable(err) {
				survey.Add(d.description, d.description.GPU)
			}
		}
	}
	return survey.Devices(cl.Advice)
}

func defaultDevice() (cl.Device, error) {
	d, err := gpu.DefaultDevice(listDevices, func(d Device) string { return d.Name + " (" + d.Platform + ")" })
	return cl.Device(d.ID), err
}
