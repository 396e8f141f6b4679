package world

import (
	"os"
	"strings"
	"sync"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

// The container's own cgroup, in version 2 and in version 1.
var killCounts = []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"}

var memoryKills struct {
	sync.Mutex
	server *wire.Server
	count  string
}

func watchMemory(server *wire.Server) {
	memoryKills.server, memoryKills.count = server, countKills()
	go child.Poll(countEvery, CheckMemoryLimit)
}

func countKills() string {
	for _, path := range killCounts {
		text, _ := os.ReadFile(path)
		if _, rest, found := strings.Cut(string(text), "\noom_kill "); found {
			count, _, _ := strings.Cut(rest, "\n")
			return count
		}
	}
	return ""
}

// CheckMemoryLimit tells the host when a process was killed for memory.
func CheckMemoryLimit() {
	memoryKills.Lock()
	defer memoryKills.Unlock()
	if memoryKills.server == nil {
		return
	}
	if count := countKills(); count != "" && count != memoryKills.count {
		memoryKills.count = count
		wire.Emit(memoryKills.server, protocol.CoreAtMemoryLimit, struct{}{})
	}
}
