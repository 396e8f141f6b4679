package world

import (
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

const countEvery = 250 * time.Millisecond

// processLimit counts threads too, as the kernel does. The sandbox's bound is Commands plus Guest.
type processLimit struct {
	protocol.ProcessLimit
	server *wire.Server
	full   atomic.Bool
}

var activeLimit atomic.Pointer[processLimit]

func applyProcessLimit(server *wire.Server, wanted protocol.ProcessLimit) error {
	l := &processLimit{ProcessLimit: wanted, server: server}
	reserveThreads(l.Guest)
	if l.Enforce {
		bound := uint64(l.Commands + l.Guest)
		if err := unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: bound, Max: bound}); err != nil {
			return err
		}
	}
	activeLimit.Store(l)
	go child.Poll(countEvery, CheckProcessLimit)
	return nil
}

// reserveThreads takes the guest's share now: Go ends a program that is refused a thread, and it keeps idle ones.
func reserveThreads(count int) {
	release := make(chan struct{})
	defer close(release)
	for range count {
		if stat, _ := child.ReadStat(os.Getpid()); stat.Threads >= count {
			return
		}
		locked := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			close(locked)
			<-release
		}()
		<-locked
	}
}

// CheckProcessLimit tells the host when the sandbox has filled up. The kernel refuses a fork silently.
func CheckProcessLimit() {
	l := activeLimit.Load()
	if l == nil {
		return
	}
	tasks := 0
	for _, pid := range child.Pids() {
		stat, _ := child.ReadStat(pid)
		tasks += stat.Threads
	}
	// The process that was refused may have ended already, and the guest may run a thread or two over its share.
	full := tasks >= l.Commands-min(3, l.Commands/4)
	if wasFull := l.full.Swap(full); full && !wasFull {
		wire.Emit(l.server, protocol.CoreAtProcessLimit, struct{}{})
	}
}
