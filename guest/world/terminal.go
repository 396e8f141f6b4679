package world

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

const terminalDevice = "/dev/tty"

// TerminalFd is where a command keeps its terminal when /dev/tty is a link to it.
const TerminalFd = 57

// mendTerminalDevice works round gVisor releases whose /dev/tty fails every open with EIO. A real one gives ENXIO to a
// process that has no terminal, as this one has none.
func mendTerminalDevice() {
	if errors.Is(openError(terminalDevice), syscall.EIO) && os.Remove(terminalDevice) == nil {
		_ = os.Symlink("/proc/self/fd/"+strconv.Itoa(TerminalFd), terminalDevice)
	}
}

// WithTerminalFd takes the descriptors of a command whose first one is its terminal, and adds TerminalFd if it is needed.
func WithTerminalFd(fds []uintptr) []uintptr {
	if !terminalIsLinked() {
		return fds
	}
	const closed = ^uintptr(0)
	return slices.Concat(fds, slices.Repeat([]uintptr{closed}, TerminalFd-len(fds)), fds[:1])
}

var terminalIsLinked = sync.OnceValue(func() bool {
	_, err := os.Readlink(terminalDevice)
	return err == nil
})

func openError(path string) error {
	file, err := os.Open(path)
	_ = file.Close()
	return err
}
