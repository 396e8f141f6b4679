package files

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

var errOpen = errors.New(protocol.OpenInside)

// These refuse a lease whenever their server has not granted one.
var remoteFileSystems = []int64{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}

type fileID struct{ device, inode uint64 }

// writers tells which files are open for writing.
type writers struct {
	descriptors map[fileID][]string
	mapped      map[string]bool
	staleAt     time.Time
}

func (w *writers) has(path string) bool {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	if open, known := byLease(path); known {
		return open
	}
	if time.Now().After(w.staleAt) {
		w.scan()
	}
	return w.mapped[path] || slices.ContainsFunc(w.descriptors[fileID{st.Dev, st.Ino}], isForWriting)
}

// of gives the processes that have a file open for writing.
func (w *writers) of(path string) (pids []int) {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return nil
	}
	if time.Now().After(w.staleAt) {
		w.scan()
	}
	for _, fdinfo := range w.descriptors[fileID{st.Dev, st.Ino}] {
		if pid, err := strconv.Atoi(strings.Split(fdinfo, "/")[2]); err == nil && isForWriting(fdinfo) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// byLease uses Linux's rule that a file which anyone has open for writing gets no read lease. gVisor has no leases, and
// only a file's owner may ask for one.
func byLease(path string) (open, known bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd)
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		// A child that is being started may share the descriptor, so closing it is not enough.
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
		return false, true
	}
	var system unix.Statfs_t
	return true, err == unix.EAGAIN && unix.Fstatfs(fd, &system) == nil && !slices.Contains(remoteFileSystems, system.Type)
}

// scan reads every process's descriptors and mappings. Its result is reused, so that scans take a fifth of the time at most.
func (w *writers) scan() {
	began := time.Now()
	w.descriptors, w.mapped = map[fileID][]string{}, map[string]bool{}
	for _, pid := range child.Pids() {
		process := "/proc/" + strconv.Itoa(pid)
		numbers, _ := os.ReadDir(process + "/fd")
		for _, number := range numbers {
			var st unix.Stat_t
			if unix.Stat(process+"/fd/"+number.Name(), &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG {
				id := fileID{st.Dev, st.Ino}
				w.descriptors[id] = append(w.descriptors[id], process+"/fdinfo/"+number.Name())
			}
		}
		mappings, _ := os.ReadFile(process + "/maps")
		for row := range strings.Lines(string(mappings)) {
			// As in "7f00-7f10 rw-s 00000000 08:01 42   /the/file".
			_, rest, _ := strings.Cut(row, " ")
			if at := strings.IndexByte(rest, '/'); at > 3 && rest[1] == 'w' && rest[3] == 's' {
				w.mapped[strings.TrimSuffix(rest[at:], "\n")] = true
			}
		}
	}
	w.staleAt = time.Now().Add(4 * time.Since(began))
}

func isForWriting(fdinfo string) bool {
	text, _ := os.ReadFile(fdinfo)
	for row := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(row, "flags:"); ok {
			flags, _ := strconv.ParseUint(strings.TrimSpace(value), 8, 64)
			return flags&unix.O_ACCMODE != unix.O_RDONLY
		}
	}
	return false
}

// busy says which of the request's paths are open for writing, or else have a change that has not been collected.
func (s *service) busy(_ struct{}, stream *wire.Duplex) error {
	if s.tree == nil {
		return errClosed
	}
	b := &batch{tree: s.tree}
	for index := 0; ; index++ {
		path, _, _, err := readEntry(stream)
		if err == io.EOF {
			return newSender(stream, 0).done(protocol.FilesSummary{Failures: b.failures})
		} else if err != nil {
			return err
		}
		if b.isOpen(path) {
			b.fail(operation{index: index}, errOpen)
			continue
		}
		b.watch.mu.Lock()
		b.watch.drain()
		if found, _, err := look(unix.AT_FDCWD, b.absolute(path)); err == nil && b.changed(path, found) {
			b.fail(operation{index: index}, errChanged)
		}
		b.watch.mu.Unlock()
	}
}

// AnswerWriters runs on the host, for Node, which cannot ask for a lease. A question is paths that each end in a zero
// byte, and then one more zero byte. Its answer is a line with a digit for each path.
func AnswerWriters([]string) {
	// Sent when somebody opens a file during the moment in which it is leased.
	signal.Ignore(unix.SIGIO)
	in, w, answer := bufio.NewReader(os.Stdin), &writers{}, []byte{}
	for {
		path, err := in.ReadString(0)
		switch {
		case err != nil:
			return
		case len(path) == 1:
			_, _ = os.Stdout.Write(append(answer, '\n'))
			w, answer = &writers{}, nil
		case w.has(path[:len(path)-1]):
			answer = append(answer, '1')
		default:
			answer = append(answer, '0')
		}
	}
}
