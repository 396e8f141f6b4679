package watch

import (
	"sync"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
)

// Past this many waiting reports, a new one only adds to the count of an earlier one of its kind.
const maxReports = 64

// reports waits for the host to take it. So a flood costs bounded memory, and no command waits for the host.
type reports struct {
	ring    func()
	mu      sync.Mutex
	waiting []protocol.Finding
}

func (r *reports) add(pid int, found protocol.Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	full := len(r.waiting) >= maxReports
	for index, earlier := range r.waiting {
		if earlier.Kind == found.Kind && (full || isSame(earlier, found) && earlier.Process.Pid == pid) {
			r.waiting[index].Count++
			return
		}
	}
	found.Program, found.Process, found.Count = child.ProgramOf(pid), child.Describe(pid), 1
	r.waiting = append(r.waiting, found)
	if len(r.waiting) == 1 {
		go r.ring()
	}
}

func isSame(a, b protocol.Finding) bool {
	return a.Target == b.Target && a.Port == b.Port && a.Guessed == b.Guessed
}

func (r *reports) isEmpty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.waiting) == 0
}

func (r *reports) take() []protocol.Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := append([]protocol.Finding{}, r.waiting...)
	r.waiting = nil
	return taken
}
