package vm

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

// The microVM's size is the limit that the host enforces. This group keeps the kernel's own share of it free, and
// tells when a command was killed for memory.
const group = "/cgroup/sandbox"

func prepareLimits() error {
	// Only containers use this one, and a kernel may lack it.
	defer os.WriteFile("/cgroup/cgroup.subtree_control", []byte("+cpu"), 0)
	return steps(
		mounting("cgroup2", "/cgroup", "cgroup2", 0, ""),
		func() error { return os.WriteFile("/cgroup/cgroup.subtree_control", []byte("+memory +pids"), 0) },
		func() error { return os.Mkdir(group, 0o755) },
	)
}

// applyLimits returns the group's descriptor.
func applyLimits(given protocol.InitSettings) (int, error) {
	for file, value := range map[string]int64{"memory.max": given.MemoryBytes, "pids.max": given.Processes} {
		if value == 0 {
			continue
		}
		if err := os.WriteFile(group+"/"+file, strconv.AppendInt(nil, value, 10), 0); err != nil {
			return 0, err
		}
	}
	return unix.Open(group, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
}

func watchMemoryKills(killed func()) {
	events, err := unix.Open(group+"/memory.events", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	text := make([]byte, 512)
	for last := "0"; ; {
		n, err := unix.Pread(events, text, 0)
		if err != nil {
			return
		}
		_, rest, _ := strings.Cut(string(text[:n]), "oom_kill ")
		if count, _, _ := strings.Cut(rest, "\n"); count != last {
			last = count
			killed()
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(events), Events: unix.POLLPRI}}, -1)
	}
}
