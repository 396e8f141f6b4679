package watch

import (
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"bulkhead/guest/protocol"
)

// Long enough for a handshake on loopback to end, and for its caller to hear of it.
const handshakeTime = 2 * time.Second

// unrouted notices bare connections from gVisor's TCP counters, which stops no call and so breaks no debugger.
// It learns neither the address nor the process.
type unrouted struct {
	reports *reports
	mu      sync.Mutex
	on      bool
	seen    int
}

// countUnrouted gives the failed attempts that began no handshake, which those with no route do not. It errs low: gVisor
// counts a refused handshake as a failure only if its caller waited in the call.
func countUnrouted() (count int, ok bool) {
	table, _ := os.ReadFile("/proc/net/snmp")
	var rows [][]string
	for row := range strings.Lines(string(table)) {
		if strings.HasPrefix(row, "Tcp:") {
			rows = append(rows, strings.Fields(row))
		}
	}
	if len(rows) != 2 || len(rows[0]) != len(rows[1]) {
		return 0, false
	}
	value := map[string]int{}
	for index, name := range rows[0] {
		value[name], _ = strconv.Atoi(rows[1][index])
	}
	// Both ends of every connection are in the sandbox.
	unanswered := value["ActiveOpens"] - value["PassiveOpens"]
	return value["AttemptFails"] - unanswered, true
}

func (u *unrouted) watch() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.seen, u.on = countUnrouted()
}

func (u *unrouted) check() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.on {
		return
	}
	count, ok := countUnrouted()
	if ok && count > u.seen {
		u.seen = count
		// With an engine inside, an attempt may have been one for a container's address.
		if devices, _ := net.Interfaces(); len(devices) == 1 {
			u.reports.add(0, protocol.Finding{Kind: protocol.FindingKindAddress})
		}
	} else if ok && count < u.seen {
		time.AfterFunc(handshakeTime, func() { u.lowerTo(count) })
	}
}

// lowerTo keeps earlier refusals from hiding later attempts. A dip that was only a handshake under way is over by now.
func (u *unrouted) lowerTo(earlier int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if count, ok := countUnrouted(); ok {
		u.seen = min(u.seen, max(earlier, count))
	}
}
