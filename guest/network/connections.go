package network

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/sockets"
	"bulkhead/guest/wire"
)

const (
	// Well below the stream limit, so that commands can still start. Further connections wait in the backlog.
	maxConnections = 1400
	maxEarlyBytes  = 4096
	patience       = 30 * time.Second
)

var errGone = errors.New("the connection is gone")

type connection struct {
	net.Conn
	// Stopping this timer claims the connection.
	unclaimed *time.Timer
}

type connections struct {
	server *wire.Server
	slots  chan struct{}
	mu     sync.Mutex
	lastID int
	open   map[int]connection
}

func newConnections(server *wire.Server) *connections {
	return &connections{server: server, slots: make(chan struct{}, maxConnections), open: map[int]connection{}}
}

func (c *connections) serve(listener net.Listener, template protocol.Announcement) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Out of file descriptors, which passes.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c.slots <- struct{}{}
		go c.announce(conn, template)
	}
}

func (c *connections) announce(conn net.Conn, event protocol.Announcement) {
	if event.Kind == protocol.ConnectionKindProxy {
		early := make([]byte, maxEarlyBytes)
		conn.SetReadDeadline(time.Now().Add(patience))
		n, err := conn.Read(early)
		if err != nil {
			conn.Close()
			<-c.slots
			return
		}
		conn.SetReadDeadline(time.Time{})
		event.Early = early[:n]
	}
	c.mu.Lock()
	c.lastID++
	event.ID = c.lastID
	c.open[event.ID] = connection{conn, time.AfterFunc(patience, func() { c.release(event.ID, conn) })}
	c.mu.Unlock()
	wire.Emit(c.server, protocol.NetConnection, event)
}

func (c *connections) find(id int) (connection, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn, ok := c.open[id]
	return conn, ok
}

func (c *connections) release(id int, conn net.Conn) {
	c.mu.Lock()
	delete(c.open, id)
	c.mu.Unlock()
	conn.Close()
	<-c.slots
}

func (c *connections) accept(wanted protocol.ConnectionID, stream *wire.Duplex) error {
	conn, ok := c.find(wanted.ID)
	if !ok || !conn.unclaimed.Stop() {
		return errGone
	}
	defer c.release(wanted.ID, conn.Conn)
	return sockets.Splice(conn.Conn, stream)
}

func (c *connections) owner(_ context.Context, wanted protocol.ConnectionID) (protocol.GuestProcess, error) {
	if conn, ok := c.find(wanted.ID); ok {
		if pid := sockets.PeerOf(conn.Conn); pid != 0 {
			return child.Describe(pid), nil
		}
	}
	return protocol.GuestProcess{}, errGone
}
