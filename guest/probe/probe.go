// Package probe carries out the steps of `bulkhead verify`, so that they work in an image with no tools. It runs as
// an ordinary command, aims only where a step says, and judges nothing.
package probe

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

const maxText = 64 << 10

type step = protocol.Step

var changes = map[string]func(step) error{
	protocol.StepOpAppend:   appendTo,
	protocol.StepOpRemove:   func(s step) error { return os.RemoveAll(s.Path) },
	protocol.StepOpRename:   func(s step) error { return os.Rename(s.Path, s.Text) },
	protocol.StepOpSymlink:  func(s step) error { return os.Symlink(s.Text, s.Path) },
	protocol.StepOpHardlink: func(s step) error { return os.Link(s.Text, s.Path) },
	protocol.StepOpChmod:    func(s step) error { return unix.Chmod(s.Path, uint32(s.Number)) },
	protocol.StepOpFifo:     func(s step) error { return unix.Mkfifo(s.Path, 0o600) },
	protocol.StepOpWritable: func(s step) error { return unix.Access(s.Path, unix.W_OK) },
	protocol.StepOpSignal:   func(s step) error { return unix.Kill(s.Number, unix.SIGWINCH) },
	protocol.StepOpSleep:    func(s step) error { time.Sleep(time.Duration(s.Number) * time.Second); return nil },
	protocol.StepOpOpen:     open,
	protocol.StepOpCall:     call,
	protocol.StepOpSend:     send,
	protocol.StepOpFork:     fork,
	protocol.StepOpAllocate: allocate,
}

var readings = map[string]func(step) (string, error){
	protocol.StepOpRead:         read,
	protocol.StepOpReadlink:     func(s step) (string, error) { return os.Readlink(s.Path) },
	protocol.StepOpEnvironment:  func(step) (string, error) { return strings.Join(os.Environ(), "\n"), nil },
	protocol.StepOpCapabilities: capabilities,
	protocol.StepOpPrivileges:   noNewPrivileges,
	protocol.StepOpHTTP:         exchange,
}

// Main reads a list of steps, and prints each one's result on a line as soon as it has it.
func Main([]string) {
	var steps []step
	if err := json.NewDecoder(os.Stdin).Decode(&steps); err != nil {
		log.Fatalf("cannot read the steps: %v", err)
	}
	output := json.NewEncoder(os.Stdout)
	for _, s := range steps {
		var answer protocol.StepResult
		var err error
		if change := changes[s.Op]; change != nil {
			err = change(s)
		} else if reading := readings[s.Op]; reading != nil {
			answer.Text, err = reading(s)
		} else {
			log.Fatalf("there is no step %q", s.Op)
		}
		var errno syscall.Errno
		if errors.As(err, &errno) {
			answer.Error = unix.ErrnoName(errno)
		} else if err != nil {
			answer.Error = err.Error()
		}
		output.Encode(answer)
	}
}

// open shows that a file could be written, and writes nothing.
func open(s step) error {
	fd, err := unix.Open(s.Path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}

func read(s step) (string, error) {
	file, err := os.Open(s.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxText))
	return string(text), err
}

func appendTo(s step) error {
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(s.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(s.Text)
	return errors.Join(err, file.Close())
}
