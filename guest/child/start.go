// Package child starts, waits for and describes the processes in the sandbox.
package child

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"

	"bulkhead/guest/child/filter"
)

// Tracer follows processes with ptrace. The kernel ties a tracer to one thread, so Reap makes all of these calls.
type Tracer interface {
	// Adopt is given a new process that has been stopped, and must continue it.
	Adopt(pid int)
	// Changed is given every other stop, and every end.
	Changed(pid int, status syscall.WaitStatus)
}

type started struct {
	done      chan<- int
	unadopted bool
}

var (
	mu       sync.Mutex
	spawner  chan<- func()
	tracer   Tracer
	waiting  = map[int]*started{}
	newChild = make(chan struct{}, 1)
)

// Confine puts all that is started from now on under a filter, and returns that filter's listener, if it has one.
// A filter belongs to a thread and is inherited, so one thread that does nothing else starts every process.
func Confine(f filter.Filter, t Tracer) (listener int, err error) {
	mu.Lock()
	defer mu.Unlock()
	return confine(f, t)
}

func confine(f filter.Filter, t Tracer) (listener int, err error) {
	jobs := newThread()
	runOn(jobs, func() {
		if err = boundCommands(); err == nil {
			listener, err = f.Install()
		}
	})
	if err != nil {
		close(jobs)
		return 0, fmt.Errorf("the system call filter could not be installed: %w", err)
	}
	if spawner != nil {
		close(spawner)
	}
	spawner, tracer = jobs, t
	return listener, nil
}

func runOn(thread chan<- func(), job func()) {
	done := make(chan struct{})
	thread <- func() { job(); close(done) }
	<-done
}

// Start runs a program, and never without a filter. The channel gives its status as a shell would report it.
func Start(path string, argv []string, umask int, attr *syscall.ProcAttr) (pid int, status <-chan int, err error) {
	mu.Lock()
	defer mu.Unlock()
	if spawner == nil {
		if _, err := confine(filter.New(filter.Refuse, false), nil); err != nil {
			return 0, nil, err
		}
	}
	runOn(spawner, func() {
		// All threads share the mask, and the guest must be able to use what it makes meanwhile.
		defer syscall.Umask(syscall.Umask(umask & 0o077))
		// A process can be traced only once it has run a program, since until then it is as closed as the guest.
		if pid, err = syscall.ForkExec(path, argv, attr); err == nil && tracer != nil {
			_ = syscall.Kill(pid, syscall.SIGSTOP)
		}
	})
	if err != nil {
		return 0, nil, err
	}
	return pid, await(pid, tracer != nil), nil
}

// await is called with mu held, so before Reap can hear of the process.
func await(pid int, traced bool) <-chan int {
	done := make(chan int, 1)
	waiting[pid] = &started{done, traced}
	close(nextStart)
	nextStart = make(chan struct{})
	select {
	case newChild <- struct{}{}:
	default:
	}
	return done
}

// Reap collects every process that ends, as init must. Nothing else may wait for a child, so os/exec is out.
func Reap() {
	runtime.LockOSThread()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL|syscall.WUNTRACED, nil)
		if err == syscall.ECHILD {
			<-newChild
		} else if err == nil {
			changed(pid, status)
		}
	}
}

func changed(pid int, status syscall.WaitStatus) {
	mu.Lock()
	t, process := tracer, waiting[pid]
	if process != nil && !status.Stopped() {
		delete(waiting, pid)
		if status.Signaled() {
			process.done <- 128 + int(status.Signal())
		} else {
			process.done <- status.ExitStatus()
		}
	}
	mu.Unlock()
	switch {
	case t == nil:
	case process != nil && process.unadopted && status.Stopped():
		process.unadopted = false
		t.Adopt(pid)
	default:
		t.Changed(pid, status)
	}
}
