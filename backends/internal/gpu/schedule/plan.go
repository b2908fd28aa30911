// Package schedule turns a problem into kernels in the kernel IR, and says how to
// launch them. It knows classes of formula, and no primitive by name.
package schedule

import (
	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/internal/fault"
	"github.com/dnngen/dnngen/internal/problem"
)

// Limits describes a device, as it reports itself.
type Limits struct {
	// Group is the most work-items in a group, and LocalBytes the local memory of one.
	Group, LocalBytes int
	// Units is the number of compute units.
	Units int
	// CPU says that the device is a CPU, on which a barrier is costly.
	CPU bool
}

// Alignment is what the address of every slot must be a multiple of, in bytes, for
// a plan to use vector accesses.
const Alignment = 16

// FaultBytes is the size of the buffer in which a run records an index out of range.
const FaultBytes = 32

// ArgKind says what a kernel's argument is.
type ArgKind uint8

// The kinds of argument. The first four are buffers, which may be null if empty.
const (
	Slot    ArgKind = iota // the buffer of the problem's slot Value
	Scratch                // Plan.ScratchBytes with any content, which one run has to itself
	Table                  // a copy of Plan.Table, which kernels only read
	Fault                  // FaultBytes that are zero before the run
	Offset                 // 8 bytes: where the slot Value starts in its buffer, in bytes
	Bits32                 // 4 bytes: the low half of Value
	Bits64                 // 8 bytes: Value
)

// Arg is an argument of a kernel. The scratch, table and fault buffers are aligned
// to Alignment.
type Arg struct {
	Kind  ArgKind
	Value uint64
}

// Launch is one kernel with its arguments.
type Launch struct {
	// Key identifies the kernel: launches with equal keys, of any problems, can use
	// one built program. It is not text.
	Key string
	// Args has an entry for each of the kernel's Params.
	Args []Arg
	// Group is the number of work-items in a group, which has one dimension, and
	// Grid the number of groups along each dimension. None is 0.
	Group int
	Grid  [3]int
}

// Kernel generates the kernel. It is only needed for a Key that is new.
func (l *Launch) Kernel() *ir.Kernel { return nil }

// Plan is how to run a problem of known sizes. It is immutable.
type Plan struct {
	// Launches run one after another. There are none if the outputs are empty.
	Launches     []Launch
	ScratchBytes int
	// Table holds numbers that the host has computed. Most plans have none.
	Table []byte
	// Checks says that a launch has a Fault argument, whose content after the run
	// must be given to Err.
	Checks bool
}

// New plans a problem that has no dynamic size left. If aligned is set, the plan
// is only for runs in which every slot's address is a multiple of Alignment. The
// problem may be resized afterwards.
func New(p *problem.Problem, limits Limits, aligned bool) (*Plan, error) {
	return nil, fault.New(fault.ErrUnimplemented, "%s: no schedule", p.Name)
}

// Err returns the error that a run recorded in its fault buffer, if any.
func (pl *Plan) Err(record *[FaultBytes]byte) error { return nil }

// Name returns the name of the implementation, such as "row".
func Name(p *problem.Problem) string { return p.Program.Class.String() }

// ChooseLayouts replaces each layout that a problem leaves to the engine.
func ChooseLayouts(p *problem.Problem) error { return nil }
