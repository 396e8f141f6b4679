package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"bulkhead/guest/protocol"
)

const (
	apiSocket   = "api.sock"
	vsockSocket = "vsock.sock"
	// With the helper's process id added, an id that no account and no other microVM has.
	firstJailID = 1_900_000_000
	outputBytes = 4096
)

type vmm struct {
	folder string
	// Socket paths hold 107 bytes, so sockets are reached through the folder's descriptor.
	handle  *os.File
	jailID  int
	command *exec.Cmd
	exited  chan struct{}
	output  tail
}

// prepareVMM makes the folder, which the caller may add to before run.
func (h *helper) prepareVMM(p protocol.VMMPlan) (*vmm, error) {
	base, err := os.MkdirTemp(h.scratch, "")
	if err != nil {
		return nil, err
	}
	firecracker, _ := filepath.Abs(p.Firecracker)
	v := &vmm{folder: filepath.Join(base, filepath.Base(firecracker), "vm", "root"), exited: make(chan struct{})}
	if err := os.MkdirAll(v.folder, 0o700); err != nil {
		return nil, err
	}
	if v.handle, err = os.Open(v.folder); err != nil {
		return nil, err
	}
	for name, path := range p.Files {
		if err := os.Link(path, v.path(name)); err != nil {
			return nil, err
		}
		// Caches are cleared by the time of their last use.
		_ = os.Chtimes(filepath.Dir(path), time.Time{}, time.Now())
	}

	v.command = exec.Command(firecracker, "--api-sock", apiSocket)
	v.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if p.Jailer != "" {
		v.jailID = firstJailID + os.Getpid()
		id := strconv.Itoa(v.jailID)
		jailer, _ := filepath.Abs(p.Jailer)
		v.command.Path = "/proc/self/exe"
		v.command.Args = []string{"bulkhead-keep", "vm", "keep", jailer,
			"--id", "vm",
			"--exec-file", firecracker,
			"--uid", id,
			"--gid", id,
			"--chroot-base-dir", base,
			"--", "--api-sock", apiSocket,
		}
		v.command.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID | syscall.CLONE_NEWNET
	}
	v.command.Dir = v.folder
	v.command.Stdout, v.command.Stderr = &v.output, &v.output
	v.command.WaitDelay = time.Second
	return v, nil
}

// Keep is the first process of the jail's PID namespace. The kernel forgets a parent-death signal when the jailer
// changes its user, but ends a whole namespace with its first process.
func Keep(argv []string) error {
	jailer := exec.Command(argv[0], argv[1:]...)
	jailer.Stdout, jailer.Stderr = os.Stdout, os.Stderr
	return jailer.Run()
}

func (v *vmm) path(name string) string { return filepath.Join(v.folder, name) }

// grant lets the process write to a file in its folder.
func (v *vmm) grant(name string) error {
	if v.jailID == 0 {
		return nil
	}
	return os.Chown(v.path(name), v.jailID, v.jailID)
}

// run starts the process and makes the calls. The caller must kill it, whatever comes of that.
func (v *vmm) run(ctx context.Context, calls []protocol.APICall) error {
	started := make(chan error)
	go func() {
		defer close(v.exited)
		// The parent-death signal comes when the thread that forked ends.
		runtime.LockOSThread()
		started <- v.command.Start()
		_ = v.command.Wait()
	}()
	if err := <-started; err != nil {
		return err
	}
	return v.call(ctx, calls)
}

func (v *vmm) kill() {
	if v.command.Process != nil {
		_ = v.command.Process.Kill()
		<-v.exited
	}
}

func (v *vmm) call(ctx context.Context, calls []protocol.APICall) error {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return v.retry(ctx, func() (net.Conn, error) { return v.dial(apiSocket) })
	}}
	defer transport.CloseIdleConnections()
	for _, call := range calls {
		request, err := http.NewRequestWithContext(ctx, call.Method, "http://firecracker"+call.Path, bytes.NewReader(call.Body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := transport.RoundTrip(request)
		if err != nil {
			return fmt.Errorf("%s: %w", call.Path, err)
		}
		fault, _ := io.ReadAll(io.LimitReader(response.Body, outputBytes))
		response.Body.Close()
		if response.StatusCode != http.StatusNoContent {
			return fmt.Errorf("%s: %s", call.Path, fault)
		}
	}
	return nil
}

func (v *vmm) dial(name string) (net.Conn, error) {
	return net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d/%s", v.handle.Fd(), name))
}

// connect reaches a port in the guest. Firecracker hangs up without a word while nothing listens there.
func (v *vmm) connect(ctx context.Context, port int) (net.Conn, error) {
	return v.retry(ctx, func() (net.Conn, error) {
		conn, err := v.dial(vsockSocket)
		if err != nil {
			return nil, err
		}
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		fmt.Fprintf(conn, "CONNECT %d\n", port)
		// One byte at a time, since what follows the line is the guest's.
		var line []byte
		for next := []byte{0}; len(line) < 32; line = append(line, next[0]) {
			if _, err := conn.Read(next); err != nil {
				break
			}
			if next[0] == '\n' && bytes.HasPrefix(line, []byte("OK ")) {
				// Tells init that this attempt is the one that got through.
				if _, err := conn.Write([]byte{'\n'}); err != nil {
					break
				}
				return conn, nil
			}
		}
		conn.Close()
		return nil, errors.New("no listener")
	})
}

func (v *vmm) retry(ctx context.Context, attempt func() (net.Conn, error)) (net.Conn, error) {
	for begun := time.Now(); ; {
		if conn, err := attempt(); err == nil {
			return conn, nil
		}
		select {
		case <-ctx.Done():
			return nil, errors.New("the microVM did not answer in time")
		case <-v.exited:
			return nil, errors.New("the microVM ended")
		case <-time.After(time.Millisecond + time.Since(begun)/20):
		}
	}
}

// tail keeps the end of the console's output, of which a guest can write any amount.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-outputBytes):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.text))
}
