package host

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

func inspect(_ context.Context, request protocol.InspectRequest) (protocol.Inspected, error) {
	var system unix.Utsname
	var disk unix.Statfs_t
	_ = unix.Uname(&system)
	if err := unix.Statfs(".", &disk); err != nil {
		return protocol.Inspected{}, err
	}
	home, _ := os.Getwd()
	found := protocol.Inspected{
		Home:            home,
		Kernel:          unix.ByteSliceToString(system.Release[:]),
		BootID:          readText("/proc/sys/kernel/random/boot_id"),
		UID:             os.Geteuid(),
		DevicesAllowed:  disk.Flags&unix.ST_NODEV == 0,
		CPUs:            runtime.NumCPU(),
		MemoryTotal:     kilobytesField("/proc/meminfo", "MemTotal:"),
		MemoryAvailable: kilobytesField("/proc/meminfo", "MemAvailable:"),
		DiskFree:        freeBytes(),
		Programs:        map[string]string{},
		Files:           map[string]int64{},
		Prepared:        readText("host.json"),
	}
	if fd, err := unix.Open("/dev/kvm", unix.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
		found.KVMError = unix.ErrnoName(err.(unix.Errno))
	} else {
		unix.Close(fd)
	}
	for _, name := range request.Programs {
		if path, err := exec.LookPath(name); err == nil {
			found.Programs[name] = path
		}
	}
	for _, pattern := range request.Files {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			var info unix.Stat_t
			if unix.Stat(path, &info) == nil {
				found.Files[path] = info.Blocks * 512
			}
		}
	}
	return found, nil
}

func freeBytes() int64 {
	var disk unix.Statfs_t
	_ = unix.Statfs(".", &disk)
	return int64(disk.Bavail) * disk.Bsize
}

func readText(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

func kilobytesField(path, name string) int64 {
	_, rest, _ := strings.Cut(readText(path), name)
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kilobytes, _ := strconv.ParseInt(number, 10, 64)
	return kilobytes << 10
}
