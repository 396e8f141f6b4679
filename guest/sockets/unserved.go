package sockets

import (
	"maps"
	"slices"
	"sync"

	"bulkhead/guest/protocol"
)

// The kernel picks ports from here on. People do too, as 55432 for a second database.
const firstEphemeralPort = 32768

// Unserved notes the ports of localhost that a command calls while nothing in the sandbox listens there.
type Unserved struct {
	mu sync.Mutex
	// Reading the table is slow, so a port that has had a server is not looked up again.
	served map[uint16]bool
	calls  map[string]map[uint16]bool
	// The process trees that have let the kernel pick a port.
	picked map[string]bool
	// The ports that were left out as likely picks, each with the tree that first called it.
	doubted map[uint16]string
}

// LocalCalls is fed by whoever sees connections, and read when a command ends.
var LocalCalls = Unserved{served: map[uint16]bool{}, calls: map[string]map[uint16]bool{}, picked: map[string]bool{}, doubted: map[uint16]string{}}

// Follow notes the calls of a process tree until the result is called.
func (u *Unserved) Follow(exec string) (stop func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.calls[exec] = map[uint16]bool{}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.calls, exec)
		delete(u.picked, exec)
	}
}

// Note is called before the connection is made.
func (u *Unserved) Note(port uint16, execOfCaller func() string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if port == 0 || u.served[port] {
		return
	}
	exec := execOfCaller()
	ports := u.calls[exec]
	if ports == nil {
		return
	}
	// A test suite calls many such ports, and must not pay for the table each time. The kernel's pick is another one at
	// the next run, while a service's port stays.
	if port >= firstEphemeralPort && u.picked[exec] && u.doubted[port] == "" {
		u.doubted[port] = exec
	}
	if u.picked[exec] && u.doubted[port] == exec || len(ports) == protocol.MaxUnserved && !ports[port] {
		return
	}
	if slices.ContainsFunc(Table(), func(e Entry) bool { return e.Listening && e.Local.Port() == port }) {
		u.served[port] = true
		delete(ports, port)
	} else {
		ports[port] = true
	}
}

// NotePick is called when a process tree lets the kernel pick a port.
func (u *Unserved) NotePick(exec string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.calls[exec] != nil {
		u.picked[exec] = true
	}
}

// Take gives the ports noted since the last time, and forgets them.
func (u *Unserved) Take(exec string) []uint16 {
	u.mu.Lock()
	defer u.mu.Unlock()
	defer clear(u.calls[exec])
	delete(u.picked, exec)
	return slices.Sorted(maps.Keys(u.calls[exec]))
}
