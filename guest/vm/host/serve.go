// Package host is the helper on the machine that runs Firecracker. It lives as long as one client's link, carries out
// that client's plans, and leaves nothing running when the link is gone. It decides nothing else.
package host

import (
	"context"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

type helper struct {
	// This link's own folder, which goes with it.
	scratch string
	// How long the client may be silent.
	patience atomic.Int64
	// Requests that have a process running, which must end before the scratch folder goes.
	busy    sync.RWMutex
	machine atomic.Pointer[machine]
}

// Serve answers on standard input and output. Paths in requests are relative to home.
func Serve(home string) error {
	unix.Umask(0o022)
	os.Setenv("PATH", os.Getenv("PATH")+":/usr/local/sbin:/usr/sbin:/sbin")
	if err := os.Chdir(home); err != nil {
		return err
	}
	scratch, lock, err := claimScratch()
	if err != nil {
		return err
	}
	defer lock.Close()
	defer removeTree(scratch)
	h := &helper{scratch: scratch}
	h.patience.Store(int64(time.Minute))

	server := wire.NewServer()
	wire.Call(server, protocol.HelperBeat, h.beat)
	wire.Call(server, protocol.HelperInspect, inspect)
	wire.Stream(server, protocol.HelperScript, h.runScript)
	wire.Call(server, protocol.HelperSnapshot, h.snapshot)
	wire.Call(server, protocol.HelperStart, h.start)
	wire.Stream(server, protocol.HelperVsock, h.relay)
	wire.Call(server, protocol.HelperStop, h.stop)

	signals := make(chan os.Signal, 1)
	// Unless SIGPIPE is caught, a write to a dropped link ends the helper before it has cleaned up.
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE)
	link := &watchedLink{Conn: wire.FileConn(os.Stdin, os.Stdout), helper: h, silence: time.NewTimer(time.Minute)}
	served := make(chan struct{})
	go func() {
		server.Serve(link)
		close(served)
	}()
	select {
	case <-served:
	case <-signals:
	case <-link.silence.C:
	}
	abandon()
	h.busy.Lock()
	if m := h.machine.Load(); m != nil {
		m.stop(protocol.EndedByAbandoned)
	}
	return nil
}

// linked is done once the client is gone.
var linked, abandon = context.WithCancel(context.Background())

// working marks a request as busy, and gives a context that ends with the request or with the link.
func (h *helper) working(request context.Context) (ctx context.Context, done func()) {
	h.busy.RLock()
	ctx, cancel := context.WithCancel(linked)
	forget := context.AfterFunc(request, cancel)
	return ctx, func() {
		forget()
		cancel()
		h.busy.RUnlock()
	}
}

func (h *helper) beat(_ context.Context, request protocol.Beat) (struct{}, error) {
	h.patience.Store(request.PatienceMs * int64(time.Millisecond))
	return struct{}{}, nil
}

type watchedLink struct {
	net.Conn
	helper  *helper
	silence *time.Timer
}

func (l *watchedLink) Read(p []byte) (int, error) {
	l.silence.Reset(time.Duration(l.helper.patience.Load()))
	return l.Conn.Read(p)
}

// claimScratch also clears the folders of helpers that were killed: the kernel has dropped their locks.
func claimScratch() (string, *os.File, error) {
	if err := os.MkdirAll("run", 0o700); err != nil {
		return "", nil, err
	}
	all, err := lockPath("run", 0)
	if err != nil {
		return "", nil, err
	}
	defer all.Close()
	others, _ := filepath.Glob("run/*")
	for _, other := range others {
		if lock, err := lockPath(other, unix.LOCK_NB); err == nil {
			removeTree(other)
			lock.Close()
		}
	}
	scratch, err := os.MkdirTemp("run", "")
	if err != nil {
		return "", nil, err
	}
	lock, err := lockPath(scratch, 0)
	if err != nil {
		return "", nil, err
	}
	scratch, err = filepath.Abs(scratch)
	return scratch, lock, err
}

func lockPath(path string, flags int) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|flags); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// removeTree copes with the read-only folders of a half-unpacked image.
func removeTree(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(root)
}
