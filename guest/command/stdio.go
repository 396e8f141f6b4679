package command

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
	"bulkhead/guest/world"
)

const (
	chunkBytes = 64 << 10
	// How long output may trail the command's end, as from `> >(tee log)`, while something still holds the pipe.
	trailingOutput = 100 * time.Millisecond
	// The most that a pipe can hold.
	maxBuffered = 1 << 20
)

// stdio is two or three pipes, or one terminal.
type stdio struct {
	terminal *os.File
	input    *os.File
	outputs  map[byte]*os.File
	child    []int
}

func openStdio(request protocol.ExecRequest) (*stdio, error) {
	if request.Terminal != nil {
		return openTerminal(*request.Terminal)
	}
	kinds := []byte{protocol.ExecFrameStdin, protocol.ExecFrameStdout}
	if !request.OneOutput {
		kinds = append(kinds, protocol.ExecFrameStderr)
	}
	s := &stdio{outputs: map[byte]*os.File{}}
	for _, kind := range kinds {
		var ends [2]int
		if err := syscall.Pipe2(ends[:], syscall.O_CLOEXEC); err != nil {
			s.closeChildEnds()
			s.closeOwnEnds()
			return nil, err
		}
		if kind == protocol.ExecFrameStdin {
			s.input, s.child = ownEnd(ends[1]), append(s.child, ends[0])
		} else {
			s.outputs[kind], s.child = ownEnd(ends[0]), append(s.child, ends[1])
		}
	}
	return s, nil
}

func openTerminal(size protocol.TerminalSize) (*stdio, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer master.Close()
	defer slave.Close()
	own, ownErr := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	theirs, theirsErr := unix.FcntlInt(slave.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err := errors.Join(ownErr, theirsErr); err != nil {
		return nil, err
	}
	if modes, err := unix.IoctlGetTermios(theirs, unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(theirs, unix.TCSETS, modes)
	}
	terminal := ownEnd(own)
	s := &stdio{terminal, terminal, map[byte]*os.File{protocol.ExecFrameStdout: terminal}, []int{theirs}}
	s.resize(size)
	return s, nil
}

// ownEnd is not blocking, so it honours deadlines and takes no thread. The child's end stays blocking.
func ownEnd(fd int) *os.File {
	_ = syscall.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "stdio")
}

// withFd avoids File.Fd, which would make the descriptor blocking again.
func withFd(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func (s *stdio) childFds() (fds []uintptr) {
	for index := range 3 {
		fds = append(fds, uintptr(s.child[min(index, len(s.child)-1)]))
	}
	if s.terminal != nil {
		return world.WithTerminalFd(fds)
	}
	return fds
}

func (s *stdio) closeChildEnds() {
	for _, fd := range s.child {
		_ = syscall.Close(fd)
	}
}

func (s *stdio) closeOwnEnds() {
	_ = s.input.Close()
	for _, output := range s.outputs {
		_ = output.Close()
	}
}

func (s *stdio) resize(size protocol.TerminalSize) {
	withFd(s.terminal, func(fd int) {
		_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.Rows), Col: uint16(size.Columns)})
	})
}

func (s *stdio) foregroundGroup() (group int) {
	withFd(s.terminal, func(fd int) { group, _ = unix.IoctlGetInt(fd, unix.TIOCGPGRP) })
	return int(int32(group))
}

// closeOutput gives the writer its SIGPIPE.
func (s *stdio) closeOutput(name string) {
	_ = s.outputs[map[string]byte{"stdout": protocol.ExecFrameStdout, "stderr": protocol.ExecFrameStderr}[name]].Close()
}

func (s *stdio) endInput() {
	if s.terminal == nil {
		_ = s.input.Close()
	}
}

// finish says that the command has ended.
func (s *stdio) finish() {
	s.endInput()
	for _, output := range s.outputs {
		_ = output.SetReadDeadline(time.Now().Add(trailingOutput))
	}
}

func (s *stdio) forwardOutput(stream io.Writer) *sync.WaitGroup {
	drained := new(sync.WaitGroup)
	for kind, output := range s.outputs {
		drained.Add(1)
		go func() {
			defer output.Close()
			forward(output, func(chunk []byte) { _ = wire.WriteFrame(stream, kind, chunk) })
			drained.Done()
			// A server left in the background must neither block on its output nor die of SIGPIPE.
			for {
				_ = output.SetReadDeadline(time.Time{})
				if _, err := io.Copy(io.Discard, output); !errors.Is(err, os.ErrDeadlineExceeded) {
					return
				}
			}
		}()
	}
	return drained
}

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

func forward(output *os.File, send func([]byte)) {
	chunk := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(chunk)
	for {
		n, err := output.Read(chunk[:])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			break
		} else if err != nil {
			return
		}
		send(chunk[:n])
	}
	// A slow reader can outlast the deadline. What the command wrote before its end still counts.
	for left := maxBuffered; left > 0; {
		n := 0
		withFd(output, func(fd int) { n, _ = syscall.Read(fd, chunk[:]) })
		if n <= 0 {
			return
		}
		send(chunk[:n])
		left -= n
	}
}

// inputQueue needs no bound of its own: the client sends more only as it hears what was taken.
type inputQueue struct {
	mu      sync.Mutex
	waiting [][]byte
	wake    chan struct{}
}

func newInputQueue(s *stdio, taken func(int)) *inputQueue {
	q := &inputQueue{wake: make(chan struct{}, 1)}
	go func() {
		for range q.wake {
			q.mu.Lock()
			batch := q.waiting
			q.waiting = nil
			q.mu.Unlock()
			for _, chunk := range batch {
				if len(chunk) == 0 {
					s.endInput()
				} else if _, err := s.input.Write(chunk); err == nil {
					taken(len(chunk))
				}
			}
		}
	}()
	return q
}

// push takes an empty chunk as the end of input.
func (q *inputQueue) push(chunk []byte) {
	q.mu.Lock()
	q.waiting = append(q.waiting, chunk)
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *inputQueue) close() { close(q.wake) }
