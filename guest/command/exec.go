// Package command runs what the host asks for, and carries its input, output, signals and status.
package command

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/guest/activity"
	"bulkhead/guest/child"
	"bulkhead/guest/paths"
	"bulkhead/guest/protocol"
	"bulkhead/guest/sockets"
	"bulkhead/guest/wire"
	"bulkhead/guest/world"
)

type execution struct {
	id          string
	pid         int
	stream      *wire.Duplex
	stdio       *stdio
	strays      *paths.Strays
	watchReads  []string
	interrupted atomic.Bool
	resumed     chan bool
	markTurn    sync.Mutex
}

var executions sync.Map

func Register(server *wire.Server) {
	server.AtSetup(func() error {
		if !server.Setup.Admin {
			return nil
		}
		return offerRoot()
	})
	strays := sync.OnceValue(func() *paths.Strays { return paths.NewStrays(server.Setup.Home, server.Setup.Workspace) })
	wire.Stream(server, protocol.ExecRun, func(_ struct{}, stream *wire.Duplex) error {
		var request protocol.ExecRequest
		kind, payload, err := wire.ReadFrame(stream, protocol.MaxExecFrameToGuest)
		if err == nil && kind != protocol.ExecFrameStart {
			return errors.New("expected a request")
		}
		if err := errors.Join(err, json.Unmarshal(payload, &request)); err != nil {
			return err
		}
		result := execute(request, stream, strays())
		result.Settled = server.Settled()
		payload, _ = json.Marshal(result)
		return wire.WriteFrame(stream, protocol.ExecFrameExit, payload)
	})
}

func execute(request protocol.ExecRequest, stream *wire.Duplex, strays *paths.Strays) protocol.Exit {
	e := &execution{id: request.ID, stream: stream, strays: strays, watchReads: request.WatchReads, resumed: make(chan bool, 1)}
	executions.Store(e.id, e)
	defer executions.Delete(e.id)
	defer sockets.LocalCalls.Follow(e.id)()

	paths.WatchReads(e.watchReads)
	activity.Begin(e.id)
	defer activity.End(e.id)
	done, err := e.start(request)
	if err != nil {
		world.CheckProcessLimit()
		world.CheckMemoryLimit()
		return failedToStart(err)
	}
	activity.Lead(e.id, e.pid)
	drained := e.stdio.forwardOutput(stream)
	go e.obeyHost()

	var result protocol.Exit
	select {
	case result.Status = <-done:
	case <-stream.Context().Done():
		e.killAll()
		result.Status = <-done
	}
	world.CheckProcessLimit()
	world.CheckMemoryLimit()
	// After an ordinary end, what the command left in the background stays, so that a dev server survives.
	if e.interrupted.Load() || result.Status == 128+int(syscall.SIGINT) {
		e.killAll()
	}
	e.stdio.finish()
	drained.Wait()
	result.Collected = collect(request.Collect)
	result.Unserved = sockets.LocalCalls.Take(e.id)
	result.Strays, result.Read = strays.Take(), paths.TakeReads()
	return result
}

// obeyHost never blocks on the command, so a signal passes even while input waits.
func (e *execution) obeyHost() {
	input := newInputQueue(e.stdio, func(taken int) {
		_ = wire.WriteFrame(e.stream, protocol.ExecFrameStdinTaken, []byte(strconv.Itoa(taken)))
	})
	defer input.close()
	for {
		kind, payload, err := wire.ReadFrame(e.stream, protocol.MaxExecFrameToGuest)
		if err != nil {
			return
		}
		switch kind {
		case protocol.ExecFrameStdin:
			input.push(payload)
		case protocol.ExecFrameSignal:
			e.signal(unix.SignalNum(string(payload)))
		case protocol.ExecFrameResize:
			var size protocol.TerminalSize
			if json.Unmarshal(payload, &size) == nil {
				e.stdio.resize(size)
			}
		case protocol.ExecFrameCloseOutput:
			e.stdio.closeOutput(string(payload))
		case protocol.ExecFrameKill:
			e.killAll()
		case protocol.ExecFrameResume:
			select {
			case e.resumed <- len(payload) == 0:
			default:
			}
		}
	}
}

// signal goes where a terminal would send it: to the job in the foreground.
func (e *execution) signal(signal syscall.Signal) {
	switch signal {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT:
		e.interrupted.Store(true)
	}
	group := e.stdio.foregroundGroup()
	if signal == syscall.SIGHUP && group > 1 && group != e.pid {
		_ = syscall.Kill(e.pid, signal)
	}
	if group <= 1 {
		group = e.pid
	}
	_ = syscall.Kill(-group, signal)
}

// killAll repeats, because a process may fork while the list is read.
func (e *execution) killAll() {
	_ = syscall.Kill(-e.pid, syscall.SIGKILL)
	killed := map[int]bool{}
	for range 50 {
		before := len(killed)
		for _, pid := range child.Pids() {
			if stat, _ := child.ReadStat(pid); !killed[pid] && (stat.Session == e.pid || child.ExecOf(pid) == e.id) {
				killed[pid] = true
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		if len(killed) == before {
			return
		}
	}
}

func collect(path string) string {
	if path == "" {
		return ""
	}
	defer os.Remove(path)
	// Without O_NONBLOCK a FIFO at that path would hang the open, and os.File would then wait on its read.
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	content := make([]byte, protocol.MaxCollectedBytes)
	n, err := syscall.Read(fd, content)
	if err != nil {
		return ""
	}
	return string(content[:n])
}
