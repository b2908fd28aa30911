package core

import (
	"container/list"
	"sync"

	"github.com/dnngen/dnngen/internal/problem"
)

// CacheSize is the most primitives that an engine keeps.
const CacheSize = 256

// cache keeps the primitives that were used last.
type cache struct {
	mu      sync.Mutex
	entries map[string]*list.Element
	recent  list.List // of cacheEntry, newest first
}

type cacheEntry struct {
	key       string
	primitive *Primitive
	// functions keeps alive those whose addresses are in the key.
	functions []*problem.Function
}

// CachedPrimitive is NewPrimitive, but returns the same primitive for the same
// arguments while that is among the last CacheSize used. Before it makes one it
// calls complete, which may fill in what follows from the rest of cfg.
func CachedPrimitive(e *Engine, def *problem.Definition, cfg problem.Config, complete func() error) (*Primitive, error) {
	key, ok := appendKey(make([]byte, 0, 512), def, &cfg)
	if _, err := e.Device(); err == nil && ok {
		// A choice that was made before the last Register is stale.
		key = key.int(len(e.registry.list(def)))
		if p := e.cache.get(key); p != nil {
			return p, nil
		}
	}
	if err := complete(); err != nil {
		return nil, err
	}
	p, err := NewPrimitive(e, def, cfg)
	if err != nil || !ok {
		return p, err
	}
	entry := cacheEntry{key: string(key), primitive: p}
	for i := range cfg.PostOps {
		entry.functions = append(entry.functions, cfg.PostOps[i].Function)
	}
	e.cache.put(entry)
	return p, nil
}

func (c *cache) get(key []byte) *Primitive {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[string(key)]
	if element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	return element.Value.(cacheEntry).primitive
}

func (c *cache) put(entry cacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]*list.Element{}
	}
	if c.entries[entry.key] != nil {
		return
	}
	c.entries[entry.key] = c.recent.PushFront(entry)
	if c.recent.Len() > CacheSize {
		delete(c.entries, c.recent.Remove(c.recent.Back()).(cacheEntry).key)
	}
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
	c.recent.Init()
}
