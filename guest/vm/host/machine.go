package host

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

const (
	// How long a guest has to write out its cache before it is killed.
	flushTimeout = 30 * time.Second
	startTimeout = 2 * time.Minute
	// No disk fills faster, so free space needs looking at only so often.
	bytesPerSecond = 2 << 30
)

// machine is a workspace's running microVM.
type machine struct {
	*vmm
	lock *os.File
	// Done when the guest is to shut down, which it does when its connections close.
	open   context.Context
	hangUp context.CancelFunc
	once   sync.Once
	end    protocol.Ending
}

func (h *helper) start(ctx context.Context, request protocol.StartRequest) (protocol.Outcome, error) {
	ctx, done := h.working(ctx)
	defer done()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	lock, err := takeDisk(ctx, request.DiskPath)
	if err != nil {
		return failure(nil, err), nil
	}
	v, err := h.prepareVMM(request.Plan)
	if err == nil {
		err = errors.Join(os.Link(request.DiskPath, v.path(request.Disk)), v.grant(request.Disk))
	}
	if err == nil {
		err = v.run(ctx, request.Plan.Calls)
	}
	if err != nil {
		defer lock.Close()
		return failure(v, err), nil
	}
	m := &machine{vmm: v, lock: lock}
	m.open, m.hangUp = context.WithCancel(context.Background())
	h.machine.Store(m)
	go m.watchDisk(request.ReserveBytes)
	return protocol.Outcome{}, nil
}

// takeDisk asks a helper that still has the disk to shut down: its client is the one that has just reconnected.
func takeDisk(ctx context.Context, path string) (*os.File, error) {
	for asked := false; ; asked = true {
		lock, err := lockPath(path, unix.LOCK_NB)
		if err == nil {
			return lock, os.WriteFile(path+".pid", strconv.AppendInt(nil, int64(os.Getpid()), 10), 0o600)
		}
		if err != unix.EWOULDBLOCK {
			return nil, err
		}
		if pid, _ := strconv.Atoi(readText(path + ".pid")); !asked && pid > 1 && holds(pid, path) {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
		select {
		case <-ctx.Done():
			return nil, errors.New("another microVM still has this workspace's disk")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// holds tells whether the process has the file open, since process ids are used again.
func holds(pid int, path string) bool {
	folder := "/proc/" + strconv.Itoa(pid) + "/fd/"
	wanted, _ := os.Stat(path)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if open, err := os.Stat(folder + entry.Name()); err == nil && os.SameFile(open, wanted) {
			return true
		}
	}
	return false
}

// watchDisk exists because the disk is sparse: once the host is full, the guest's writes would fail without a word.
func (m *machine) watchDisk(reserve int64) {
	for spare := freeBytes() - reserve; spare > 0; spare = freeBytes() - reserve {
		select {
		case <-m.open.Done():
			return
		case <-time.After(time.Duration(min(max(spare/(bytesPerSecond/1000), 50), 10_000)) * time.Millisecond):
		}
	}
	m.stop(protocol.EndedByDiskFull)
}

func (m *machine) stop(why string) protocol.Ending {
	m.once.Do(func() {
		m.hangUp()
		select {
		case <-m.exited:
		case <-time.After(flushTimeout):
		}
		m.kill()
		m.lock.Close()
		m.end = protocol.Ending{Why: why, Console: m.output.String()}
	})
	return m.end
}

func (h *helper) stop(context.Context, struct{}) (protocol.Ending, error) {
	if m := h.machine.Load(); m != nil {
		return m.stop(protocol.EndedByAsked), nil
	}
	return protocol.Ending{Why: protocol.EndedByAsked}, nil
}

// relay joins a stream to a port in the guest. The vsock has no half-close, so either end's close ends both.
func (h *helper) relay(request protocol.VsockTarget, stream *wire.Duplex) error {
	m := h.machine.Load()
	if m == nil {
		return net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(m.open, startTimeout)
	defer cancel()
	conn, err := m.connect(ctx, request.Port)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(m.open, func() { conn.Close() })()
	go func() {
		_, _ = io.Copy(conn, stream)
		conn.Close()
	}()
	_, _ = io.CopyBuffer(stream, struct{ io.Reader }{conn}, make([]byte, 256<<10))
	return nil
}
