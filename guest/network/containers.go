package network

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"bulkhead/guest/protocol"
)

var registered *network

// ServeContainers gives names a second set of addresses, which containers can reach. The host judges both alike.
func ServeContainers(dns net.PacketConn, addresses netip.Prefix, listen func(netip.AddrPort) (net.Listener, error)) {
	n := registered
	n.mu.Lock()
	defer n.mu.Unlock()
	sites := newNames(n.connections, addresses, listen)
	sites.setHints(n.hints)
	n.containers = sites
	go serveDNS(dns, func(name string) netip.Addr {
		// A name of one word is a service that is not up yet, and its client would keep a wrong address.
		if !strings.Contains(name, ".") && !sites.isNamed(name) {
			return netip.Addr{}
		}
		return sites.addressOf(name)
	})
}

func (n *names) isNamed(name string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.ContainsFunc(n.hints, func(hint protocol.RelayHint) bool { return hint.Host == name })
}
