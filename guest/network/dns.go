package network

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"bulkhead/guest/sockets"
)

const answerSeconds = 30

// serveDNS answers every query by itself. None leaves the sandbox, so a look-up carries no data out.
func serveDNS(conn net.PacketConn, addressOf func(name string) netip.Addr) {
	query := make([]byte, 1500)
	for {
		n, client, err := conn.ReadFrom(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if answer := answerQuery(query[:n], addressOf); answer != nil {
			conn.WriteTo(answer, client)
		}
	}
}

// answerQuery gives nil for what is not a query.
func answerQuery(query []byte, addressOf func(name string) netip.Addr) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	answer := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: header.ID, Response: true, Authoritative: true,
			RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	name := strings.ToLower(strings.TrimSuffix(question.Name.String(), "."))
	switch {
	case header.OpCode != 0 || question.Class != dnsmessage.ClassINET:
		answer.RCode = dnsmessage.RCodeNotImplemented
	case name == "" || isUnder(name, "invalid") || isUnder(name, "in-addr.arpa") || isUnder(name, "ip6.arpa"):
		answer.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		address := sockets.Loopbacks[0]
		if own, _ := os.Hostname(); !isUnder(name, "localhost") && !strings.EqualFold(name, own) {
			address = addressOf(name)
		}
		if !address.IsValid() {
			answer.RCode = dnsmessage.RCodeNameError
			break
		}
		answer.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: answerSeconds},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	packed, _ := answer.Pack()
	return packed
}

func isUnder(name, zone string) bool {
	return name == zone || strings.HasSuffix(name, "."+zone)
}
