package command

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"bulkhead/guest/activity"
	"bulkhead/guest/child"
	"bulkhead/guest/paths"
	"bulkhead/guest/protocol"
	"bulkhead/guest/sockets"
	"bulkhead/guest/wire"
)

// An abstract socket, which no command can delete.
const markSocket = "@bulkhead-marks"

const maxMarkedLine = 4096

// A mark is an interactive shell saying that a line starts or has ended. It waits while the host runs its barrier.
type mark struct {
	Exec string
	protocol.ShellMark
}

var listenForMarks = sync.OnceValue(func() error {
	return sockets.ServeUnix(markSocket, passMark)
})

func passMark(conn net.Conn) {
	defer conn.Close()
	var m mark
	if json.NewDecoder(io.LimitReader(conn, 8*maxMarkedLine)).Decode(&m) != nil {
		return
	}
	found, ok := executions.Load(m.Exec)
	if !ok {
		return
	}
	e := found.(*execution)
	e.markTurn.Lock()
	defer e.markTurn.Unlock()
	// Any process can write to the socket, and the host drops a guest that names a status that no process has.
	m.Status &= 0xff
	m.Unserved = sockets.LocalCalls.Take(e.id)
	m.Strays, m.Read = nil, nil
	// A line that has not run yet made none.
	if m.Phase != "start" {
		m.Strays, m.Read = e.strays.Take(), paths.TakeReads()
	}
	activity.EndLine(e.id, e.pid)
	payload, _ := json.Marshal(m.ShellMark)
	if wire.WriteFrame(e.stream, protocol.ExecFrameMark, payload) != nil {
		return
	}
	select {
	case allowed := <-e.resumed:
		if allowed && m.Phase != "end" {
			paths.WatchReads(e.watchReads)
			activity.Begin(e.id)
			activity.Lead(e.id, e.pid)
		}
		if allowed {
			_, _ = conn.Write([]byte{1})
		}
	case <-e.stream.Context().Done():
	}
}

// SendMark takes a phase, the last status and the line. It fails when the host says that the line must not run.
func SendMark(args []string) {
	if len(args) != 3 {
		os.Exit(2)
	}
	// Stopped here, this process would leave its shell waiting for ever.
	signal.Ignore(syscall.SIGTSTP)
	status, _ := strconv.Atoi(args[1])
	line := args[2][:min(len(args[2]), maxMarkedLine)]
	cwd, _ := os.Getwd()
	m := mark{os.Getenv(child.ExecVariable), protocol.ShellMark{Phase: args[0], Status: status, Line: line, Cwd: cwd}}
	conn, err := net.Dial("unix", markSocket)
	if err != nil || json.NewEncoder(conn).Encode(m) != nil {
		os.Exit(1)
	}
	if n, _ := conn.Read(make([]byte, 1)); n == 0 {
		os.Exit(1)
	}
}
