// Package network takes the sandbox's outgoing connections and hands each to the host, which alone judges it.
package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"bulkhead/guest/protocol"
	"bulkhead/guest/sockets"
	"bulkhead/guest/wire"
)

const dnsAddress = "127.0.0.1:53"

type network struct {
	mu          sync.Mutex
	connections *connections
	names       *names
	hints       []protocol.RelayHint
	containers  *names
	proxy       net.Listener
	dns         net.PacketConn
	agent       net.Listener
	hostPorts   map[uint16][]net.Listener
}

// Register adds this package's routes.
func Register(server *wire.Server) {
	connections := newConnections(server)
	n := &network{connections: connections, names: newNames(connections, loopbackRange, sockets.Listen), hostPorts: map[uint16][]net.Listener{}}
	registered = n
	wire.Call(server, protocol.NetConfigure, n.configure)
	wire.Stream(server, protocol.NetAccept, connections.accept)
	wire.Call(server, protocol.NetOwner, connections.owner)
}

func (n *network) configure(_ context.Context, wanted protocol.GuestNetwork) (protocol.Configured, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.proxy == nil {
		proxy, err := sockets.Listen(netip.MustParseAddrPort(protocol.ProxyAddress))
		if err != nil {
			return protocol.Configured{}, err
		}
		n.proxy = proxy
		go n.connections.serve(proxy, protocol.Announcement{Kind: protocol.ConnectionKindProxy})
	}
	n.hints = wanted.Relays
	n.names.setHints(n.hints)
	if n.containers != nil {
		n.containers.setHints(n.hints)
	}

	answer := protocol.Configured{Problems: []string{}}
	note := func(what string, err error) {
		if err != nil {
			answer.Problems = append(answer.Problems, fmt.Sprintf("%s (%v)", what, err))
		}
	}
	note("Programs that ignore proxy variables cannot look up names", n.startDNS())
	answer.ProxyOnly = n.dns == nil
	note("The SSH agent is not available inside", n.setAgent(wanted.SSHAgent))
	n.closeHostPortsExcept(wanted.HostPorts)
	for _, port := range wanted.HostPorts {
		note(fmt.Sprintf("Port %d of your computer is not available inside", port), n.openHostPort(port))
	}
	return answer, nil
}

func (n *network) startDNS() error {
	if n.dns != nil {
		return nil
	}
	dns, err := net.ListenPacket("udp4", dnsAddress)
	if err != nil {
		return err
	}
	n.dns = dns
	go serveDNS(dns, n.names.addressOf)
	return nil
}

func (n *network) setAgent(wanted bool) error {
	if !wanted && n.agent != nil {
		n.agent.Close()
		n.agent = nil
	}
	if !wanted || n.agent != nil {
		return nil
	}
	os.Remove(protocol.AgentSocket)
	agent, err := net.Listen("unix", protocol.AgentSocket)
	if err != nil {
		return err
	}
	n.agent = agent
	go n.connections.serve(agent, protocol.Announcement{Kind: protocol.ConnectionKindSSHAgent})
	return nil
}

func (n *network) closeHostPortsExcept(kept []uint16) {
	for port, listeners := range n.hostPorts {
		if slices.Contains(kept, port) {
			continue
		}
		for _, listener := range listeners {
			listener.Close()
		}
		delete(n.hostPorts, port)
	}
}

func (n *network) openHostPort(port uint16) error {
	if n.hostPorts[port] != nil {
		return nil
	}
	for _, address := range sockets.Loopbacks {
		listener, err := sockets.Listen(netip.AddrPortFrom(address, port))
		if err != nil && address.Is4() {
			return err
		}
		// Many sandboxes have no IPv6.
		if err == nil {
			n.hostPorts[port] = append(n.hostPorts[port], listener)
			go n.connections.serve(listener, protocol.Announcement{Kind: protocol.ConnectionKindHost, Port: port})
		}
	}
	return nil
}
