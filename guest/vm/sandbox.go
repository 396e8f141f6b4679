package vm

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
)

const (
	noSetuidOrDevices = unix.MS_NOSUID | unix.MS_NODEV
	// Where the lasting disk is, for as long as its folders are being mounted.
	disk = "/.bulkhead/disk"
)

type sandbox protocol.VMSandbox

// enterSandbox turns the working folder's `root` and `data` into the world that every tier gives, and becomes the
// guest there. It runs as root, in new namespaces.
func enterSandbox(encoded string) error {
	var s sandbox
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	// Capabilities belong to a thread, so the one that drops them must be the one that calls exec.
	runtime.LockOSThread()
	unix.Umask(0o022)
	return steps(
		mounting("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""),
		s.layerSystem,
		s.reclaimFolders,
		enterRoot,
		mounting("proc", "/proc", "proc", noSetuidOrDevices|unix.MS_NOEXEC, ""),
		mounting("sysfs", "/sys", "sysfs", noSetuidOrDevices|unix.MS_RDONLY, ""),
		makeDevices,
		mounting("tmpfs", "/tmp", "tmpfs", noSetuidOrDevices, "mode=1777"),
		mounting("tmpfs", "/var/tmp", "tmpfs", noSetuidOrDevices, "mode=1777"),
		mounting("tmpfs", protocol.RunFolder, "tmpfs", noSetuidOrDevices, "mode=755"),
		func() error { return os.Chown(protocol.RunFolder, s.UID, s.GID) },
		s.mountLasting,
		s.writeFiles,
		func() error { return unix.Sethostname([]byte(s.Hostname)) },
		raiseLoopback,
		s.protectSystem,
		s.becomeGuest,
	)
}

// enterRoot comes first, so that the image's links resolve inside it. An initramfs cannot be pivoted away from.
func enterRoot() error {
	return steps(
		mounting("data", "root"+disk, "", unix.MS_BIND, ""),
		func() error { return os.Chdir("root") },
		mounting(".", "/", "", unix.MS_MOVE, ""),
		func() error { return unix.Chroot(".") },
		func() error { return os.Chdir("/") },
	)
}

func makeDevices() error {
	if err := mounting("tmpfs", "/dev", "tmpfs", unix.MS_NOSUID, "mode=755")(); err != nil {
		return err
	}
	defer unix.Umask(unix.Umask(0))
	for name, number := range map[string][2]uint32{
		"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0},
	} {
		if err := unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(unix.Mkdev(number[0], number[1]))); err != nil {
			return os.NewSyscallError("make /dev/"+name, err)
		}
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2", "ptmx": "pts/ptmx",
	} {
		if err := os.Symlink(target, "/dev/"+name); err != nil {
			return err
		}
	}
	return steps(
		mounting("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620"),
		mounting("tmpfs", "/dev/shm", "tmpfs", noSetuidOrDevices, "mode=1777"),
		mounting("", "/dev", "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID, ""),
	)
}

func (s sandbox) mountLasting() error {
	for _, folder := range s.Lasting {
		source := filepath.Join(disk, folder.Name)
		err := steps(
			func() error { return s.makeOwnFolder(source) },
			func() error { return s.makeOwnFolder(folder.Path) },
			mounting(source, folder.Path, "", unix.MS_BIND, ""),
		)
		if err != nil {
			return err
		}
	}
	if err := unix.Unmount(disk, unix.MNT_DETACH); err != nil {
		return err
	}
	return os.Remove(disk)
}

// makeOwnFolder gives the user each folder that it makes: those between the home and the project must be writable.
func (s sandbox) makeOwnFolder(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	return steps(
		func() error { return s.makeOwnFolder(filepath.Dir(path)) },
		// An earlier sandbox may have left a file or a dead link in its home, in the way of a mount point.
		func() error { return os.RemoveAll(path) },
		func() error { return os.Mkdir(path, 0o755) },
		func() error { return os.Chown(path, s.UID, s.GID) },
	)
}

func (s sandbox) writeFiles() error {
	for path, lines := range s.Prepend {
		own, _ := os.ReadFile(path)
		// A system that was kept has them already.
		if !strings.Contains("\n"+string(own), "\n"+lines) {
			s.Replace[path] = lines + string(own)
		}
	}
	for path, text := range s.Replace {
		err := steps(
			func() error { return os.MkdirAll(filepath.Dir(path), 0o755) },
			// It may be a link, as resolv.conf often is.
			func() error { return os.RemoveAll(path) },
			func() error { return os.WriteFile(path, []byte(text), 0o644) },
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, _ := unix.NewIfreq("lo")
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request); err != nil {
		return os.NewSyscallError("bring up loopback", err)
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
}

func (s sandbox) becomeGuest() error {
	// The kernel gives init 4,096 descriptors. Where it refuses more, the sandbox works with those.
	_ = syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 524288, Max: 524288})
	argv, narrow := []string{protocol.GuestPath, protocol.SubcommandServe}, s.dropRights
	if s.System != "" {
		argv = []string{protocol.GuestPath, protocol.SubcommandServeAs, strconv.Itoa(s.UID), strconv.Itoa(s.GID)}
		narrow = s.boundRights
	}
	return steps(
		narrow,
		func() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) },
		func() error { return syscall.Exec(protocol.GuestPath, argv, nil) },
	)
}

func (s sandbox) boundRights() error {
	if s.AllRights {
		return nil
	}
	return os.NewSyscallError("drop a capability", child.Bound(child.Keeper))
}

func (s sandbox) dropRights() error {
	return steps(
		// With an empty bounding set, even uid 0 gains nothing from exec.
		func() error { return os.NewSyscallError("drop a capability", child.Bound(0)) },
		func() error { return syscall.Setgroups(nil) },
		func() error { return syscall.Setgid(s.GID) },
		func() error { return syscall.Setuid(s.UID) },
		func() error {
			return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0])
		},
	)
}
