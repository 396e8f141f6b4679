package files

// Where each call on a file is slow, git asks the watcher what has changed, and looks at nothing else. The protocol is
// version 2 of `fsmonitor-watchman` in githooks(5). Whenever the watcher cannot tell, git looks at everything.

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/sockets"
)

const (
	// An abstract socket, which no command can delete.
	monitorSocket   = "@bulkhead-git-monitor"
	monitorPatience = 2 * time.Second
	// With more changed paths, looking at everything costs no more.
	maxRemembered = 5000
	everything    = "/"
)

// history has the time of each path's last event, on a clock that counts events. It needs the watcher's lock.
type history struct {
	// Names one unbroken record. Empty until git asks.
	epoch string
	clock int
	last  map[string]moments
	// What may change with no event: private folders, folders that cannot be watched, and other repositories.
	unseen map[string]bool
}

// moments are those of a path's last event, and of its last change of content or mode.
type moments struct{ event, edit int }

// news is what is known of a path since a token.
type news int

const (
	unseen news = iota
	stirred
	edited
)

func isInGitFolder(path string) bool { return strings.Contains("/"+path+"/", "/.git/") }

func (h *history) note(path string, isEdit bool) {
	if h.epoch == "" || isInGitFolder(path) {
		return
	}
	h.clock++
	at := moments{event: h.clock, edit: h.last[path].edit}
	if isEdit {
		at.edit = h.clock
	}
	if h.last[path] = at; len(h.last) > maxRemembered {
		h.lose()
	}
}

func (h *history) lose() { h.epoch, h.last = "", nil }

func (h *history) cannotSee(path string) {
	if path != "" && !isInGitFolder(path) {
		h.unseen[path] = true
	}
}

func (w *watcher) cannotSee(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.history.cannotSee(path)
}

// since gives a new token, and the paths that may have changed since an earlier one, or nil where it cannot tell.
func (w *watcher) since(token string) (string, map[string]news) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	h := &w.history
	// A folder that was made while events were lost has no watch until the next collection.
	if w.blind || w.overflow {
		h.lose()
		return "lost", nil
	}
	if h.epoch == "" {
		h.epoch, h.last = rand.Text(), map[string]moments{}
	}
	next := fmt.Sprintf("%s:%d", h.epoch, h.clock)
	epoch, count, _ := strings.Cut(token, ":")
	then, err := strconv.Atoi(count)
	if err != nil || epoch != h.epoch || len(w.touched) > maxRemembered {
		return next, nil
	}
	paths := map[string]news{}
	for path := range h.unseen {
		paths[path] = unseen
	}
	for path, at := range h.last {
		if at.edit > then {
			paths[path] = edited
		} else if at.event > then {
			paths[path] = stirred
		}
	}
	// A new folder has no watch until it has been collected.
	for path := range w.touched {
		if !isInGitFolder(path) {
			paths[path] = max(paths[path], stirred)
		}
	}
	return next, paths
}

// changedSince is the hook's answer: a token, and names, of which one that ends in a slash covers all below it.
func (s *service) changedSince(token string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tree == nil {
		return nil
	}
	next, paths := s.tree.watch.since(token)
	if paths == nil {
		return []string{next, everything}
	}
	for _, path := range mappedForWriting(s.root) {
		paths[path] = max(paths[path], unseen)
	}
	answer := []string{next}
	for path, known := range paths {
		var st unix.Stat_t
		exists := unix.Lstat(s.tree.absolute(path), &st) == nil
		// A file's other names change with it, and one that is gone may have had some. Below a folder that was replaced,
		// git would keep its cache of untracked files.
		reachesOthers := exists && (st.Nlink > 1 || st.Mode&unix.S_IFMT == unix.S_IFDIR) || !exists && known == edited
		if path == "" || known != unseen && reachesOthers {
			return []string{next, everything}
		}
		if exists || known != unseen {
			answer = append(answer, path, path+"/")
		}
	}
	return answer
}

// mappedForWriting gives the files that a process can change through its memory, which makes no event until it lets go.
func mappedForWriting(root string) (paths []string) {
	tables, _ := filepath.Glob("/proc/[0-9]*/maps")
	for _, table := range tables {
		text, _ := os.ReadFile(table)
		for line := range strings.Lines(string(text)) {
			if _, path, isInside := strings.Cut(line, " "+root+"/"); isInside && strings.Fields(line)[1][3] == 's' {
				paths = append(paths, strings.TrimSuffix(path, "\n"))
			}
		}
	}
	return paths
}

func (c *copies) serveMonitor() error {
	if !c.server.Setup.Traits.SparesFileCalls {
		return nil
	}
	if err := sockets.ServeUnix(monitorSocket, c.answerMonitor); err != nil {
		return err
	}
	// Git would start a shell for a hook that has an argument.
	return os.Symlink(protocol.GuestPath, protocol.GitMonitor)
}

func (c *copies) answerMonitor(conn net.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(monitorPatience))
	request, err := io.ReadAll(io.LimitReader(conn, 2*unix.PathMax))
	root, token, _ := strings.Cut(string(request), "\x00")
	if found, known := c.byRoot.Load(root); known && err == nil {
		if answer := found.(*service).changedSince(token); answer != nil {
			// The second zero shows that the answer is whole.
			_, _ = io.WriteString(conn, strings.Join(answer, "\x00")+"\x00\x00")
		}
	}
}

// Before 2.39, which is the oldest that was tested, git may not take a folder's name for all below it.
func askerIsRecentGit() bool {
	printed, _ := exec.Command(os.Getenv("GIT_EXEC_PATH")+"/git", "version").Output()
	var major, minor int
	_, _ = fmt.Sscanf(string(printed), "git version %d.%d", &major, &minor)
	return major > 2 || major == 2 && minor >= 39
}

// AskMonitor is git's hook. It runs at the top of the work tree, and takes the protocol's version and the last token.
func AskMonitor(args []string) {
	root, err := unix.Getwd()
	if err != nil || len(args) != 2 || args[0] != "2" || !askerIsRecentGit() {
		os.Exit(1)
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: monitorSocket})
	if err != nil {
		os.Exit(1)
	}
	_ = conn.SetDeadline(time.Now().Add(monitorPatience))
	_, _ = io.WriteString(conn, root+"\x00"+args[1])
	_ = conn.CloseWrite()
	answer, _ := io.ReadAll(conn)
	if !strings.HasSuffix(string(answer), "\x00\x00") {
		os.Exit(1)
	}
	if _, err := os.Stdout.Write(answer[:len(answer)-1]); err != nil {
		os.Exit(1)
	}
}
