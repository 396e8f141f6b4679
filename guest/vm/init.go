package vm

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

func runInit() {
	if err := serveOneSandbox(); err != nil {
		log.Print(err)
	}
	// Even while something still has the disk, this empties its journal, which a reader of a setup's disk cannot replay.
	_ = unix.Mount("", "/data", "", unix.MS_REMOUNT|unix.MS_RDONLY, "")
	_ = unix.Unmount("/data", 0)
	unix.Sync()
	// A reboot ends Firecracker. Powering off would leave it running.
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

func serveOneSandbox() error {
	if err := steps(mountKernelFolders, loadModules, mountRoot, tuneKernel); err != nil {
		return err
	}
	canLimit := prepareLimits() == nil
	control, stream, err := awaitHost()
	if err != nil {
		return err
	}

	// The snapshot was taken in awaitHost. Nothing above knows a user or a project.
	reports := json.NewEncoder(control)
	if err := reports.Encode(protocol.InitReport{CanLimit: canLimit}); err != nil {
		return err
	}
	var given protocol.InitSettings
	orders := bufio.NewReader(control)
	if err := json.NewDecoder(orders).Decode(&given); err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	err = steps(
		func() error { return setClock(given.NowMs) },
		func() error { return reseed(given.Entropy) },
		// The disk is a sparse file, which filling in its inode tables would inflate.
		mounting("/dev/vdb", "/data", "ext4", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, "noinit_itable,errors=remount-ro"),
		mountSetup,
	)
	if err != nil {
		return err
	}

	plan, _ := json.Marshal(given.Sandbox)
	sandbox := exec.Command("/root"+protocol.GuestPath, protocol.SubcommandVM, "sandbox", string(plan))
	sandbox.Stdin, sandbox.Stdout, sandbox.Stderr = stream, stream, os.Stderr
	sandbox.SysProcAttr = &syscall.SysProcAttr{
		Setsid:     true,
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
	}
	if canLimit {
		if sandbox.SysProcAttr.CgroupFD, err = applyLimits(given); err != nil {
			return err
		}
		sandbox.SysProcAttr.UseCgroupFD = true
		go watchMemoryKills(func() { _ = reports.Encode(protocol.InitReport{Limit: protocol.InitLimitMemory}) })
	}
	if err := sandbox.Start(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, orders)
		_ = sandbox.Process.Kill()
	}()
	return sandbox.Wait()
}

func mountKernelFolders() error {
	return steps(
		mounting("devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, ""),
		mounting("proc", "/proc", "proc", 0, ""),
	)
}

// loadModules goes by name, which the host made the order of dependence.
func loadModules() error {
	paths, _ := filepath.Glob("/modules/*")
	for _, path := range paths {
		module, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		// Some are alternatives for other processors. A needed one shows itself by the step that then fails.
		if err := unix.InitModule(module, ""); err != nil && err != unix.ENODEV && err != unix.EEXIST {
			log.Printf("load %s: %v", path, err)
		}
	}
	return os.RemoveAll("/modules")
}

// mountRoot lays memory over the read-only image, so that mount points can be made in it.
func mountRoot() error {
	return steps(
		mounting("/dev/vda", "/image", "ext4", unix.MS_RDONLY, ""),
		mounting("tmpfs", "/layer", "tmpfs", 0, ""),
		func() error { return os.Mkdir("/layer/work", 0o755) },
		func() error { return os.MkdirAll(filepath.Dir("/layer/upper"+protocol.GuestPath), 0o755) },
		func() error {
			program, err := os.ReadFile("/init")
			if err != nil {
				return err
			}
			return os.WriteFile("/layer/upper"+protocol.GuestPath, program, 0o755)
		},
		mounting("overlay", "/root", "overlay", 0, "lowerdir=/image,upperdir=/layer/upper,workdir=/layer/work"),
	)
}

// mountSetup takes the disk that a setup ran on, if this machine has one.
func mountSetup() error {
	if _, err := os.Stat("/dev/vdc"); err != nil {
		return nil
	}
	return mounting("/dev/vdc", "/setup", "ext4", unix.MS_RDONLY|noSetuidOrDevices, "")()
}

func tuneKernel() error {
	for name, value := range map[string]string{
		// Bounds what is still to be written when the host's disk runs low, or the link drops.
		"vm/dirty_bytes":            "67108864",
		"vm/dirty_expire_centisecs": "500",
		// The defaults follow the memory's size, and are too low to watch a large project.
		"fs/inotify/max_user_watches":  "1048576",
		"fs/inotify/max_queued_events": "131072",
		"user/max_user_namespaces":     "0",
	} {
		if err := os.WriteFile("/proc/sys/"+name, []byte(value), 0); err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	return nil
}

// awaitHost hangs up on the ready port at once, since a connection left open across a snapshot never ends.
func awaitHost() (control, stream *os.File, err error) {
	listeners := map[uint32]int{}
	for _, port := range []uint32{protocol.VsockPortControl, protocol.VsockPortStream, protocol.VsockPortReady} {
		if listeners[port], err = listen(port); err != nil {
			return nil, nil, fmt.Errorf("listen on vsock: %w", err)
		}
	}
	ready, err := acceptOne(listeners[protocol.VsockPortReady])
	if err != nil {
		return nil, nil, err
	}
	ready.Close()
	if control, err = acceptOne(listeners[protocol.VsockPortControl]); err != nil {
		return nil, nil, err
	}
	stream, err = acceptOne(listeners[protocol.VsockPortStream])
	return control, stream, err
}

func listen(port uint32) (int, error) {
	fd, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.Bind(fd, &unix.SockaddrVM{CID: unix.VMADDR_CID_ANY, Port: port}); err != nil {
		return 0, err
	}
	return fd, unix.Listen(fd, 1)
}

// acceptOne waits for a connection that the helper confirms with a byte. Firecracker drops a request after two seconds,
// and a guest that was slower than that still accepts it.
func acceptOne(listener int) (*os.File, error) {
	defer unix.Close(listener)
	for {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if err == unix.EINTR {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("accept on vsock: %w", err)
		}
		conn := os.NewFile(uintptr(fd), "vsock")
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			return conn, nil
		}
		conn.Close()
	}
}

func setClock(nowMs int64) error {
	now := unix.NsecToTimespec(nowMs * 1e6)
	return os.NewSyscallError("set the clock", unix.ClockSettime(unix.CLOCK_REALTIME, &now))
}

// reseed keeps the clones of one snapshot from giving the same random bytes.
func reseed(entropy []byte) error {
	random, err := os.Open("/dev/urandom")
	if err != nil {
		return err
	}
	defer random.Close()
	// struct rand_pool_info: the bits to credit, the length, the bytes.
	pool := binary.NativeEndian.AppendUint32(nil, uint32(8*len(entropy)))
	pool = append(binary.NativeEndian.AppendUint32(pool, uint32(len(entropy))), entropy...)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, random.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&pool[0]))); errno != 0 {
		return os.NewSyscallError("add entropy", errno)
	}
	return os.NewSyscallError("reseed", unix.IoctlSetInt(int(random.Fd()), unix.RNDRESEEDCRNG, 0))
}

// mounting gives the step that makes a folder and mounts on it.
func mounting(source, target, kind string, flags uintptr, options string) func() error {
	return func() error {
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
		return os.NewSyscallError("mount "+target, unix.Mount(source, target, kind, flags, options))
	}
}
