package files

import (
	"bufio"
	"bytes"
	"os"
	"regexp"
	"testing"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

// The tree knows both files as they are, as it does after any report, whether that arrived or not.
func TestAnEditLeavesAloneWhatALostReportNamed(t *testing.T) {
	copied := &tree{root: t.TempDir(), top: &node{}, watch: newWatcher(make(chan struct{}, 1), nil), git: regexp.MustCompile("^$")}
	defer copied.watch.close()
	var edits bytes.Buffer
	for _, name := range []string{"unheard", "heard"} {
		if err := os.WriteFile(copied.absolute(name), nil, 0o644); err != nil {
			t.Fatal(err)
		}
		_ = wire.WriteFrame(&edits, protocol.FileFrameEntry, encodeEntry(name, entry{}))
	}
	(&pass{tree: copied, report: func(string, entry) {}}).scan(copied.top, "", touch{})

	b := &batch{tree: copied, in: bufio.NewReader(&edits), folders: map[string]bool{}, unheard: map[string]bool{"unheard": true}}
	if err := b.run(); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(copied.root); len(left) != 1 || left[0].Name() != "unheard" {
		t.Errorf("deleting both left %v, with the failures %v", left, b.failures)
	}
}
