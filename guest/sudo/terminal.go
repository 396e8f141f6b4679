package sudo

import (
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// How long output may trail the command's end, while something that it left behind still has the terminal.
const trailingOutput = 500 * time.Millisecond

// relay gives the command a terminal of its own, since a process in another session cannot control the caller's.
type relay struct {
	slave   *os.File
	modes   *unix.Termios
	drained chan struct{}
}

func isTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// isInteractive is false in a pipeline and in the background, where the keys are another program's to read.
func isInteractive() bool {
	group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	return err == nil && int(int32(group)) == syscall.Getpgrp() && isTerminal(1)
}

// openRelay puts the new terminal in the place of each of fds that is a terminal.
func openRelay(fds []int) (*relay, error) {
	modes, err := unix.IoctlGetTermios(0, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	theirs := int(slave.Fd())
	_ = unix.IoctlSetTermios(theirs, unix.TCSETS, modes)
	for index, fd := range fds {
		if isTerminal(fd) {
			fds[index] = theirs
		}
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	_ = pty.InheritSize(os.Stdin, master)
	go func() {
		for range resized {
			_ = pty.InheritSize(os.Stdin, master)
		}
	}()

	raw := *modes
	raw.Iflag &^= unix.ICRNL | unix.INLCR | unix.IGNCR | unix.IXON | unix.ISTRIP
	raw.Oflag &^= unix.OPOST
	raw.Lflag &^= unix.ECHO | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	r := &relay{slave, modes, make(chan struct{})}
	go func() { _, _ = io.Copy(master, os.Stdin) }()
	go func() {
		_, _ = io.Copy(os.Stdout, master)
		close(r.drained)
	}()
	return r, unix.IoctlSetTermios(0, unix.TCSETS, &raw)
}

func (r *relay) close() {
	_ = r.slave.Close()
	select {
	case <-r.drained:
	case <-time.After(trailingOutput):
	}
	_ = unix.IoctlSetTermios(0, unix.TCSETS, r.modes)
}
