package files

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"sync"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

// copies has a service for the project, and one for each other folder that the host names.
type copies struct {
	server *wire.Server
	byRoot sync.Map
}

func (c *copies) at(root string) *service {
	made := &service{server: c.server, root: root, wake: make(chan struct{}, 1)}
	found, known := c.byRoot.LoadOrStore(root, made)
	if !known {
		go made.announce()
	}
	return found.(*service)
}

func (c *copies) settled() bool {
	all := true
	c.byRoot.Range(func(_, s any) bool {
		all = s.(*service).settled()
		return all
	})
	return all
}

// serial hands a request to the copy that it names, which takes one at a time.
func serial[Params any](c *copies, handle func(*service, Params, *wire.Duplex) error) func(Params, *wire.Duplex) error {
	return func(params Params, stream *wire.Duplex) error {
		var choice protocol.CopyChoice
		if err := stream.Params(&choice); err != nil {
			return err
		}
		s := c.at(cmp.Or(choice.Root, c.server.Setup.Workspace))
		s.mu.Lock()
		defer s.mu.Unlock()
		return handle(s, params, stream)
	}
}

func (s *service) markerName() string {
	if s.root == s.server.Setup.Workspace {
		return markerFile
	}
	sum := sha256.Sum256([]byte(s.root))
	return fmt.Sprintf("%s-%x", markerFile, sum[:8])
}
