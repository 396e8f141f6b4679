package files

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"bulkhead/guest/activity"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

// For a kernel that does not say, as gVisor's.
const usualWatchLimit = 1 << 17

// packages notes where the folders of installed packages change. It keeps nothing of their files, and never announces.
type packages struct {
	root           string
	folder, caches *regexp.Regexp
	// The folders that are watched already.
	known map[string]bool
	// Made with the first folder.
	watch *watcher
	// The project's own watches, and the user's, come from the same allowance.
	budget int
	// The first walks, which no start waits for.
	walking sync.WaitGroup
}

func newPackages(root string, rules protocol.SkipRules) (*packages, error) {
	folder, err := regexp.Compile(rules.Packages)
	if err != nil {
		return nil, err
	}
	caches, err := regexp.Compile(rules.Caches)
	return &packages{root: root, folder: folder, caches: caches, known: map[string]bool{}}, err
}

// meet takes each private folder that the project's tree comes upon.
func (p *packages) meet(path string, opening bool, t touch) {
	if !p.folder.MatchString(path) {
		return
	}
	// A folder's own watches see what is written in it.
	if found, _, _ := look(unix.AT_FDCWD, p.root+"/"+path); p.known[path] && !t.replaced && (found.kind == folder || !t.written) {
		return
	}
	if p.watch == nil {
		p.watch, p.budget = newWatcher(nil, p.caches), watchLimit()/4
	}
	p.known[path] = true
	if !opening {
		p.watch.putBack(path, touch{seen: t.seen})
		return
	}
	began := time.Now().UnixNano()
	p.watch.add(path, p.root+"/"+path)
	p.walking.Add(1)
	go func() {
		defer p.walking.Done()
		p.watchBelow(path, began)
	}()
}

func watchLimit() int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return limit
	}
	return usualWatchLimit
}

// watchBelow goes level by level, so that the top, which every installer writes to, is watched whatever the budget.
// With `since`, a folder that changed between then and its watch counts as touched.
func (p *packages) watchBelow(top string, since int64) {
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		path, absolute := queue[0], p.root+"/"+queue[0]
		if !p.folder.MatchString(path) && !p.watch.hasRoom(p.budget) {
			return
		}
		if p.watch.add(path, absolute) == 0 {
			continue
		}
		if _, changed, _ := look(unix.AT_FDCWD, absolute); since != 0 && changed >= since {
			p.watch.putBack(path, touch{})
		}
		children, _ := os.ReadDir(absolute)
		for _, child := range children {
			if below := join(path, child.Name()); child.IsDir() && !p.caches.MatchString(below) {
				queue = append(queue, below)
			}
		}
	}
}

func (p *packages) isQuiet() bool { return p.watch == nil || !p.watch.hasEvents() }

func (p *packages) close() {
	if p.watch != nil {
		p.walking.Wait()
		p.watch.close()
	}
}

// take gives the outermost paths that were touched and the commands that may have done it, and watches the new folders.
func (p *packages) take() (paths, by []string) {
	if p.isQuiet() {
		return nil, nil
	}
	p.walking.Wait()
	touched, lost := p.watch.take(0)
	// Nothing says when a folder that has no watch yet was last changed.
	seen := activity.Span{To: time.Now()}
	for path, t := range touched {
		seen = seen.With(t.seen)
		covered := false
		for above, _ := split(path); above != "" && !covered; above, _ = split(above) {
			_, covered = touched[above]
		}
		if !covered {
			paths = append(paths, path)
			lost = lost || !utf8.ValidString(path)
		}
	}
	if lost || len(paths) > protocol.MaxTouchedPackages {
		paths = slices.Sorted(maps.Keys(p.known))
		paths = paths[:min(len(paths), protocol.MaxTouchedPackages)]
	}
	for _, path := range paths {
		p.watchBelow(path, 0)
	}
	return paths, activity.During(seen)
}

// read answers about the paths that the request names, private or not.
func (s *service) read(params protocol.ReadParams, stream *wire.Duplex) error {
	if s.tree == nil {
		return errClosed
	}
	paths, err := readPaths(stream)
	if err != nil {
		return err
	}
	out := s.contentSender(stream, params.Room)
	for _, path := range paths {
		source := s.tree.absolute(path)
		if params.What == "listing" {
			s.list(source, out)
		} else if found, _, err := look(unix.AT_FDCWD, source); err != nil || found.kind != file {
			continue
		} else if params.What == "content" {
			out.send(path, source, found)
		} else {
			found.target = digestOf(source)
			out.describe(path, found)
		}
	}
	return out.done(protocol.FilesSummary{})
}

func (s *service) list(top string, out *sender) {
	_ = filepath.WalkDir(top, func(source string, _ fs.DirEntry, walkErr error) error {
		found, _, err := look(unix.AT_FDCWD, source)
		if err != nil || walkErr != nil && found.kind != absent {
			// What is missing from a listing reads as deleted.
			found = entry{kind: unreadable}
		}
		if found.kind != absent {
			out.describe(strings.TrimPrefix(source, s.tree.root+"/"), found)
		}
		return out.err
	})
}

// digestOf is empty for a file that cannot be read.
func digestOf(source string) string {
	content, err := os.OpenFile(source, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer content.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, content); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func readPaths(stream io.Reader) (paths []string, err error) {
	for {
		path, _, _, err := readEntry(stream)
		if err == io.EOF {
			return paths, nil
		} else if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
}
