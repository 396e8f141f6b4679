package host

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

// runScript gives the script an empty folder in $WORK, on the home's file system, and this program in $HELPER.
func (h *helper) runScript(request protocol.Script, stream *wire.Duplex) error {
	ctx, done := h.working(stream.Context())
	defer done()
	work, err := os.MkdirTemp(h.scratch, "")
	if err != nil {
		return err
	}
	defer removeTree(work)
	self, err := os.Executable()
	if err != nil {
		return err
	}

	shell := exec.CommandContext(ctx, "sh", append([]string{"-euc", request.Text, "bulkhead"}, request.Args...)...)
	shell.Env = append(os.Environ(), "WORK="+work, "HELPER="+self, "LC_ALL=C")
	shell.Stdout, shell.Stderr = frameWriter{stream, protocol.ScriptFrameStdout}, frameWriter{stream, protocol.ScriptFrameStderr}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	shell.WaitDelay = 5 * time.Second
	input, err := shell.StdinPipe()
	if err != nil {
		return err
	}
	if err := shell.Start(); err != nil {
		return err
	}
	go func() {
		// A cut upload must not look like a whole one: the script is killed before it sees an end of file.
		if _, err := io.Copy(input, stream); err == nil {
			input.Close()
		}
	}()
	_ = shell.Wait()
	return wire.WriteFrame(stream, protocol.ScriptFrameStatus, []byte{byte(shell.ProcessState.ExitCode())})
}

type frameWriter struct {
	stream io.Writer
	kind   byte
}

func (w frameWriter) Write(p []byte) (int, error) {
	return len(p), wire.WriteFrame(w.stream, w.kind, p)
}
