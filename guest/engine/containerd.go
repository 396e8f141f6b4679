package engine

// The engine would start containerd itself, but gives up after 15 seconds, which a busy microVM can need. It uses one
// that already listens on the usual socket.

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"bulkhead/guest/protocol"
)

const (
	containerdSocket = "/run/containerd/containerd.sock"
	containerdConfig = "/run/containerd/config.toml"
)

// As the engine would set it up.
const containerdSettings = `version = 2
root = "` + protocol.EngineStore + `/containerd/daemon"
disabled_plugins = ["io.containerd.grpc.v1.cri"]
`

// startContainerd is called on the thread that becomes the engine, and what it starts ends with that.
func startContainerd() error {
	if _, err := exec.LookPath("containerd"); err != nil {
		return errors.New("the image has no containerd")
	}
	if err := os.WriteFile(containerdConfig, []byte(containerdSettings), 0o644); err != nil {
		return err
	}
	keeper := dependent(role("containerd")...)
	if err := keeper.Start(); err != nil {
		return err
	}
	for !containerdListens() {
		if ended, _ := syscall.Wait4(keeper.Process.Pid, nil, syscall.WNOHANG, nil); ended > 0 {
			return errors.New("containerd did not start")
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

// keepContainerd starts it again when it dies, as the engine would.
func keepContainerd([]string) error {
	runtime.LockOSThread()
	// The engine's socket.
	handedOver().Close()
	for {
		// One that was killed leaves its socket, and one that could not start has made none.
		if err := dependent("containerd", "--config", containerdConfig).Run(); err != nil && !containerdListens() {
			return fmt.Errorf("containerd ended: %w", err)
		}
		time.Sleep(time.Second)
	}
}

func containerdListens() bool {
	_, err := os.Stat(containerdSocket)
	return err == nil
}

func dependent(argv ...string) *exec.Cmd {
	process := exec.Command(argv[0], argv[1:]...)
	process.Stdout, process.Stderr = os.Stdout, os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return process
}
