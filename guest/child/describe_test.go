package child

import (
	"fmt"
	"os/exec"
	"testing"

	"bulkhead/guest/protocol"
)

func TestAChainLeavesOutOnlyTheSessionLeader(t *testing.T) {
	for name, length := range map[string]int{protocol.GuestPath + " lead": 1, "other": 2} {
		parent := &exec.Cmd{Path: "/bin/sh", Args: []string{name, "-c", "sh -c 'echo $$; read _'; :"}}
		input, _ := parent.StdinPipe()
		output, _ := parent.StdoutPipe()
		if err := parent.Start(); err != nil {
			t.Fatal(err)
		}
		var pid int
		_, _ = fmt.Fscan(output, &pid)
		if chain := Describe(pid).Chain; len(chain) != length {
			t.Errorf("below %q, the chain is %q", name, chain)
		}
		_ = input.Close()
		_ = parent.Wait()
	}
}
