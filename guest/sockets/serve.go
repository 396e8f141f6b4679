package sockets

import (
	"net"
	"time"
)

// ServeUnix answers each connection to a socket in a goroutine of its own, for as long as the guest lives.
func ServeUnix(address string, answer func(net.Conn)) error {
	listener, err := net.Listen("unix", address)
	if err != nil {
		return err
	}
	go func() {
		for {
			if conn, err := listener.Accept(); err == nil {
				go answer(conn)
			} else {
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	return nil
}
