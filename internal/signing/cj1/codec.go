package cj1

import (
	"reflect"
	"sync"
	"sync/atomic"
)

// A codec has a type's encoder and decoder. Each is built at its first use, so that a type may
// contain itself, and a short-lived program pays only for what it meets.
type codec struct {
	of      reflect.Type
	encoder atomic.Pointer[encoder]
	decoder atomic.Pointer[decoder]
}

var codecs sync.Map // by reflect.Type

func codecOf(t reflect.Type) *codec {
	known, ok := codecs.Load(t)
	if !ok {
		known, _ = codecs.LoadOrStore(t, &codec{of: t})
	}
	return known.(*codec)
}

func (c *codec) encode(out []byte, v reflect.Value, depth int) []byte {
	if c.encoder.Load() == nil {
		c.encoder.Store(new(newEncoder(c.of)))
	}
	return (*c.encoder.Load())(out, v, depth)
}

func (c *codec) decode(s *source, i int, v reflect.Value, depth int) int {
	if c.decoder.Load() == nil {
		c.decoder.Store(new(newDecoder(c.of)))
	}
	return (*c.decoder.Load())(s, i, v, depth)
}
