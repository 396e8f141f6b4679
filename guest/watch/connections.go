package watch

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/child/filter"
	"bulkhead/guest/protocol"
	"bulkhead/guest/sockets"
)

// inspectConnection only reports. The sandbox has no route and no such socket, whatever the caller does meanwhile.
func (w *watcher) inspectConnection(thread int, call filter.Call) {
	address := make([]byte, unix.SizeofSockaddrAny)
	if !readMemory(thread, uintptr(call.Args[1]), address[:min(uint32(call.Args[2]), unix.SizeofSockaddrAny)]) {
		return
	}
	var ip netip.Addr
	switch binary.NativeEndian.Uint16(address) {
	case unix.AF_UNIX:
		w.inspectSocket(thread, address[2:])
		return
	case unix.AF_INET:
		ip = netip.AddrFrom4([4]byte(address[4:8]))
	case unix.AF_INET6:
		ip = netip.AddrFrom16([16]byte(address[8:24])).Unmap()
	default:
		return
	}
	// Connecting a UDP socket sends nothing, and is how programs ask for their own address.
	overTCP := func() bool { return isTCP(thread, int32(call.Args[0])) }
	port := binary.BigEndian.Uint16(address[2:])
	if slices.Contains(sockets.Loopbacks, ip) {
		sockets.LocalCalls.Note(port, func() string {
			if !overTCP() {
				return ""
			}
			return child.ExecOf(thread)
		})
	} else if !ip.IsLoopback() && !ip.IsUnspecified() && overTCP() && !isInside(ip) {
		w.reports.add(thread, protocol.Finding{Kind: protocol.FindingKindAddress, Target: ip.String(), Port: port})
	}
}

// isInside says whether an address is on a network of the sandbox's own containers.
func isInside(ip netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(address net.Addr) bool {
		subnet, ok := address.(*net.IPNet)
		return ok && subnet.Contains(ip.AsSlice())
	})
}

// inspectBind notes who lets the kernel pick a port, as a test does for its own server.
func inspectBind(thread int, call filter.Call) {
	start := make([]byte, 4)
	if !readMemory(thread, uintptr(call.Args[1]), start) {
		return
	}
	family, port := binary.NativeEndian.Uint16(start), binary.BigEndian.Uint16(start[2:])
	if (family == unix.AF_INET || family == unix.AF_INET6) && port == 0 && isTCP(thread, int32(call.Args[0])) {
		sockets.LocalCalls.NotePick(child.ExecOf(thread))
	}
}

func (w *watcher) inspectSocket(thread int, name []byte) {
	if name[0] == 0 {
		name[0] = '@'
	}
	path := strings.ToValidUTF8(unix.ByteSliceToString(name), "?")
	if !slices.ContainsFunc(w.sockets, func(part string) bool { return strings.Contains(path, part) }) {
		return
	}
	// One that exists was made in here, as by a test of a Docker client.
	seen := path
	if path[0] != '/' {
		seen = fmt.Sprintf("/proc/%d/cwd/%s", thread, path)
	}
	if _, err := os.Stat(seen); err != nil {
		w.reports.add(thread, protocol.Finding{Kind: protocol.FindingKindSocket, Target: path})
	}
}

func readMemory(thread int, address uintptr, into []byte) bool {
	if len(into) == 0 {
		return false
	}
	local := []unix.Iovec{{Base: &into[0], Len: uint64(len(into))}}
	n, err := unix.ProcessVMReadv(thread, local, []unix.RemoteIovec{{Base: address, Len: len(into)}}, 0)
	if err == unix.ENOSYS {
		// Older gVisor. The thread is traced there.
		n, _ = unix.PtracePeekData(thread, address, into)
	}
	return n == len(into)
}

func isTCP(thread int, fd int32) bool {
	link := fmt.Sprintf("/proc/%d/fd/%d", thread, fd)
	protocol := make([]byte, 32)
	if n, err := unix.Getxattr(link, "system.sockprotoname", protocol); err == nil {
		return strings.Contains(string(protocol[:n]), "TCP")
	}
	// gVisor has no such attribute, but lists a TCP socket before it connects.
	target, _ := os.Readlink(link)
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		rows, _ := os.ReadFile(table)
		for row := range strings.Lines(string(rows)) {
			if fields := strings.Fields(row); len(fields) > 9 && target == "socket:["+fields[9]+"]" {
				return true
			}
		}
	}
	return false
}
