package ports

import (
	"fmt"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/sockets"
)

// Docker's engine listens here within each container.
var containerResolver = netip.MustParseAddr("127.0.0.11")

// outsideContainers is for gVisor, whose table has the sockets of every network namespace.
func (s *scanner) outsideContainers(entries []sockets.Entry) []sockets.Entry {
	if child.Held()&(1<<unix.CAP_SYS_ADMIN) == 0 {
		return entries
	}
	earlier := s.contained
	s.contained = map[string]bool{}
	return slices.DeleteFunc(entries, func(entry sockets.Entry) bool {
		contained, known := earlier[entry.Inode]
		if !known {
			contained = entry.Local.Addr() == containerResolver || isInOtherNetwork(sockets.Holder(entry.Inode))
		}
		s.contained[entry.Inode] = contained
		return contained
	})
}

func isInOtherNetwork(pid int) bool {
	own, _ := os.Readlink("/proc/self/ns/net")
	other, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid))
	return err == nil && other != own
}
