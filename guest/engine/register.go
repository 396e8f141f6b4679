// Package engine runs the image's own Docker engine, and leads its containers to the gateway.
//
// It needs no packet filter, which gVisor lacks. Ports are published by Docker's own proxy, names lead to listeners in
// a network namespace of the guest's (outside.go), and two programs that the engine calls are stood in for: runc
// (runtime.go, exec.go) and iptables (resolver.go).
package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

const (
	socketPath = "/var/run/docker.sock"
	folder     = protocol.RunFolder + "/engine"
	// First on the engine's PATH.
	standIns     = folder + "/bin"
	settingsFile = folder + "/settings.json"
	logFile      = folder + "/log"
	// Whoever writes to this socket says that a container has limits.
	limitsSocket = folder + "/limits.sock"
	// A client makes a few requests in a row, and each should hear why the engine is not there.
	refusalTime = 2 * time.Second
)

var roles = map[string]func(args []string) error{
	"daemon":     becomeDaemon,
	"containerd": keepContainerd,
	"runc":       standInForRunc,
	"iptables":   standInForIptables,
	"resolve":    relayQueries,
	"linger":     leaveAttendant,
	"attend":     attend,
	"enter":      enter,
	"await":      awaitExit,
}

// Main runs the `engine` subcommands, all of them as root and outside the commands' filter.
func Main(args []string) {
	if len(args) == 0 || roles[args[0]] == nil {
		log.Fatalf("unknown subcommand: engine %q", args)
	}
	if err := roles[args[0]](args[1:]); err != nil {
		log.Fatal(err)
	}
}

func role(name string, args ...string) []string {
	return append([]string{protocol.GuestPath, protocol.SubcommandEngine, name}, args...)
}

type engine struct {
	server   *wire.Server
	settings protocol.EngineSettings
	socket   *os.File
	prepare  func() error
}

// Register adds this package's routes.
func Register(server *wire.Server) {
	wire.Call(server, protocol.EngineOffer, func(_ context.Context, settings protocol.EngineSettings) (struct{}, error) {
		socket, err := openSocket()
		if err != nil {
			return struct{}{}, err
		}
		e := &engine{server: server, settings: settings, socket: socket}
		e.prepare = sync.OnceValue(func() error { return errors.Join(e.writeFolder(), e.makeStore(), openOutside()) })
		go e.serve()
		return struct{}{}, nil
	})
}

func openSocket() (*os.File, error) {
	if err := os.MkdirAll("/var/run", 0o755); err != nil {
		return nil, err
	}
	os.Remove(socketPath)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socketPath})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	// A container that is given the socket may run as any user.
	if err := os.Chmod(socketPath, 0o666); err != nil {
		return nil, err
	}
	return listener.File()
}

// serve hands the socket to a new engine whenever a client waits and none runs.
func (e *engine) serve() {
	for e.awaitClient() == nil {
		e.refuse(fmt.Sprintf("%s %v", e.settings.Failure, e.run()))
	}
}

func (e *engine) awaitClient() error {
	raw, err := e.socket.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		waiting, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return waiting > 0
	})
}

// run says why the engine ended.
func (e *engine) run() error {
	if err := e.prepare(); err != nil {
		return err
	}
	output, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer output.Close()
	raw, err := e.socket.SyscallConn()
	if err != nil {
		return err
	}
	var status <-chan int
	// File.Fd would make the socket blocking.
	_ = raw.Control(func(socket uintptr) {
		_, status, err = child.StartUnconfined(protocol.GuestPath, role("daemon"), &syscall.ProcAttr{
			Dir:   "/",
			Env:   e.settings.EngineEnv,
			Files: []uintptr{output.Fd(), output.Fd(), output.Fd(), socket},
			Sys:   &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWNS},
		})
	})
	if err != nil {
		return err
	}
	<-status
	clearLeftovers()
	text, _ := os.ReadFile(logFile)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return fmt.Errorf("%s (see %s)", strings.TrimPrefix(lines[len(lines)-1], log.Prefix()), logFile)
}

// refuse answers as the engine would, so that every client shows the reason.
func (e *engine) refuse(reason string) {
	listener, err := net.FileListener(e.socket)
	if err != nil {
		time.Sleep(refusalTime)
		return
	}
	server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusInternalServerError)
		_ = json.NewEncoder(w).Encode(map[string]string{"message": reason})
	})}
	server.SetKeepAlivesEnabled(false)
	time.AfterFunc(refusalTime, func() { listener.Close() })
	_ = server.Serve(listener)
}

func (e *engine) writeFolder() error {
	settings, _ := json.Marshal(e.settings)
	err := errors.Join(
		os.MkdirAll(standIns, 0o755),
		os.WriteFile(settingsFile, settings, 0o644),
		os.Chmod(protocol.EngineTrustFolder, 0o755),
	)
	for _, name := range []string{"runc", "iptables"} {
		script := fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", strings.Join(role(name), " "))
		err = errors.Join(err, os.WriteFile(standIns+"/"+name, []byte(script), 0o755))
	}
	if err != nil {
		return err
	}
	notices, err := net.ListenPacket("unixgram", limitsSocket)
	if err != nil {
		return err
	}
	go func() {
		for {
			if _, _, err := notices.ReadFrom(make([]byte, 1)); err != nil {
				return
			}
			wire.Emit(e.server, protocol.EngineLimited, struct{}{})
		}
	}()
	return nil
}

func (e *engine) makeStore() error {
	if !e.settings.InMemory {
		return nil
	}
	if err := mount("tmpfs", protocol.EngineStore, 0, "mode=710"); err != nil {
		return err
	}
	// Only a shared mount can have a slave. See isolateStore.
	return os.NewSyscallError("share the store", unix.Mount("", protocol.EngineStore, "", unix.MS_SHARED, ""))
}

func mount(kind, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return os.NewSyscallError("mount "+target, unix.Mount(kind, target, kind, flags, options))
}

func readSettings() (settings protocol.EngineSettings, err error) {
	text, err := os.ReadFile(settingsFile)
	if err != nil {
		return settings, err
	}
	return settings, json.Unmarshal(text, &settings)
}
