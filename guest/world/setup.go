// Package world takes the host's first settings, and reports what kind of sandbox the guest finds itself in.
package world

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

var errOtherBuild = errors.New("Bulkhead was updated since this workspace's supervisor started, so run the command again with the new version")

func Register(server *wire.Server) {
	wire.Call(server, protocol.CoreSetup, func(_ context.Context, request protocol.Setup) (protocol.GuestFacts, error) {
		if request.Version != protocol.Version {
			return protocol.GuestFacts{}, errOtherBuild
		}
		if err := server.TakeSetup(request); err != nil {
			return protocol.GuestFacts{}, err
		}
		if request.Processes != nil {
			if err := applyProcessLimit(server, *request.Processes); err != nil {
				return protocol.GuestFacts{}, err
			}
		}
		if request.ReportsMemory {
			watchMemory(server)
		}
		return gatherFacts()
	})
	wire.Call(server, protocol.CoreCountProcesses, func(context.Context, struct{}) (int, error) { return len(child.Pids()), nil })
	wire.Call(server, protocol.CorePut, func(_ context.Context, request protocol.FileList) (struct{}, error) {
		return struct{}{}, Put(request.Files)
	})
}

// Put replaces each file in one step, whatever a command has left at its path.
func Put(files []protocol.GuestFile) error {
	for _, file := range files {
		if err := put(file); err != nil {
			return err
		}
	}
	return nil
}

func put(file protocol.GuestFile) error {
	if _, err := os.Lstat(file.Path); err == nil && file.IfMissing {
		return nil
	}
	folder := filepath.Dir(file.Path)
	mode := os.FileMode(0o700)
	// Other accounts, such as the one that apt downloads with, need the gateway's authority too.
	if strings.HasPrefix(folder, protocol.RunFolder+"/") {
		mode = 0o755
	}
	if err := os.MkdirAll(folder, mode); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(folder, ".put-")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	defer temporary.Close()
	if _, err := temporary.Write(file.Content); err != nil {
		return err
	}
	if err := temporary.Chmod(os.FileMode(file.Mode)); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), file.Path)
}

func gatherFacts() (protocol.GuestFacts, error) {
	var name unix.Utsname
	var capabilities [2]unix.CapUserData
	var root unix.Statfs_t
	noNewPrivileges, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	interfaces, interfacesErr := net.Interfaces()
	for _, err := range []error{
		err, interfacesErr, unix.Uname(&name), unix.Statfs("/", &root),
		unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &capabilities[0]),
	} {
		if err != nil {
			return protocol.GuestFacts{}, err
		}
	}
	found := protocol.GuestFacts{
		Kernel:          unix.ByteSliceToString(name.Release[:]),
		KernelBanner:    firstLine("/proc/version"),
		BootID:          firstLine("/proc/sys/kernel/random/boot_id"),
		AppArmor:        appArmorProfile(),
		Namespaces:      map[string]string{},
		Interfaces:      []string{},
		UID:             os.Getuid(),
		Capabilities:    fmt.Sprintf("%08x%08x", capabilities[1].Permitted, capabilities[0].Permitted),
		NoNewPrivileges: noNewPrivileges == 1,
		RootWritable:    root.Flags&unix.ST_RDONLY == 0,
	}
	for _, kind := range []string{"mnt", "pid", "net", "user", "ipc", "uts"} {
		found.Namespaces[kind], _ = os.Readlink("/proc/self/ns/" + kind)
	}
	for _, device := range interfaces {
		// Some kernels put unconfigured tunnel devices in every namespace.
		if device.Flags&net.FlagUp != 0 {
			found.Interfaces = append(found.Interfaces, device.Name)
		}
	}
	return found, nil
}

// appArmorProfile leaves out a profile that only gives a name, as the one for bubblewrap on Ubuntu does.
func appArmorProfile() string {
	profile := firstLine("/proc/self/attr/apparmor/current")
	if profile == "unconfined" || strings.HasSuffix(profile, " (unconfined)") {
		return ""
	}
	return profile[:min(len(profile), 200)]
}

func firstLine(path string) string {
	content, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(content), "\n")
	return line
}

// OpenPortsThenExec lets any user of this new network namespace bind ports below 1024, then becomes another program.
func OpenPortsThenExec(argv []string) {
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0); err != nil {
		log.Fatal(err)
	}
	log.Fatal(syscall.Exec(argv[0], argv, os.Environ()))
}
