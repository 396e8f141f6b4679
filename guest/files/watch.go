package files

import (
	"bytes"
	"encoding/binary"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/activity"
)

const (
	watchMask = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_CREATE | unix.IN_DELETE |
		unix.IN_MOVED_FROM | unix.IN_MOVED_TO | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
	// Lets the kernel merge a burst of writes into one event.
	readPause = 10 * time.Millisecond
)

// touch is what events say about a path.
type touch struct {
	// Its content may differ although its size and time do not.
	written bool
	// It came or went, so all below it is in doubt.
	replaced bool
	at       time.Time
	// When it was first touched after it was last reported.
	since time.Time
	// When the changes can have been made.
	seen activity.Span
	// It was changed in a way that leaves no descriptor open.
	closed bool
	// A scan found it, so it may have changed later than `seen` says.
	unwatched bool
}

// watcher collects the paths that changed. The kernel queues an event before the call that caused it returns, so a
// drain sees everything that a finished command did.
type watcher struct {
	mu       sync.Mutex
	fd       int
	events   *os.File
	buffer   []byte
	folders  map[int]string
	touched  map[string]touch
	overflow bool
	// Some folder could not be watched, so only a scan finds every change.
	blind bool
	wake  chan<- struct{}
	// Paths whose events count for nothing.
	ignored *regexp.Regexp
	// When the queue of events was last found empty.
	emptyAt  time.Time
	unfollow func()
	history  history
}

func newWatcher(wake chan<- struct{}, ignored *regexp.Regexp) *watcher {
	w := &watcher{buffer: make([]byte, 64<<10), folders: map[int]string{}, touched: map[string]touch{}, wake: wake, ignored: ignored, emptyAt: time.Now()}
	w.history.unseen = map[string]bool{}
	var err error
	if w.fd, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC); err != nil {
		w.fd, w.blind = -1, true
		return w
	}
	w.events = os.NewFile(uintptr(w.fd), "inotify")
	w.unfollow = activity.Follow(func() { w.hasEvents() })
	if conn, err := w.events.SyscallConn(); err == nil {
		go conn.Read(func(uintptr) bool {
			time.Sleep(readPause)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.drain()
			return false
		})
	}
	return w
}

func (w *watcher) close() {
	if w.events != nil {
		w.unfollow()
		// A drain that is under way must not read a descriptor whose number has been given out again.
		w.mu.Lock()
		w.fd = -1
		w.mu.Unlock()
		w.events.Close()
	}
}

// add returns 0 for a folder that is not watched.
func (w *watcher) add(path, absolute string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	wd, err := unix.InotifyAddWatch(w.fd, absolute, watchMask)
	if err != nil {
		w.blind = w.blind || err == unix.ENOSPC || err == unix.ENOMEM
		if err != unix.ENOENT && err != unix.ENOTDIR {
			w.history.cannotSee(path)
		}
		return 0
	}
	// What was written in it until now made no event.
	w.history.note(path, false)
	w.folders[wd] = path
	return wd
}

// remove leaves alone a watch that moved with its folder and has been added under the new path.
func (w *watcher) remove(wd int, path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if current, ok := w.folders[wd]; ok && current == path {
		delete(w.folders, wd)
		_, _ = unix.InotifyRmWatch(w.fd, uint32(wd))
	}
}

// drain and mark need w.mu.
func (w *watcher) drain() {
	for {
		asked := time.Now()
		n, err := unix.Read(w.fd, w.buffer)
		if err == unix.EINTR {
			continue
		}
		if n <= 0 {
			w.emptyAt = asked
			return
		}
		now := time.Now()
		for rest := w.buffer[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			wd, mask := int(int32(binary.NativeEndian.Uint32(rest))), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
			name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
			rest = rest[end:]
			if mask&unix.IN_Q_OVERFLOW != 0 {
				w.overflow = true
				w.history.lose()
			}
			if mask&unix.IN_IGNORED != 0 {
				delete(w.folders, wd)
			}
			if parent, ok := w.folders[wd]; ok && len(name) > 0 {
				path := join(parent, string(name))
				w.history.note(path, mask&(unix.IN_MODIFY|unix.IN_ATTRIB|unix.IN_CLOSE_WRITE) != 0)
				w.mark(path, touch{
					written:  mask&unix.IN_ATTRIB == 0,
					replaced: mask&(unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE) != 0,
					at:       now,
					seen:     activity.Span{From: w.emptyAt, To: now},
					closed:   mask&(unix.IN_CLOSE_WRITE|unix.IN_ATTRIB) != 0,
				})
			}
		}
	}
}

func (w *watcher) mark(path string, t touch) {
	if w.ignored != nil && w.ignored.MatchString(path) {
		return
	}
	old := w.touched[path]
	since := t.at
	for _, earlier := range []time.Time{t.since, old.since} {
		if !earlier.IsZero() && earlier.Before(since) {
			since = earlier
		}
	}
	w.touched[path] = touch{
		written: old.written || t.written, replaced: old.replaced || t.replaced, closed: old.closed || t.closed,
		at: t.at, since: since, seen: old.seen.With(t.seen),
	}
	if owner, ok := ownerOf(path); ok && t.written && !strings.HasSuffix(path, "-shm") {
		w.mark(owner, touch{written: true, closed: true, at: t.at, seen: t.seen})
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *watcher) putBack(path string, t touch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mark(path, t)
}

func (w *watcher) isQuiet() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	return len(w.touched) == 0 && !w.overflow && !w.blind
}

func (w *watcher) hasEvents() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	return len(w.touched) > 0 || w.overflow
}

// hasRoom makes the watcher blind once it has that many watches.
func (w *watcher) hasRoom(budget int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.blind = w.blind || len(w.folders) >= budget
	return len(w.folders) < budget
}

// take hands over the paths that have been still, or restless, for a while, and whether events were lost.
func (w *watcher) take(still time.Duration) (taken map[string]touch, lost bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	all := w.touched
	w.touched = map[string]touch{}
	if still == 0 {
		lost, w.overflow = w.overflow || w.blind, false
		return all, lost
	}
	taken = map[string]touch{}
	limit := time.Now().Add(-still)
	for path, t := range all {
		busy := false
		for above := path; above != "" && !busy; above, _ = split(above) {
			busy = all[above].at.After(limit) && (above != path || time.Since(t.since) < restlessFor)
		}
		if busy {
			w.mark(path, t)
		} else {
			taken[path] = t
		}
	}
	return taken, false
}
