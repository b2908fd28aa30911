package core

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dnngen/dnngen/internal/driver"
	"github.com/dnngen/dnngen/internal/fault"
	"github.com/dnngen/dnngen/internal/problem"
)

// Handwritten is an implementation that a user wrote for one primitive.
type Handwritten struct {
	Name string
	// Kind, unless empty, is the only kind of engine on which it is tried.
	Kind      string
	Quantized bool
	// Create is that of a driver.Implementation, but may leave layouts open. It
	// returns a function that is called for each new Frame.
	Create func(*Engine, *problem.Problem) (Binder, error)
}

// Binder returns the function that runs a kernel on the slots of a frame.
type Binder func(*Frame) func() error

// registry holds the handwritten implementations of an engine, newest first.
type registry struct {
	mu    sync.Mutex
	lists map[*problem.Definition][]*Handwritten
	// owners holds the public form of the definitions, by name.
	owners map[string]any
}

// list returns a slice that never changes. A later one is longer, or else the same.
func (r *registry) list(def *problem.Definition) []*Handwritten {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lists[def]
}

// Register puts h first among the implementations of def, whose public form is owner.
func (e *Engine) Register(def *problem.Definition, owner any, h *Handwritten) error {
	if _, err := e.Device(); err != nil {
		return err
	}
	r := &e.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.lists[def], func(other *Handwritten) bool { return other.Name == h.Name }) {
		return fault.Invalid("the engine already has an implementation named %q", h.Name)
	}
	if r.lists == nil {
		r.lists, r.owners = map[*problem.Definition][]*Handwritten{}, map[string]any{}
	}
	r.owners[def.Spec.Decl.Name] = owner
	r.lists[def] = append([]*Handwritten{h}, r.lists[def]...)
	return nil
}

// Registered returns the owner that was given to Register with the primitive of that
// name, or nil.
func (e *Engine) Registered(name string) any {
	if e == nil {
		return nil
	}
	e.registry.mu.Lock()
	defer e.registry.mu.Unlock()
	return e.registry.owners[name]
}

// Accepts returns nil if a registered implementation takes the problem, or fails on
// it, and else their reasons.
func (e *Engine) Accepts(def *problem.Definition, cfg problem.Config) error {
	var reasons error
	for _, h := range e.registry.list(def) {
		p, err := problem.New(def, cfg)
		if err != nil {
			return err
		}
		if _, err = (candidate{e, h}).Create(p); !errors.Is(err, fault.ErrUnimplemented) {
			return nil
		}
		reasons = errors.Join(reasons, Named(h.Name, err))
	}
	return reasons
}

// Kind returns the name of the back end, such as "cpu" or "opencl".
func (e *Engine) Kind() string {
	kind, _, _ := strings.Cut(e.Name(), " ")
	return kind
}

// implementations lists what to try for def, best first: those registered with e,
// the package's own, and the device's, which need a formula.
func (e *Engine) implementations(def *problem.Definition) (list []driver.Implementation) {
	own, _ := def.Handwritten.([]*Handwritten)
	for _, h := range slices.Concat(e.registry.list(def), own) {
		if h.Kind == "" || h.Kind == e.Kind() {
			list = append(list, candidate{e, h})
		}
	}
	if def.Spec.HasFormula() {
		list = append(list, e.device.Implementations()...)
	}
	return list
}

// candidate is a Handwritten as a driver.Implementation.
type candidate struct {
	engine *Engine
	*Handwritten
}

func (c candidate) Name() string { return c.Handwritten.Name }

func (c candidate) Create(p *problem.Problem) (driver.Kernel, error) {
	if len(p.Chain) > 0 {
		return nil, fault.New(fault.ErrUnimplemented, "a handwritten kernel takes no post-ops")
	}
	for i := range p.Slots {
		if slot := &p.Slots[i]; isQuant(slot) && !c.Quantized {
			return nil, fault.New(fault.ErrUnimplemented, "the problem has %s, and the implementation is not Quantized", slot.Name)
		}
	}
	bind, err := c.Handwritten.Create(c.engine, p)
	if err != nil {
		return nil, err
	}
	return &handwrittenKernel{name: c.Name(), bind: bind}, nil
}

// handwrittenKernel is a kernel whose runs are groups.
type handwrittenKernel struct {
	name string
	bind Binder

	mu   sync.Mutex
	idle []*Frame
}

func (k *handwrittenKernel) Name() string { return k.name }

func (k *handwrittenKernel) NewLaunch(*problem.Problem) (driver.Launch, error) { return k, nil }

func (k *handwrittenKernel) Resized() {}

// frame returns a frame that holds the tensors of r as they are now.
func (k *handwrittenKernel) frame(r *Run) *Frame {
	var f *Frame
	k.mu.Lock()
	if last := len(k.idle) - 1; last >= 0 {
		f, k.idle = k.idle[last], k.idle[:last]
	}
	k.mu.Unlock()
	fresh := f == nil
	if fresh {
		f = newFrame(r.primitive, k)
	}
	f.empty = r.problem.Idle()
	for i, t := range r.tensors {
		f.slots[i].hold(t, &r.memory[i])
	}
	if fresh {
		f.run = k.bind(f) // now that the slots have their types
	}
	return f
}

func (k *handwrittenKernel) recycle(f *Frame) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.idle = append(k.idle, f)
}

// Program is a handwritten kernel that a device has built.
type Program struct {
	_       [0]func()
	engine  *Engine
	program driver.Program
}

// Compile builds source, which is in a language that only one kind of engine reads.
func Compile(e *Engine, kind, language string, source []byte, entry string) (*Program, error) {
	device, err := e.Device()
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", entry, err)
	}
	compiler, ok := device.(driver.Compiler)
	switch {
	case !ok || e.Kind() != kind:
		return nil, fault.New(fault.ErrUnimplemented, "%s needs the %s engine, but this one is %s", language, kind, e.Name())
	case len(source) == 0 || entry == "" || strings.ContainsRune(entry, 0):
		return nil, fault.Invalid("building %q: %s needs both a program and the name of a kernel in it", entry, language)
	}
	program, err := compiler.Compile(source, entry)
	switch {
	case errors.Is(err, fault.ErrOutOfMemory) || errors.Is(err, fault.ErrClosed):
		return nil, err
	case err != nil:
		// Whatever the driver calls it, it must not pass for a refusal of the problem.
		return nil, fault.Invalid("%s: %v", language, err)
	}
	return &Program{engine: e, program: program}, nil
}
