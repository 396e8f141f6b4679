package command

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/world"
)

// The statuses that shells give, and Bulkhead's own.
const (
	statusNotRun        = 125
	statusNotExecutable = 126
	statusNotFound      = 127
)

// A caller may give a whole script where a program's name belongs.
const maxShownName = 200

type programError struct {
	name  string
	cause syscall.Errno
	// The file is there, so what is missing is the program of its #! line, or its loader.
	exists bool
}

func (e programError) Error() string {
	name := e.name
	if len(name) > maxShownName {
		name = name[:maxShownName] + "…"
	}
	switch {
	case e.cause != syscall.ENOENT:
		return name + ": " + e.cause.Error()
	case e.exists:
		return name + ": its interpreter is not in the sandbox"
	default:
		return name + ": not found in the sandbox"
	}
}

func failedToStart(err error) protocol.Exit {
	var program programError
	switch {
	case !errors.As(err, &program):
		return protocol.Exit{Status: statusNotRun, Failure: err.Error()}
	case program.cause == syscall.ENOENT:
		return protocol.Exit{Status: statusNotFound, Failure: err.Error()}
	default:
		return protocol.Exit{Status: statusNotExecutable, Failure: err.Error()}
	}
}

func (e *execution) start(request protocol.ExecRequest) (done <-chan int, err error) {
	if err := world.Put(request.Files); err != nil {
		return nil, err
	}
	if err := unix.Access(request.Cwd+"/.", unix.X_OK); err != nil {
		return nil, fmt.Errorf("the folder %s cannot be entered in the sandbox: %w", request.Cwd, err)
	}
	path, argv, err := choose(request)
	if err != nil {
		return nil, err
	}
	if request.Shell {
		if err := listenForMarks(); err != nil {
			return nil, err
		}
	} else if request.Terminal != nil {
		path, argv = protocol.GuestPath, led(path, argv)
	}
	if e.stdio, err = openStdio(request); err != nil {
		return nil, err
	}
	defer e.stdio.closeChildEnds()
	attr := &syscall.ProcAttr{
		Dir:   request.Cwd,
		Env:   append(withShell(request.Env), child.ExecVariable+"="+request.ID),
		Files: e.stdio.childFds(),
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: request.Terminal != nil},
	}
	err = startLikeAShell(request.Cwd, path, argv, func(path string, argv []string) (err error) {
		e.pid, done, err = child.Start(path, argv, request.Umask, attr)
		return err
	})
	if err != nil {
		e.stdio.closeOwnEnds()
	}
	return done, err
}

// led gives the guest's arguments for running a program below LeadSession.
func led(path string, argv []string) []string {
	return append([]string{protocol.GuestPath, protocol.SubcommandLead, path}, argv...)
}

// withShell adds SHELL, which editors, tmux and many scripts go by. Only the guest knows which shell the image has.
func withShell(env []string) []string {
	if slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "SHELL=") }) {
		return env
	}
	return append(env, "SHELL="+imageShell())
}

var imageShell = sync.OnceValue(func() string {
	if unix.Access("/bin/bash", unix.X_OK) == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
})

// startLikeAShell gives a script with no #! line to sh.
func startLikeAShell(cwd, path string, argv []string, start func(string, []string) error) error {
	err := start(path, argv)
	if errors.Is(err, syscall.ENOEXEC) {
		err = start("/bin/sh", append([]string{"sh", path}, argv[1:]...))
	}
	var cause syscall.Errno
	if !errors.As(err, &cause) || !slices.Contains(programFaults, cause) {
		return err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(cwd, path)
	}
	return programError{argv[0], cause, unix.Access(path, unix.F_OK) == nil}
}

// programFaults are the program's or its arguments' own. Any other error is the sandbox's.
var programFaults = []syscall.Errno{
	syscall.ENOENT, syscall.EACCES, syscall.ETXTBSY, syscall.ENOTDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.E2BIG,
}

func choose(request protocol.ExecRequest) (path string, argv []string, err error) {
	search := ""
	for _, entry := range request.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			search = value
		}
	}
	for _, argv = range request.Choices {
		if strings.Contains(argv[0], "/") {
			return argv[0], argv, nil
		}
		for _, folder := range filepath.SplitList(search) {
			if !filepath.IsAbs(folder) {
				folder = filepath.Join(request.Cwd, folder)
			}
			path = filepath.Join(folder, argv[0])
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				return path, argv, nil
			}
		}
	}
	return "", nil, programError{name: argv[0], cause: syscall.ENOENT}
}

// LeadSession stands where the user's shell would. When a session's leader ends, the kernel hangs up on the job in
// the foreground, so a command that led its own session would take `server &` down with it.
func LeadSession(args []string) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Foreground: true}}
	var pid int
	if err := startLikeAShell(".", args[0], args[1:], func(path string, argv []string) (err error) {
		pid, err = syscall.ForkExec(path, argv, attr)
		return err
	}); err != nil {
		log.Print(err)
		os.Exit(failedToStart(err).Status)
	}
	signal.Ignore(syscall.SIGTTOU)
	var status syscall.WaitStatus
	for {
		_, err := syscall.Wait4(pid, &status, syscall.WUNTRACED, nil)
		if err == nil && status.Stopped() {
			// There is no prompt to return to after Ctrl-Z.
			_ = syscall.Kill(-pid, syscall.SIGCONT)
		} else if err != syscall.EINTR {
			break
		}
	}
	_ = unix.IoctlSetPointerInt(0, unix.TIOCSPGRP, os.Getpid())
	if status.Signaled() {
		os.Exit(128 + int(status.Signal()))
	}
	os.Exit(status.ExitStatus())
}
