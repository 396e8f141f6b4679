package activity

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
)

type process struct {
	// None for a shell that waits at its prompt.
	group *group
	work  work
}

// work changes whenever a process does something.
type work struct {
	time  int64
	calls string
}

var processes = map[int]*process{}

func workOf(pid int) work {
	var spent unix.Timespec
	// The clock that clock_getcpuclockid gives.
	_ = unix.ClockGettime(int32(^pid<<3|2), &spent)
	if spent.Nano()%int64(time.Millisecond) != 0 {
		return work{time: spent.Nano()}
	}
	// gVisor counts time in ticks, which miss short work. It also counts reads and writes.
	calls, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/io")
	return work{spent.Nano(), string(calls)}
}

// whoRan gives the groups in which a process has worked, come or gone since the last call.
func whoRan() (ran []*group) {
	present := map[int]bool{}
	for _, pid := range child.Pids() {
		present[pid] = true
		p := meet(pid)
		if now := workOf(pid); now != p.work {
			p.work, ran = now, append(ran, p.group)
		}
	}
	for _, g := range groups {
		g.alive = g.running
	}
	for pid, p := range processes {
		if !present[pid] {
			delete(processes, pid)
			ran = append(ran, p.group)
		} else if p.group != nil {
			p.group.alive = true
		}
	}
	return ran
}

// meet puts a new process with its parent, and an orphan with the command that its environment names.
func meet(pid int) *process {
	if known := processes[pid]; known != nil {
		return known
	}
	p := &process{work: work{time: -1}}
	processes[pid] = p
	stat, exists := child.ReadStat(pid)
	if !exists {
		return p
	}
	if stat.Parent > 1 && stat.Parent != os.Getpid() {
		p.group = meet(stat.Parent).group
	} else if p.group = runningAs(child.ExecOf(pid)); p.group == nil {
		p.group = &group{born: lookedAt}
		groups = append(groups, p.group)
	}
	return p
}
