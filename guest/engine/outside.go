package engine

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"bulkhead/guest/network"
	"bulkhead/guest/sockets"
)

// Containers cannot reach the sandbox's loopback addresses, so for them names lead to a namespace that holds nothing
// but the guest's listeners. There, those take no port from `docker run -p`. The range is set aside for benchmarks.
var (
	outsideEnd = netip.MustParseAddr("198.18.0.1")
	sandboxEnd = netip.MustParseAddr("198.18.0.2")
	nameRange  = netip.MustParsePrefix("198.19.0.0/16")
)

const (
	outsideLink = "sandbox"
	sandboxLink = "gateway"
)

// namespace runs jobs on the one thread that is in it.
type namespace chan func()

func (n namespace) do(job func() error) error {
	done := make(chan error)
	n <- func() { done <- job() }
	return <-done
}

func (n namespace) serve() {
	runtime.LockOSThread()
	// /proc/net shows the first thread's namespace, so that thread stays where it is.
	if unix.Gettid() == os.Getpid() {
		defer runtime.UnlockOSThread()
		go n.serve()
		_ = n.do(func() error { return nil })
		return
	}
	for job := range n {
		job()
	}
}

func openOutside() error {
	outside := make(namespace)
	go outside.serve()
	var handle *os.File
	err := outside.do(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("make a network namespace", err)
		}
		handle, err = os.Open(fmt.Sprintf("/proc/self/task/%d/ns/net", unix.Gettid()))
		return err
	})
	if err != nil {
		return err
	}
	defer handle.Close()
	if err := connect(handle); err != nil {
		return err
	}
	var link netlink.Link
	var dns net.PacketConn
	err = outside.do(func() (err error) {
		if link, err = raise(outsideLink, outsideEnd, netip.MustParsePrefix("0.0.0.0/0"), sandboxEnd); err == nil {
			dns, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(outsideEnd, 53)))
		}
		return err
	})
	if err != nil {
		return err
	}
	network.ServeContainers(dns, nameRange, func(address netip.AddrPort) (listener net.Listener, err error) {
		err = outside.do(func() (err error) {
			if err = netlink.AddrAdd(link, &netlink.Addr{IPNet: subnet(address.Addr(), 32)}); err == nil || errors.Is(err, unix.EEXIST) {
				listener, err = sockets.Listen(address)
			}
			return err
		})
		return listener, err
	})
	return nil
}

func connect(outside *os.File) error {
	pair := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: sandboxLink}, PeerName: outsideLink}
	if err := netlink.LinkAdd(pair); err != nil {
		return fmt.Errorf("the kernel has no veth devices: %w", err)
	}
	peer, err := netlink.LinkByName(outsideLink)
	if err == nil {
		err = netlink.LinkSetNsFd(peer, int(outside.Fd()))
	}
	if err == nil {
		_, err = raise(sandboxLink, sandboxEnd, nameRange, outsideEnd)
	}
	return err
}

// raise gives one end of the pair its address, and its one route through the other end.
func raise(name string, own netip.Addr, routed netip.Prefix, other netip.Addr) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if err == nil {
		route := &netlink.Route{LinkIndex: link.Attrs().Index, Dst: subnet(routed.Addr(), routed.Bits()), Gw: other.AsSlice()}
		err = errors.Join(netlink.AddrAdd(link, &netlink.Addr{IPNet: subnet(own, 30)}), netlink.LinkSetUp(link), netlink.RouteAdd(route))
	}
	if err != nil {
		return nil, fmt.Errorf("set up the link %s: %w", name, err)
	}
	return link, nil
}

func subnet(address netip.Addr, bits int) *net.IPNet {
	return &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(bits, 32)}
}
