package engine

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// The kernel keeps 15 letters of a program's name.
const shimName = "(containerd-shim)"

// clearLeftovers follows an engine's death. The next one cannot take its containers over, and would start a second
// database on the same volume.
func clearLeftovers() {
	var shims []int
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		nameEnd := bytes.LastIndexByte(stat, ')') + 1
		var state string
		var parent int
		if _, err := fmt.Sscan(string(stat[nameEnd:]), &state, &parent); err == nil {
			children[parent] = append(children[parent], pid)
		}
		if bytes.HasSuffix(stat[:nameEnd], []byte(shimName)) {
			shims = append(shims, pid)
		}
	}
	for _, shim := range shims {
		for _, pid := range append(children[shim], shim) {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}
