package child

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"bulkhead/guest/protocol"
)

// ExecVariable marks every process of one /exec. A process can drop it, so it serves attribution, never enforcement.
const ExecVariable = "BULKHEAD_EXEC"

const (
	maxChain = 8
	maxLine  = 200
)

// Stat is the part of /proc/PID/stat that the guest uses.
type Stat struct {
	Name    string
	Zombie  bool
	Parent  int
	Session int
	Threads int
}

// Describe names a process, its parents, and the /exec that it descends from.
func Describe(pid int) protocol.GuestProcess {
	process := protocol.GuestProcess{Pid: pid, Chain: []string{}}
	for pid > 1 && pid != os.Getpid() {
		stat, ok := ReadStat(pid)
		if !ok {
			break
		}
		line := commandLine(pid, stat.Name)
		// The guest's own stand-in for a shell tells the user nothing.
		isLeader := len(process.Chain) > 0 && stat.Parent == os.Getpid() && strings.HasPrefix(line, protocol.GuestPath+" lead ")
		if len(process.Chain) < maxChain && !isLeader {
			process.Chain = append(process.Chain, line)
		}
		if process.Exec == "" {
			process.Exec = ExecOf(pid)
		}
		pid = stat.Parent
	}
	return process
}

// Pids lists every process but the guest.
func Pids() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != 1 && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

func ReadStat(pid int) (Stat, bool) {
	text := string(procFile(pid, "stat"))
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(fields) < 18 {
		return Stat{}, false
	}
	number := func(index int) int { n, _ := strconv.Atoi(fields[index]); return n }
	return Stat{text[open+1 : end], fields[0] == "Z", number(1), number(3), number(17)}, true
}

// ExecOf reads ExecVariable from the environment that a process started with.
func ExecOf(pid int) string {
	for entry := range bytes.SplitSeq(procFile(pid, "environ"), []byte{0}) {
		if id, ok := bytes.CutPrefix(entry, []byte(ExecVariable+"=")); ok && len(id) <= 64 {
			return string(id)
		}
	}
	return ""
}

func commandLine(pid int, name string) string {
	line := strings.TrimSpace(strings.ReplaceAll(string(procFile(pid, "cmdline")), "\x00", " "))
	if line == "" {
		return name
	}
	return strings.ToValidUTF8(line[:min(len(line), maxLine)], "?")
}

func procFile(pid int, name string) []byte {
	content, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return content
}

// ProgramOf names the file that a process runs, without its folder.
func ProgramOf(pid int) string {
	if path, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe"); err == nil {
		return strings.ToValidUTF8(filepath.Base(path), "?")
	}
	stat, _ := ReadStat(pid)
	return strings.ToValidUTF8(stat.Name, "?")
}
