// Package protocol is what the host and the guest say to each other. It is defined and explained in
// src/guest-link/protocol. Only this package can name a route, and a route carries its messages' types.
package protocol

// Call takes JSON and answers with JSON.
type Call[Request, Answer any] struct{ path string }

// Stream is two-way.
type Stream[Params any] struct{ path string }

// Event is announced to the host unasked.
type Event[Data any] struct{ name string }

func (c Call[Request, Answer]) Path() string { return c.path }
func (s Stream[Params]) Path() string        { return s.path }
func (e Event[Data]) Name() string           { return e.name }
