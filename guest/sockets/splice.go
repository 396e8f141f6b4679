// Package sockets joins sockets to the host's streams, and finds out who holds them.
package sockets

import (
	"io"
	"net"
	"time"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

const (
	smallestBuffer = 4 << 10
	largestBuffer  = protocol.MaxRelayFrame
	// How long a program may take to read what the host sent before it closed the stream.
	drainTime = 10 * time.Minute
	// Closing a socket with unread input resets it, which can cost the program the end of its answer.
	lingerTime = 5 * time.Second
)

// Splice copies both ways until both have ended. A failure on either side reaches the other as a reset, so that a cut
// transfer never looks complete.
func Splice(conn net.Conn, stream *wire.Duplex) error {
	sent, received := make(chan error, 1), make(chan error, 1)
	go func() { sent <- send(conn, stream) }()
	go func() { received <- receive(conn, stream) }()

	closed := stream.Context().Done()
	delivered := false
	for sent != nil || received != nil {
		var err error
		select {
		case err = <-sent:
			sent = nil
		case err = <-received:
			received, delivered = nil, err == nil
		case <-closed:
			closed = nil
			conn.SetWriteDeadline(time.Now().Add(drainTime))
		}
		if err != nil {
			if tcp, ok := conn.(*net.TCPConn); ok && !delivered {
				tcp.SetLinger(0)
			}
			return err
		}
		if closed == nil && delivered {
			conn.SetReadDeadline(time.Now().Add(lingerTime))
		}
	}
	return nil
}

func send(conn net.Conn, stream *wire.Duplex) error {
	// A failed write means that the stream is closed, which Splice learns from its context.
	err := pump(conn, func(data []byte) error {
		wire.WriteFrame(stream, protocol.RelayFrameData, data)
		return nil
	})
	if err == nil {
		wire.WriteFrame(stream, protocol.RelayFrameEnd, nil)
	}
	return err
}

func receive(conn net.Conn, stream *wire.Duplex) error {
	err := pump(stream, func(data []byte) error {
		_, err := conn.Write(data)
		return err
	})
	if half, ok := conn.(interface{ CloseWrite() error }); ok && err == nil {
		half.CloseWrite()
	}
	return err
}

// pump grows its buffer only while data keeps filling it, so that a thousand quiet connections stay small.
func pump(source io.Reader, write func([]byte) error) error {
	buffer := make([]byte, smallestBuffer)
	for {
		n, err := source.Read(buffer)
		if n > 0 {
			if err := write(buffer[:n]); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if n == len(buffer) && n < largestBuffer {
			buffer = make([]byte, 2*n)
		}
	}
}
