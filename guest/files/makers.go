package files

import (
	"encoding/json"
	"slices"

	"bulkhead/guest/activity"
	"bulkhead/guest/protocol"
)

// makers tells the host, ahead of each change, which commands may have made it.
type makers struct {
	out     *sender
	writers writers
	told    []string
}

func (m *makers) tell(source string, t touch) {
	ids := activity.During(t.seen)
	// A file that was written, and neither made nor closed, is still open in whatever wrote it.
	if len(ids) > 1 && t.written && !t.replaced && !t.closed && !t.unwatched {
		pids := m.writers.of(source)
		holders := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			return !slices.ContainsFunc(pids, func(pid int) bool { return activity.Owns(id, pid) })
		})
		if len(holders) > 0 {
			ids = holders
		}
	}
	if !slices.Equal(ids, m.told) {
		m.told = ids
		payload, _ := json.Marshal(protocol.FileMakers{Execs: ids})
		m.out.frame(protocol.FileFrameMakers, payload)
	}
}
