// Package sudo is the sandbox's `sudo`. No program can gain rights by being run, so it asks the guest to start the
// command, and stands in for that command until its end.
package sudo

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"bulkhead/guest/command"
)

const usage = `Bulkhead's sudo runs a command as root in the sandbox, and never asks for a password.
usage: sudo [-bEHinSs] [-u USER] [-g GROUP] [-D FOLDER] [NAME=VALUE...] [COMMAND...]`

// Main takes sudo's own arguments.
func Main(args []string) {
	log.SetPrefix("sudo: ")
	status, err := run(args)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func run(args []string) (int, error) {
	o, err := parse(args)
	if err != nil {
		return 0, err
	}
	if o.helps {
		fmt.Println(usage)
		return 0, nil
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: command.RootSocket})
	if errors.Is(err, syscall.ENOENT) {
		return 0, errors.New("this sandbox has no root, since `system.admin` is off")
	} else if err != nil {
		return 0, err
	}
	switch idle := len(o.command) == 0 && !o.login && !o.shell; {
	case o.lists:
		fmt.Println("(ALL : ALL) NOPASSWD: ALL")
		return 0, nil
	case idle && o.asks:
		return 0, nil
	case idle:
		return 0, errors.New(usage)
	}
	request, err := newRequest(o)
	if err != nil {
		return 0, err
	}
	return ask(conn, request)
}

func ask(conn *net.UnixConn, request command.RootRequest) (int, error) {
	signals := make(chan os.Signal, 8)
	for _, each := range []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2} {
		// As under nohup.
		if !signal.Ignored(each) {
			signal.Notify(signals, each)
		}
	}
	fds := []int{0, 1, 2}
	if !request.Background && isInteractive() {
		relay, err := openRelay(fds)
		if err != nil {
			return 0, err
		}
		defer relay.close()
		request.OwnTerminal = true
	}
	if _, _, err := conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil); err != nil {
		return 0, err
	}
	orders := json.NewEncoder(conn)
	if err := orders.Encode(request); err != nil {
		return 0, err
	}
	go func() {
		for received := range signals {
			_ = orders.Encode(received)
		}
	}()
	var end command.RootEnd
	if err := json.NewDecoder(conn).Decode(&end); err != nil {
		return 0, fmt.Errorf("the sandbox did not answer: %w", err)
	}
	if end.Failure != "" {
		return 0, errors.New(end.Failure)
	}
	return end.Status, nil
}
