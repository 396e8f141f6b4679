package engine

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	queryTime  = 10 * time.Second
	maxMessage = 4096
)

// standInForIptables serves the one rule that the engine still asks for. In each container it has a resolver for the
// other services' names, on a random port, and wants port 53 redirected there. It asks from the container's namespace.
func standInForIptables(args []string) error {
	if slices.Contains(args, "--version") {
		fmt.Println("iptables v1.8.0")
	}
	resolver, err := netip.ParseAddrPort(valueOf(args, "--to-destination"))
	if err != nil || valueOf(args, "-p") != "udp" {
		return nil
	}
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(resolver.Addr(), 53)))
	if err != nil {
		return err
	}
	socket, err := conn.File()
	if err != nil {
		return err
	}
	_, err = detach(role("resolve", resolver.String()), socket, 0)
	return err
}

// relayQueries ends once the resolver's port is free, which is when its container has gone.
func relayQueries(args []string) error {
	resolver := net.UDPAddrFromAddrPort(netip.MustParseAddrPort(args[0]))
	conn, err := net.FilePacketConn(handedOver())
	if err != nil {
		return err
	}
	for {
		query := make([]byte, maxMessage)
		conn.SetReadDeadline(time.Now().Add(queryTime))
		n, client, err := conn.ReadFrom(query)
		if err == nil {
			go func() {
				if answer, err := ask(resolver, query[:n]); err == nil {
					conn.WriteTo(answer, client)
				}
			}()
		} else if _, err := net.ListenUDP("udp4", resolver); !errors.Is(err, syscall.EADDRINUSE) {
			return nil
		}
	}
}

func ask(resolver *net.UDPAddr, query []byte) ([]byte, error) {
	conn, err := net.DialUDP("udp4", nil, resolver)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(queryTime))
	if _, err := conn.Write(query); err != nil {
		return nil, err
	}
	answer := make([]byte, maxMessage)
	n, err := conn.Read(answer)
	return answer[:n], err
}

// detach starts a process that outlives this one, and holds none of its descriptors but `file`.
func detach(argv []string, file *os.File, namespaces uintptr) (pid int, err error) {
	// Runc leaves pipes open to its hooks, and waits for their end.
	open, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	process := exec.Command(argv[0], argv[1:]...)
	process.Dir, process.Env = "/", []string{"GOMAXPROCS=1"}
	process.ExtraFiles = []*os.File{file}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: namespaces}
	if err := process.Start(); err != nil {
		return 0, err
	}
	return process.Process.Pid, nil
}

// handedOver is the file that `detach` was given.
func handedOver() *os.File {
	syscall.CloseOnExec(3)
	return os.NewFile(3, "socket")
}

// valueOf gives the argument after a flag.
func valueOf(args []string, flag string) string {
	if index := slices.Index(args, flag); index >= 0 && index+1 < len(args) {
		return args[index+1]
	}
	return ""
}
