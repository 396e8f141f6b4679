package sockets

import (
	"maps"
	"slices"
	"sync"

	"bulkhead/guest/protocol"
)

const (
	// Ports from here on are the kernel's own choice, as for a test's server, and no service of the host's.
	firstEphemeralPort = 32768
)

// Unserved notes the ports of localhost that a command calls while nothing in the sandbox listens there.
type Unserved struct {
	mu sync.Mutex
	// Reading the table is slow, so a port that has had a server is not looked up again.
	served map[uint16]bool
	calls  map[string]map[uint16]bool
}

// LocalCalls is fed by whoever sees connections, and read when a command ends.
var LocalCalls = Unserved{served: map[uint16]bool{}, calls: map[string]map[uint16]bool{}}

// Follow notes the calls of a process tree until the result is called.
func (u *Unserved) Follow(exec string) (stop func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.calls[exec] = map[uint16]bool{}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.calls, exec)
	}
}

// Note is called before the connection is made.
func (u *Unserved) Note(port uint16, execOfCaller func() string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if port == 0 || port >= firstEphemeralPort || u.served[port] {
		return
	}
	ports := u.calls[execOfCaller()]
	if ports == nil || len(ports) == protocol.MaxUnserved && !ports[port] {
		return
	}
	if slices.ContainsFunc(Table(), func(e Entry) bool { return e.Listening && e.Local.Port() == port }) {
		u.served[port] = true
		delete(ports, port)
	} else {
		ports[port] = true
	}
}

// Take gives the ports noted since the last time, and forgets them.
func (u *Unserved) Take(exec string) []uint16 {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer clear(u.calls[exec])
	return slices.Sorted(maps.Keys(u.calls[exec]))
}
