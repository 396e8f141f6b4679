package engine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

const cgroups = "/sys/fs/cgroup"

// becomeDaemon starts in a mount namespace of its own, with the listening socket as descriptor 3.
func becomeDaemon([]string) error {
	program, err := exec.LookPath("dockerd")
	if err != nil {
		return errors.New("the image has no dockerd")
	}
	settings, err := readSettings()
	if err != nil {
		return err
	}
	// A cgroup namespace belongs to a thread.
	runtime.LockOSThread()
	unix.Umask(0o022)
	steps := []func() error{arrangeMounts, useOutsideResolver, delegateCgroups}
	if settings.InMemory {
		steps = append(steps, isolateStore)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	// No route leads out of the sandbox, so this only joins the containers to the guest's listeners.
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0); err != nil {
		return err
	}
	argv := []string{
		program, "--host=fd://", "--pidfile=/run/docker/pid", "--containerd=" + containerdSocket,
		"--iptables=false", "--ip6tables=false", "--ip-masq=false", "--ip-forward=false",
	}
	for _, mirror := range settings.Mirrors {
		argv = append(argv, "--registry-mirror="+mirror)
	}
	os.Setenv("PATH", standIns+":"+os.Getenv("PATH"))
	if err := startContainerd(); err != nil {
		return err
	}
	// As systemd hands a socket over.
	return syscall.Exec(program, argv, append(os.Environ(), "LISTEN_FDS=1", fmt.Sprint("LISTEN_PID=", os.Getpid())))
}

func arrangeMounts() error {
	return errors.Join(
		// Commands see none of the engine's mounts, and namespaces that are copied from this one follow it.
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""),
		unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""),
		// The system's files may outlast a sandbox, and what ran in it must not seem to run still.
		mount("tmpfs", "/run/docker", 0, "mode=700"),
		mount("tmpfs", "/run/containerd", 0, "mode=711"),
	)
}

// isolateStore keeps mounts of layers from spreading to other namespaces. gVisor takes one that has spread for busy, and
// BuildKit then deletes a step's files through it. The engine would share a private store, but leaves a slave as it is.
func isolateStore() error {
	return os.NewSyscallError("isolate the store", unix.Mount("", protocol.EngineStore, "", unix.MS_SLAVE, ""))
}

// useOutsideResolver is for the engine too: it would skip TLS for a registry whose name leads to a loopback address.
func useOutsideResolver() error {
	const file = folder + "/resolv.conf"
	if err := os.WriteFile(file, fmt.Appendln(nil, "nameserver", outsideEnd), 0o644); err != nil {
		return err
	}
	return os.NewSyscallError("mount resolv.conf", unix.Mount(file, "/etc/resolv.conf", "", unix.MS_BIND, ""))
}

// delegateCgroups roots the engine's tree below the sandbox's own group, so that containers share its limits.
func delegateCgroups() error {
	if mounted, _ := os.ReadDir(cgroups); len(mounted) > 0 {
		return nil
	}
	if err := mount("cgroup2", cgroups, 0, ""); err != nil {
		return err
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	_, path, _ := strings.Cut(strings.TrimSpace(string(own)), "0::")
	// An earlier engine has moved the guest down already.
	sandbox := strings.TrimSuffix(cgroups+path, "/commands")
	if err := delegate(sandbox, "commands"); err != nil {
		return err
	}
	// A group that an earlier engine has divided takes no process.
	tree := fmt.Sprint(sandbox, "/engine-", os.Getpid())
	return errors.Join(
		os.Mkdir(tree, 0o755),
		os.WriteFile(tree+"/cgroup.procs", []byte("0"), 0),
		os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWCGROUP)),
		delegate(tree, "daemon"),
		unix.Unmount(cgroups, 0),
		mount("cgroup2", cgroups, 0, ""),
	)
}

// delegate moves a group's processes to a leaf, since only an empty group can pass its controllers on.
func delegate(group, leaf string) (err error) {
	if err := os.MkdirAll(group+"/"+leaf, 0o755); err != nil {
		return err
	}
	controllers, _ := os.ReadFile(group + "/cgroup.controllers")
	wanted := strings.Join(append([]string{""}, strings.Fields(string(controllers))...), " +")
	// Commands may be starting processes meanwhile.
	for range 20 {
		pids, _ := os.ReadFile(group + "/cgroup.procs")
		for pid := range bytes.FieldsSeq(pids) {
			_ = os.WriteFile(group+"/"+leaf+"/cgroup.procs", pid, 0)
		}
		if err = os.WriteFile(group+"/cgroup.subtree_control", []byte(wanted), 0); !errors.Is(err, unix.EBUSY) {
			break
		}
	}
	return err
}
