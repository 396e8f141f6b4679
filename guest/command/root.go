package command

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/world"
)

// RootSocket is where `sudo` asks. It exists only in a sandbox whose commands may become root.
const RootSocket = protocol.RunFolder + "/sudo.sock"

// RootRequest follows one byte that carries the three standard descriptors. Signals' numbers follow it.
type RootRequest struct {
	protocol.ExecRequest
	As syscall.Credential
	// The first descriptor is a terminal that no session has.
	OwnTerminal bool
	Background  bool
}

type RootEnd struct {
	Status  int
	Failure string
}

// offerRoot links `sudo` to the guest, over an image's own too: no set-id program works here.
func offerRoot() error {
	for _, link := range []string{"/usr/local/bin/sudo", "/usr/bin/sudo"} {
		if target, _ := os.Readlink(link); target == protocol.GuestPath {
			continue
		}
		// An earlier sandbox may have left anything here, and that must not keep this one from starting.
		_ = os.MkdirAll(filepath.Dir(link), 0o755)
		_ = os.Remove(link)
		_ = os.Symlink(protocol.GuestPath, link)
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: RootSocket})
	if err != nil {
		return err
	}
	child.AllowRoot()
	go func() {
		for {
			if conn, err := listener.AcceptUnix(); err == nil {
				go serveRoot(conn)
			} else {
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	return os.Chmod(RootSocket, 0o600)
}

func serveRoot(conn *net.UnixConn) {
	defer conn.Close()
	fds := receiveFds(conn)
	orders := json.NewDecoder(conn)
	var request RootRequest
	var pid int
	var done <-chan int
	err := orders.Decode(&request)
	if err == nil {
		pid, done, err = startAsRoot(request, fds)
	}
	for _, fd := range fds {
		_ = syscall.Close(int(fd))
	}
	var end RootEnd
	if err != nil {
		end.Failure = err.Error()
	} else if !request.Background {
		end.Status = follow(pid, done, orders)
	}
	_ = json.NewEncoder(conn).Encode(end)
}

func receiveFds(conn *net.UnixConn) (fds []uintptr) {
	control := make([]byte, syscall.CmsgSpace(3*4))
	_, length, _, _, _ := conn.ReadMsgUnix(make([]byte, 1), control)
	messages, _ := syscall.ParseSocketControlMessage(control[:max(length, 0)])
	for _, message := range messages {
		received, _ := syscall.ParseUnixRights(&message)
		for _, fd := range received {
			fds = append(fds, uintptr(fd))
		}
	}
	return fds
}

// startAsRoot starts the program as any command is started, so under the same filter.
func startAsRoot(request RootRequest, fds []uintptr) (pid int, done <-chan int, err error) {
	if len(fds) != 3 || len(request.Choices) != 1 || len(request.Choices[0]) == 0 {
		return 0, nil, errors.New("not a request")
	}
	path, argv, err := choose(request.ExecRequest)
	if err != nil {
		return 0, nil, err
	}
	if request.OwnTerminal {
		path, argv, fds = protocol.GuestPath, led(path, argv), world.WithTerminalFd(fds)
	}
	sys := &syscall.SysProcAttr{Setsid: true, Setctty: request.OwnTerminal, Credential: &request.As}
	attr := &syscall.ProcAttr{Dir: request.Cwd, Env: request.Env, Files: fds, Sys: sys}
	err = startLikeAShell(request.Cwd, path, argv, func(path string, argv []string) (err error) {
		pid, done, err = child.Start(path, argv, request.Umask, attr)
		return err
	})
	return pid, done, err
}

// follow passes signals on until the program ends, and kills it if `sudo` is killed.
func follow(pid int, done <-chan int, orders *json.Decoder) int {
	signals, ended := make(chan syscall.Signal), make(chan struct{})
	defer close(ended)
	go func() {
		for signal := syscall.Signal(0); signal != syscall.SIGKILL; {
			if orders.Decode(&signal) != nil {
				signal = syscall.SIGKILL
			}
			select {
			case signals <- signal:
			case <-ended:
				return
			}
		}
	}()
	for {
		select {
		case status := <-done:
			return status
		case signal := <-signals:
			signalSession(pid, signal)
		}
	}
}

// signalSession reaches the job below a terminal's leader too, which is a process group of its own.
func signalSession(leader int, signal syscall.Signal) {
	for _, pid := range child.Pids() {
		if stat, _ := child.ReadStat(pid); stat.Session == leader {
			_ = syscall.Kill(pid, signal)
		}
	}
}
