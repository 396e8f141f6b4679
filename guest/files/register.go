// Package files keeps the sandbox's copy of the project: it reports what changed, and writes what the host sends.
package files

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

// The marker names the copy, so that the host can tell it from a foreign one. It lies in the home, where
// any command may delete it, so only another marker disowns a copy.
const markerFile = ".bulkhead-copy"

var errClosed = errors.New("the copy is not open")

type service struct {
	server *wire.Server
	root   string
	// One request at a time.
	mu       sync.Mutex
	tree     *tree
	marker   string
	maxBytes int64
	// The last report, until the host confirms that it arrived.
	unconfirmed []string
	wake        chan struct{}
	announced   atomic.Bool
}

// Register adds this package's routes.
func Register(server *wire.Server) {
	setup = &server.Setup
	all := &copies{server: server}
	wire.Stream(server, protocol.FilesOpen, serial(all, (*service).open))
	wire.Stream(server, protocol.FilesCollect, serial(all, (*service).collect))
	wire.Stream(server, protocol.FilesWrite, serial(all, (*service).write))
	wire.Stream(server, protocol.FilesBusy, serial(all, (*service).busy))
	wire.Stream(server, protocol.FilesFetch, serial(all, (*service).fetch))
	wire.Stream(server, protocol.FilesRead, serial(all, (*service).read))
	wire.Stream(server, protocol.FilesPack, pack)
	server.CountsForSettled(all.settled)
	server.AtSetup(all.serveMonitor)
}

// settled says that a collection would report nothing and mend nothing.
func (s *service) settled() bool {
	if !s.mu.TryLock() {
		return false
	}
	defer s.mu.Unlock()
	return s.tree == nil || s.tree.watch.isQuiet() && s.tree.packages.isQuiet() && unix.Access(s.markerPath(), unix.F_OK) == nil
}

// announce tells the host, once for each collection, that there is something to collect.
func (s *service) announce() {
	for range s.wake {
		time.Sleep(stillFor)
		s.mu.Lock()
		s.tree.watch.mu.Lock()
		waiting := len(s.tree.watch.touched) > 0
		s.tree.watch.mu.Unlock()
		s.mu.Unlock()
		if waiting && !s.announced.Swap(true) {
			wire.Emit(s.server, protocol.FilesChanged, struct{}{})
		}
	}
}

// open lists the copy and starts to watch it. A copy with another marker is left as it is, for the host to judge.
// The request may hold a preview of the files, and the digests that the host expects of folders.
func (s *service) open(params protocol.OpenParams, stream *wire.Duplex) error {
	if s.tree != nil {
		s.tree.watch.close()
		s.tree.packages.close()
	}
	packages, err := newPackages(s.root, params.Skip)
	if err != nil {
		return err
	}
	t := &tree{root: s.root, top: &node{}, watch: newWatcher(s.wake, nil), packages: packages, rules: params.Skip, checked: time.Now()}
	s.tree, s.marker, s.maxBytes, s.unconfirmed = t, params.Marker, params.MaxBytes, nil
	for _, source := range append(params.Skip.Patterns, params.Skip.Git) {
		pattern, err := regexp.Compile(source)
		if err != nil {
			return err
		}
		t.patterns = append(t.patterns, pattern)
	}
	t.git, t.patterns = t.patterns[len(t.patterns)-1], t.patterns[:len(t.patterns)-1]
	out := newSender(stream, 0)
	// The host makes its digests while the copy is being scanned.
	told := sync.OnceValue(func() map[string]entry { return readEntries(bufio.NewReaderSize(stream, 32<<10)) })
	defer told()
	found := &listing{sums: map[string]digested{}}
	p := &pass{tree: t, report: found.add, opening: true}
	if s.server.Setup.Traits.SparesFileCalls {
		p.preview = told()
	}
	_ = os.Chmod(t.root, 0o755)
	if params.Adopt {
		p.report = func(string, entry) {}
		if err := s.writeMarker(); err != nil {
			return err
		}
	} else if marker, err := s.readMarker(); params.Marker == "" || err == nil && marker != params.Marker {
		if err := s.disown(params); err != nil {
			return err
		}
		return out.done(protocol.FilesSummary{Fresh: true})
	}
	_ = removeAll(t.absolute(scratch))
	p.scan(t.top, "", touch{})
	found.send(out, told())
	// An idle guest allocates too little to ever collect what the scan left.
	time.AfterFunc(time.Second, debug.FreeOSMemory)
	return out.done(protocol.FilesSummary{Scanning: t.watch.blind})
}

