package child

import (
	"errors"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

// Capabilities is a set, with one bit for each.
type Capabilities uint64

const (
	// Admin is what a command has as root.
	Admin Capabilities = 1<<protocol.AdminCapabilityChown | 1<<protocol.AdminCapabilityDacOverride |
		1<<protocol.AdminCapabilityFowner | 1<<protocol.AdminCapabilityFsetid | 1<<protocol.AdminCapabilityKill |
		1<<protocol.AdminCapabilitySetgid | 1<<protocol.AdminCapabilitySetuid
	// Keeper is what the guest has where commands may become root. Linux keeps a process with less from debugging it.
	Keeper = Admin | 1<<protocol.KeeperCapabilitySetpcap | 1<<protocol.KeeperCapabilitySysPtrace |
		1<<protocol.KeeperCapabilityLease
)

// forCommands is the most that a command can have. It is guarded by mu.
var forCommands Capabilities

// AllowRoot is called before the first process starts.
func AllowRoot() {
	mu.Lock()
	defer mu.Unlock()
	forCommands = Admin
}

// Held gives the calling thread's permitted capabilities.
func Held() Capabilities {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return Capabilities(sets[1].Permitted)<<32 | Capabilities(sets[0].Permitted)
}

// Bound limits what the programs that this thread starts can have, even as root.
func Bound(kept Capabilities) error {
	for capability := range uintptr(64) {
		if kept&(1<<capability) != 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err == unix.EINVAL {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func boundCommands() error {
	if Held() == 0 {
		return nil
	}
	return Bound(forCommands)
}

// unconfined is a thread with no filter. It lasts, since a child's parent-death signal comes when its thread ends.
var unconfined chan<- func()

// StartUnconfined runs a program as root, with all of the guest's capabilities and no filter. The host gives the guest
// enough of them only where the kernel is the sandbox's own.
func StartUnconfined(path string, argv []string, attr *syscall.ProcAttr) (pid int, status <-chan int, err error) {
	if Held()&(1<<unix.CAP_SYS_ADMIN) == 0 {
		return 0, nil, errors.New("this sandbox was not started with the rights of an engine")
	}
	asRoot, sys := *attr, syscall.SysProcAttr{}
	if attr.Sys != nil {
		sys = *attr.Sys
	}
	sys.Credential, asRoot.Sys = &syscall.Credential{}, &sys
	mu.Lock()
	defer mu.Unlock()
	if unconfined == nil {
		unconfined = newThread()
	}
	runOn(unconfined, func() { pid, err = syscall.ForkExec(path, argv, &asRoot) })
	if err != nil {
		return 0, nil, err
	}
	return pid, await(pid, false), nil
}

// newThread gives a thread that runs nothing but these jobs, and ends with them.
func newThread() chan<- func() {
	jobs := make(chan func())
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
}
