package pod

// A cluster logs all that a container's first process prints, so the stream does not go that way. It is an exec
// session in a second container, the door, where no command can see or signal it. The door is the pod's main container:
// when it ends, the kubelet ends the sandbox.

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

// A pod's containers share abstract sockets. Each takes one connection, and is closed before any command runs.
const (
	streamSocket = "@bulkhead/stream"
	doorSocket   = "@bulkhead/door"
	patience     = protocol.PodWaitSeconds * time.Second
)

func acceptOne(ctx context.Context, name string) (*net.UnixConn, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: name})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	context.AfterFunc(ctx, func() { listener.Close() })
	return listener.AcceptUnix()
}

// awaitStream becomes the guest that `args` name, with the relay's connection as its input and output.
func awaitStream(args []string) error {
	conn, err := acceptOne(context.Background(), streamSocket)
	if err != nil {
		return err
	}
	mounts, err := os.ReadFile("/proc/self/mounts")
	if err != nil {
		return err
	}
	if err := json.NewEncoder(conn).Encode(protocol.PodGreeting{Env: os.Environ(), Secrets: secretMounts(string(mounts))}); err != nil {
		return err
	}
	file, err := conn.File()
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Dup3(int(file.Fd()), 0, 0), unix.Dup3(int(file.Fd()), 1, 0)); err != nil {
		return err
	}
	return syscall.Exec(protocol.GuestPath, append([]string{protocol.GuestPath}, args...), nil)
}

func secretMounts(table string) []string {
	found := []string{}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.Contains(fields[1], "/run/secrets/") {
			found = append(found, fields[1])
		}
	}
	return found
}

// keepDoor lasts as long as the relay.
func keepDoor(layout protocol.PodLayout) error {
	if err := mergeEtc("/etc", protocol.PodEtcFolder, layout); err != nil {
		return err
	}
	ending, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	waiting, cancel := context.WithTimeout(ending, patience)
	defer cancel()
	conn, err := acceptOne(waiting, doorSocket)
	if err != nil {
		return errors.New("no client came")
	}
	context.AfterFunc(ending, func() { conn.Close() })
	_, _ = io.Copy(io.Discard, conn)
	if ending.Err() != nil {
		// A deleted pod is gone with its last container, and the client has yet to read why.
		time.Sleep(3 * time.Second)
	}
	return nil
}

// mergeEtc writes in place, since the sandbox has mounted these files already.
func mergeEtc(image, ours string, layout protocol.PodLayout) error {
	merged := map[string]string{}
	for _, name := range layout.Yielding {
		if own, _ := os.ReadFile(filepath.Join(image, name)); len(own) > 0 {
			merged[name] = string(own)
		}
	}
	for _, name := range layout.Extended {
		own, _ := os.ReadFile(filepath.Join(image, name))
		merged[name] = layout.Etc[name]
		account, _, _ := strings.Cut(merged[name], ":")
		for line := range strings.Lines(string(own)) {
			if !strings.HasPrefix(line, account+":") {
				merged[name] += line
			}
		}
	}
	for name, text := range merged {
		if err := os.WriteFile(filepath.Join(ours, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// relay joins its input and output to the sandbox, until either ends or the client has sent nothing for that long.
func relay(silence string) error {
	limit, err := time.ParseDuration(silence)
	if err != nil {
		return err
	}
	door, err := dial(doorSocket)
	if err != nil {
		return err
	}
	sandbox, err := dial(streamSocket)
	if err != nil {
		return err
	}
	ended := make(chan error, 4)
	silent := time.AfterFunc(limit, func() { ended <- errors.New("the client was silent for " + silence) })
	carry := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		ended <- nil
	}
	go carry(io.Discard, door)
	go carry(os.Stdout, sandbox)
	go carry(sandbox, heeded{os.Stdin, func() { silent.Reset(limit) }})
	return <-ended
}

type heeded struct {
	from  io.Reader
	heard func()
}

func (h heeded) Read(buffer []byte) (int, error) {
	defer h.heard()
	return h.from.Read(buffer)
}

// dial waits for a container that has started and does not listen yet.
func dial(name string) (net.Conn, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("unix", name); err == nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}