func (s *service) disown(params protocol.OpenParams) error {
	children, err := os.ReadDir(s.tree.root)
	if _, changed, _ := look(unix.AT_FDCWD, s.tree.root); len(children) > 0 && changed/1e6 == params.ProjectChanged {
		return errors.New("the project itself is mounted where its copy belongs")
	}
	if !params.Empty {
		return err
	}
	_ = removeAll(s.markerPath())
	for _, child := range children {
		// What stays is a mount.
		_ = removeAll(s.tree.absolute(child.Name()))
	}
	return err
}

func (s *service) markerPath() string { return filepath.Join(s.server.Setup.Home, s.markerName()) }

// readMarker fails for anything but a readable file.
func (s *service) readMarker() (string, error) {
	marker, err := os.OpenFile(s.markerPath(), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer marker.Close()
	found, err := io.ReadAll(io.LimitReader(marker, 256))
	return string(found), err
}

func (s *service) isMarked() bool {
	found, _ := s.readMarker()
	return found == s.marker
}

// writeMarker leaves none rather than half of one, which would disown the copy.
func (s *service) writeMarker() error {
	err := os.WriteFile(s.markerPath(), []byte(s.marker), 0o600)
	if err != nil {
		_ = os.Remove(s.markerPath())
	}
	return err
}

// A sandbox with a kernel of its own, if it is killed, loses its page cache, and a file that fell back to older content would read as an edit.
func (s *service) flush() {
	if !s.server.Setup.Traits.FlushesCopy {
		return
	}
	if root, err := os.Open(s.tree.root); err == nil {
		_ = unix.Syncfs(int(root.Fd()))
		root.Close()
	}
}

// collect sends every change with its content. The request names paths to send whether they changed or not.
func (s *service) collect(params protocol.CollectParams, stream *wire.Duplex) error {
	if s.tree == nil {
		return errClosed
	}
	again, err := readPaths(stream)
	if err != nil {
		return err
	}
	if params.Repeat {
		again = append(s.unconfirmed, again...)
	}
	s.unconfirmed = nil
	s.announced.Store(false)
	out := s.contentSender(stream, params.Room)
	by := &makers{out: out}
	s.tree.changes(params.Live, again, func(path string, e entry, cause touch) {
		s.unconfirmed = append(s.unconfirmed, path)
		by.tell(s.tree.absolute(path), cause)
		if source := s.tree.absolute(path); e.kind != file || e.size%leastPage != 0 || !isDatabase(source) {
			out.send(path, source, e)
		} else if !out.sendDatabase(path, source, s.server.Setup.Home, e) {
			s.tree.watch.putBack(path, touch{written: true, closed: true, at: time.Now(), seen: cause.seen})
		}
	})
	if len(s.unconfirmed) > 0 {
		s.flush()
	}
	if !s.isMarked() {
		_ = removeAll(s.markerPath())
		_ = s.writeMarker()
	}
	summary := protocol.FilesSummary{Scanning: s.tree.watch.blind}
	if !params.Live {
		summary.Packages, summary.PackagesBy = s.tree.packages.take()
	}
	return out.done(summary)
}

func (s *service) write(params protocol.WriteParams, stream *wire.Duplex) error {
	if s.tree == nil {
		return errClosed
	}
	b := &batch{tree: s.tree, in: bufio.NewReaderSize(stream, 32<<10), seeding: params.Seeding, folders: map[string]bool{}}
	if params.Unconfirmed {
		b.unheard = make(map[string]bool, len(s.unconfirmed))
		for _, path := range s.unconfirmed {
			b.unheard[path] = true
		}
	}
	if err := b.run(); err != nil {
		return err
	}
	s.flush()
	return newSender(stream, 0).done(protocol.FilesSummary{Failures: b.failures, Free: freeBytes(s.tree.root)})
}

// fetch sends a whole folder, private or not, or the whole copy without its private folders.
func (s *service) fetch(params protocol.FetchParams, stream *wire.Duplex) error {
	if s.tree == nil {
		return errClosed
	}
	out := s.contentSender(stream, params.Room)
	_ = filepath.WalkDir(s.tree.absolute(params.Folder), func(source string, _ fs.DirEntry, walkErr error) error {
		path := strings.TrimPrefix(source, s.tree.root+"/")
		found, _, err := look(unix.AT_FDCWD, source)
		if err != nil || walkErr != nil || path == "" {
			return out.err
		}
		if params.Folder == "" && found.kind == folder {
			if !strings.Contains("/"+path, "/.git/") && s.tree.skips(path) {
				return fs.SkipDir
			}
			_ = os.Chmod(source, 0o700)
		} else if params.Folder == "" && found.kind == file && found.mode&0o400 == 0 {
			_ = os.Chmod(source, 0o600)
		}
		out.send(path, source, found)
		return out.err
	})
	return out.done(protocol.FilesSummary{})
}
