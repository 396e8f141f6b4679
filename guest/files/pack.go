package files

import (
	"io"
	"os"
	"syscall"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

const packScript = `git rev-list --objects --ignore-missing --stdin | git pack-objects --quiet --stdout --delta-base-offset`

// pack turns the revisions on the stream into a git pack. The host verifies it as it would a stranger's.
func pack(params protocol.PackParams, stream *wire.Duplex) error {
	revisions, feed, err := os.Pipe()
	if err != nil {
		return err
	}
	defer feed.Close()
	defer revisions.Close()
	packed, output, err := os.Pipe()
	if err != nil {
		return err
	}
	defer packed.Close()
	_, ended, err := child.Start("/bin/sh", []string{"sh", "-c", "exec 2>/dev/null; " + packScript}, 0o022, &syscall.ProcAttr{
		Dir:   "/",
		Env:   params.Env,
		Files: []uintptr{revisions.Fd(), output.Fd(), output.Fd()},
	})
	output.Close()
	revisions.Close()
	if err != nil {
		return err
	}
	_, _ = io.Copy(feed, stream)
	feed.Close()
	out := newSender(stream, 0)
	if out.copy(packed); out.err != nil {
		return out.err
	}
	return out.done(protocol.FilesSummary{Status: <-ended})
}
