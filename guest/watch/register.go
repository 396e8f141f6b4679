// Package watch tells the host what only the guest can see: refused calls, bare connections and reads of decoys.
package watch

import (
	"context"
	"errors"
	"sync/atomic"
	"syscall"

	"bulkhead/guest/child"
	"bulkhead/guest/child/filter"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

type watcher struct {
	reports  *reports
	decoys   *decoys
	unrouted *unrouted
	sockets  []string
}

// Register adds this package's routes.
func Register(server *wire.Server) {
	found := &reports{ring: func() { wire.Emit(server, protocol.WatchFound, struct{}{}) }}
	w := &watcher{reports: found, decoys: &decoys{reports: found}, unrouted: &unrouted{reports: found}}
	var started atomic.Bool
	wire.Call(server, protocol.WatchStart, func(_ context.Context, s protocol.WatchSettings) (protocol.Coverage, error) {
		if started.Swap(true) {
			return protocol.Coverage{}, errors.New("watching has started already")
		}
		w.sockets = s.Sockets
		covered := protocol.Coverage{Calls: protocol.CallsSeenNone, Reads: protocol.ReadsSeenNone, Planted: w.decoys.plant(server.Setup.Home, s.Decoys)}
		if s.Watch != protocol.WatchModeOff {
			covered.Reads = w.decoys.watch()
		}
		err := w.confine(s.Watch, server.Setup.Traits.TracesCalls, &covered)
		return covered, err
	})
	wire.Call(server, protocol.WatchTake, func(context.Context, struct{}) ([]protocol.Finding, error) {
		w.decoys.check()
		w.unrouted.check()
		return found.take(), nil
	})
	server.CountsForSettled(func() bool {
		w.decoys.check()
		w.unrouted.check()
		return found.isEmpty()
	})
}

// confine installs the best filter that the kernel has. All of them refuse the same calls.
func (w *watcher) confine(watch string, traces bool, covered *protocol.Coverage) error {
	if watch != protocol.WatchModeOff && !traces && canNotify() {
		f := filter.New(filter.Notify, true)
		listener, err := child.Confine(f, nil)
		if err == nil {
			go w.listen(listener, f)
			covered.Calls, covered.Connections = protocol.CallsSeenNotify, true
			return nil
		}
		if errors.Is(err, syscall.EBUSY) {
			covered.Calls = protocol.CallsSeenTaken
		}
	}
	if watch != protocol.WatchModeOff && traces && canTrace {
		// A traced call fails in a process that a debugger has taken over, so connections are traced only on request.
		f := filter.New(filter.Trace, watch == protocol.WatchModeOn)
		if _, err := child.Confine(f, newTracer(w, f)); err == nil {
			covered.Calls, covered.Connections = protocol.CallsSeenTrace, watch == protocol.WatchModeOn
			if !covered.Connections {
				w.unrouted.watch()
			}
			return nil
		}
	}
	_, err := child.Confine(filter.New(filter.Refuse, false), nil)
	return err
}

// inspect runs while the calling thread waits, so its memory and its parents are still there.
func (w *watcher) inspect(thread int, call filter.Call, rule filter.Rule) {
	if rule.Kind == filter.Bind {
		inspectBind(thread, call)
	} else if rule.Kind == filter.Connect {
		w.inspectConnection(thread, call)
	} else if rule.Errno != 0 && rule.Kind != filter.Quiet {
		w.reports.add(thread, protocol.Finding{Kind: string(rule.Kind), Target: rule.Name})
	}
}
