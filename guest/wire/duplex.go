package wire

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// Duplex is one stream. The host's side can end alone (Read gives io.EOF); the guest's side ends only with the whole
// stream, so a route that needs half-close sends it as a frame.
type Duplex struct {
	w        http.ResponseWriter
	r        *http.Request
	mu       sync.Mutex
	wrote    bool
	finished bool
}

// Context is done when the host resets the stream.
func (d *Duplex) Context() context.Context { return d.r.Context() }

func (d *Duplex) Read(p []byte) (int, error) { return d.r.Body.Read(p) }

// Write sends at once, and is safe from several goroutines, even after the handler has returned.
func (d *Duplex) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.finished {
		return 0, net.ErrClosed
	}
	if !d.wrote {
		d.w.Header()["Content-Type"] = nil
		d.wrote = true
	}
	n, err := d.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(d.w).Flush()
}

func (d *Duplex) finish() (wrote bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.finished = true
	return d.wrote
}

// FileConn makes a connection of two files, such as standard input and output, or one socket given twice.
func FileConn(in, out *os.File) net.Conn {
	// The host's frames hold 16 KB at most, and each would otherwise take two calls to read.
	return fileConn{bufio.NewReaderSize(in, 128<<10), out}
}

type fileConn struct {
	in  io.Reader
	out *os.File
}

func (c fileConn) Read(p []byte) (int, error)       { return c.in.Read(p) }
func (c fileConn) Write(p []byte) (int, error)      { return c.out.Write(p) }
func (c fileConn) Close() error                     { return c.out.Close() }
func (c fileConn) LocalAddr() net.Addr              { return &net.UnixAddr{Name: "guest"} }
func (c fileConn) RemoteAddr() net.Addr             { return &net.UnixAddr{Name: "host"} }
func (c fileConn) SetDeadline(time.Time) error      { return nil }
func (c fileConn) SetReadDeadline(time.Time) error  { return nil }
func (c fileConn) SetWriteDeadline(time.Time) error { return nil }
