// Package ports finds the servers that commands start, and connects the host to them.
package ports

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/sockets"
	"bulkhead/guest/wire"
)

const (
	// No kernel announces a new listener, so the table is read again and again.
	scanInterval = 700 * time.Millisecond
	dialTimeout  = 10 * time.Second
)

type listener struct {
	protocol.GuestListener
	inode string
}

type scanner struct {
	server *wire.Server
	watch  sync.Once
	mu     sync.Mutex
	known  []listener
	// Whether each listening socket is a container's, by its inode.
	contained map[string]bool
}

// Register adds this package's routes.
func Register(server *wire.Server) {
	s := &scanner{server: server}
	wire.Call(server, protocol.PortsWatch, func(context.Context, struct{}) (struct{}, error) {
		s.watch.Do(func() { go child.Poll(scanInterval, func() { s.scan() }) })
		return struct{}{}, nil
	})
	wire.Call(server, protocol.PortsList, func(context.Context, struct{}) (protocol.Listing, error) { return s.scan(), nil })
	wire.Stream(server, protocol.PortsConnect, connect)
}

// scan announces the list whenever it differs from the last.
func (s *scanner) scan() protocol.Listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := []listener{}
	for _, entry := range s.outsideContainers(servers()) {
		port := entry.Local.Port()
		if len(found) < protocol.MaxListeners && !slices.ContainsFunc(found, func(l listener) bool { return l.Port == port }) {
			found = append(found, listener{protocol.GuestListener{Port: port, Process: s.processOf(entry.Inode)}, entry.Inode})
		}
	}
	slices.SortFunc(found, func(a, b listener) int { return cmp.Compare(a.Port, b.Port) })
	listing := protocol.Listing{Listeners: make([]protocol.GuestListener, len(found))}
	for index, l := range found {
		listing.Listeners[index] = l.GuestListener
	}
	if !slices.Equal(found, s.known) {
		s.known = found
		wire.Emit(s.server, protocol.PortsChanged, listing)
	}
	return listing
}

func (s *scanner) processOf(inode string) string {
	if index := slices.IndexFunc(s.known, func(l listener) bool { return l.inode == inode }); index >= 0 {
		return s.known[index].Process
	}
	if chain := child.Describe(sockets.Holder(inode)).Chain; len(chain) > 0 {
		return chain[0]
	}
	return ""
}

func servers() []sockets.Entry {
	// Reading the table walks every socket of the kernel, which an idle sandbox need not pay for.
	if len(child.Pids()) == 0 {
		return nil
	}
	return slices.DeleteFunc(sockets.Table(), func(e sockets.Entry) bool { return !e.Listening || sockets.IsOwn(e.Local) })
}

func connect(wanted protocol.PortNumber, stream *wire.Duplex) error {
	conn := dialAny(sockets.Loopbacks, wanted.Port)
	if conn == nil {
		conn = dialAny(boundAddresses(wanted.Port), wanted.Port)
	}
	if conn == nil {
		return errors.New("nothing listens on that port")
	}
	defer conn.Close()
	return sockets.Splice(conn, stream)
}

func boundAddresses(port uint16) (addresses []netip.Addr) {
	for _, entry := range servers() {
		if entry.Local.Port() == port {
			addresses = append(addresses, entry.Local.Addr())
		}
	}
	return addresses
}

func dialAny(addresses []netip.Addr, port uint16) net.Conn {
	for _, address := range addresses {
		candidate := netip.AddrPortFrom(address, port)
		// The guest's own listener leads back to the host, and from there perhaps here again.
		if sockets.IsOwn(candidate) {
			return nil
		}
		if conn, err := net.DialTimeout("tcp", candidate.String(), dialTimeout); err == nil {
			return conn
		}
	}
	return nil
}
