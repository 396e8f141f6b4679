// Package wire is the guest's end of the one stream: an HTTP/2 server whose only client is the host.
package wire

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"sync"

	"bulkhead/guest/protocol"
)

// Server holds the routes, and the queue of events for the host.
type Server struct {
	Setup  protocol.Setup
	routes *http.ServeMux
	events chan []byte
	// Each says whether the host would find nothing to fetch from one package.
	settled []func() bool
	atSetup []func() error
}

func NewServer() *Server {
	s := &Server{routes: http.NewServeMux(), events: make(chan []byte, 1024)}
	Stream(s, protocol.CoreEvents, s.sendEvents)
	return s
}

// Emit queues an event for the host, and waits while the queue is full.
func Emit[Data any](s *Server, kind protocol.Event[Data], data Data) {
	encoded, _ := json.Marshal(data)
	event, err := json.Marshal(protocol.EventEnvelope{Type: kind.Name(), Data: encoded})
	if err != nil {
		panic(err)
	}
	s.events <- event
}

// AtSetup is called before Serve.
func (s *Server) AtSetup(step func() error) { s.atSetup = append(s.atSetup, step) }

// TakeSetup keeps the host's first message, and runs the steps that waited for it.
func (s *Server) TakeSetup(setup protocol.Setup) error {
	s.Setup = setup
	for _, step := range s.atSetup {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// CountsForSettled is called before Serve.
func (s *Server) CountsForSettled(check func() bool) { s.settled = append(s.settled, check) }

// Settled spares the host a round trip after a command that left nothing to fetch.
func (s *Server) Settled() bool {
	return !slices.ContainsFunc(s.settled, func(check func() bool) bool { return !check() })
}

func (s *Server) sendEvents(_ struct{}, stream *Duplex) error {
	for {
		select {
		case event := <-s.events:
			if err := WriteFrame(stream, 0, event); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return nil
		}
	}
}

// Call registers a route that takes JSON and answers with JSON.
func Call[Request, Answer any](s *Server, route protocol.Call[Request, Answer], handle func(context.Context, Request) (Answer, error)) {
	s.routes.HandleFunc("POST "+route.Path(), func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			refuse(w, err)
			return
		}
		answer, err := handle(r.Context(), request)
		if err != nil {
			refuse(w, err)
			return
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
}

// Stream registers a two-way route. An error before the first write reaches the host with its text; a later one
// resets the stream.
func Stream[Params any](s *Server, route protocol.Stream[Params], handle func(Params, *Duplex) error) {
	s.routes.HandleFunc("POST "+route.Path(), func(w http.ResponseWriter, r *http.Request) {
		var params Params
		stream := &Duplex{w: w, r: r}
		err := stream.Params(&params)
		if err == nil {
			err = handle(params, stream)
		}
		wrote := stream.finish()
		if err != nil && wrote {
			panic(http.ErrAbortHandler)
		} else if err != nil {
			refuse(w, err)
		}
	})
}

// Params reads the request's parameters into a message.
func (d *Duplex) Params(into any) error {
	encoded, err := base64.StdEncoding.DecodeString(d.r.Header.Get(protocol.HeaderParams))
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

func refuse(w http.ResponseWriter, err error) {
	text := err.Error()
	w.Header().Set(protocol.HeaderError, base64.StdEncoding.EncodeToString([]byte(text[:min(len(text), 2048)])))
	w.WriteHeader(http.StatusUnprocessableEntity)
}

// Serve returns when the connection ends.
func (s *Server) Serve(conn net.Conn) {
	listener := &singleListener{conn: conn, closed: make(chan struct{})}
	server := &http.Server{
		Handler:   s.routes,
		Protocols: new(http.Protocols),
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:      protocol.MaxStreams,
			MaxReadFrameSize:          protocol.MaxHTTP2Frame,
			MaxReceiveBufferPerStream: protocol.StreamWindow,
			// The sum of the stream windows, so that one unread stream cannot stall the others.
			MaxReceiveBufferPerConnection: protocol.MaxStreams * protocol.StreamWindow,
		},
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	_ = server.Serve(listener)
}

// singleListener hands out one connection, and fails once that is closed.
type singleListener struct {
	conn     net.Conn
	accepted bool
	closed   chan struct{}
}

func (l *singleListener) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.closed
		return nil, net.ErrClosed
	}
	l.accepted = true
	return &watchedConn{Conn: l.conn, onClose: sync.OnceFunc(func() { close(l.closed) })}, nil
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }

type watchedConn struct {
	net.Conn
	onClose func()
}

func (c *watchedConn) Close() error {
	c.onClose()
	return c.Conn.Close()
}
