package network

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"bulkhead/guest/protocol"
)

// Each name holds a few listeners. Past this many names, the one that was looked up longest ago gives way.
const maxNames = 512

var loopbackRange = netip.MustParsePrefix("127.64.0.0/10")

type listenFunc func(netip.AddrPort) (net.Listener, error)

func covers(h protocol.RelayHint, name string) bool {
	suffix, wild := strings.CutPrefix(h.Host, "*")
	return name == h.Host || wild && strings.HasSuffix(name, suffix)
}

type relay struct {
	name      string
	address   netip.Addr
	listeners map[uint16]net.Listener
}

// names gives each name an address of its own, so that a connection's address tells which name was meant.
type names struct {
	mu          sync.Mutex
	connections *connections
	hints       []protocol.RelayHint
	addresses   netip.Prefix
	listen      listenFunc
	next        netip.Addr
	// The latest look-up is last.
	relays []*relay
}

func newNames(connections *connections, addresses netip.Prefix, listen listenFunc) *names {
	return &names{connections: connections, addresses: addresses, listen: listen, next: addresses.Addr().Next()}
}

func (n *names) setHints(hints []protocol.RelayHint) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hints = hints
	// Clients keep addresses, and would not look a name up again to find a newly allowed port.
	for _, r := range n.relays {
		n.bind(r)
	}
}

func (n *names) addressOf(name string) netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	r := n.take(name)
	n.relays = append(n.relays, r)
	n.bind(r)
	return r.address
}

func (n *names) take(name string) *relay {
	if index := slices.IndexFunc(n.relays, func(r *relay) bool { return r.name == name }); index >= 0 {
		r := n.relays[index]
		n.relays = slices.Delete(n.relays, index, index+1)
		return r
	}
	if len(n.relays) == maxNames {
		for _, listener := range n.relays[0].listeners {
			listener.Close()
		}
		n.relays = slices.Delete(n.relays, 0, 1)
	}
	r := &relay{name, n.next, map[uint16]net.Listener{}}
	if n.next = n.next.Next(); !n.addresses.Contains(n.next) {
		n.next = n.addresses.Addr().Next()
	}
	return r
}

// bind happens at look-up, not at the start, because a relay's port is then closed to a server on 0.0.0.0.
func (n *names) bind(r *relay) {
	for _, hint := range n.hints {
		if r.listeners[hint.Port] != nil || !covers(hint, r.name) {
			continue
		}
		if listener, err := n.listen(netip.AddrPortFrom(r.address, hint.Port)); err == nil {
			r.listeners[hint.Port] = listener
			go n.connections.serve(listener, protocol.Announcement{Kind: protocol.ConnectionKindName, Host: r.name, Port: hint.Port})
		}
	}
}
