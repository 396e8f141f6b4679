package files

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/activity"
	"bulkhead/guest/protocol"
)

const (
	// File times come from a clock that ticks this coarsely at worst.
	clockTick = 20 * time.Millisecond
	// Between barriers a path waits until it has been still, and a large file waits longer.
	stillFor      = 150 * time.Millisecond
	largeStillFor = 3 * time.Second
	largeBytes    = 8 << 20
	// A log or a database that is never still is reported this often, and a large one only as this rate allows.
	restlessFor            = time.Second
	restlessBytesPerSecond = 4 << 20
)

// node is a path as the host last heard of it.
type node struct {
	entry
	children map[string]*node
	wd       int
}

type tree struct {
	root     string
	top      *node
	watch    *watcher
	packages *packages
	rules    protocol.SkipRules
	git      *regexp.Regexp
	patterns []*regexp.Regexp
	// When the last complete look began.
	checked time.Time
}

func (t *tree) absolute(path string) string { return t.root + "/" + path }

func (t *tree) find(path string) *node {
	if path == "" {
		return t.top
	}
	parent, name := split(path)
	if above := t.find(parent); above != nil {
		return above.children[name]
	}
	return nil
}

func (t *tree) skips(path string) bool {
	if _, inside, ok := strings.Cut("/"+path, "/.git/"); ok {
		return t.git.MatchString(withinGitFolder(t.absolute(strings.TrimSuffix(path, inside)), inside))
	}
	parent, name := split(path)
	exists := func(sibling string) bool { return unix.Access(t.absolute(join(parent, sibling)), unix.F_OK) == nil }
	beside, named := t.rules.Names[name]
	matches := named && (len(beside) == 0 || slices.ContainsFunc(beside, exists)) ||
		slices.ContainsFunc(t.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(path) })
	return matches && !slices.Contains(t.rules.Except, path)
}

// withinGitFolder gives a path's name in the innermost git folder: a linked worktree's or a submodule's lies in another.
// A submodule's name may hold slashes, so its folder is known by its HEAD.
func withinGitFolder(top, path string) string {
	if !strings.HasPrefix(path, "worktrees/") && !strings.HasPrefix(path, "modules/") {
		return path
	}
	for at := strings.IndexByte(path, '/') + 1; at < len(path); at++ {
		if path[at] == '/' && unix.Access(top+path[:at]+"/HEAD", unix.F_OK) == nil {
			return withinGitFolder(top+path[:at+1], path[at+1:])
		}
	}
	return path
}

// forget drops a path and all below it, and reports each as gone.
func (t *tree) forget(above *node, path string, report func(string, entry)) {
	_, name := split(path)
	known := above.children[name]
	if known == nil {
		return
	}
	for child := range known.children {
		t.forget(known, join(path, child), report)
	}
	t.watch.remove(known.wd, path)
	delete(above.children, name)
	report(path, entry{})
}

// pass is one look for changes.
type pass struct {
	*tree
	report func(path string, e entry)
	live   bool
	// No command has run yet, so folders may be made readable.
	opening bool
	// After lost events: a file that changed later than this counts as written.
	suspectAfter int64
	reported     map[string]bool
	// What led to the path that is being visited.
	cause touch
	// The files as the host has just seen them, in an opening pass.
	preview map[string]entry
}

func (p *pass) look(at int, name, path string) (entry, int64, error) {
	if found := p.preview[path]; found.kind == file {
		return found, 0, nil
	}
	return look(at, name)
}

func (p *pass) tell(path string, e entry) {
	if p.reported != nil {
		p.reported[path] = true
	}
	p.report(path, e)
}

func (p *pass) visit(above *node, at int, name, path string, t touch, deep bool) {
	parent, base := split(path)
	if base == ".git" {
		p.watch.cannotSee(parent)
	}
	if p.skips(path) {
		p.watch.cannotSee(path)
		if p.opening && strings.HasSuffix(path, ".lock") && strings.Contains("/"+path, "/.git/") {
			// No git is running yet, so one that was killed left this.
			_ = unix.Unlink(p.absolute(path))
		}
		p.forget(above, path, func(string, entry) {})
		p.packages.meet(path, p.opening, t)
		return
	}
	found, changedAt, err := p.look(at, name, path)
	if err != nil || p.reported[path] {
		return
	}
	if t.unwatched && found.kind == absent {
		t.seen = t.seen.With(activity.Span{To: time.Now()})
	} else if t.unwatched {
		t.seen = t.seen.With(activity.Span{To: time.Unix(0, changedAt).Add(clockTick)})
	}
	p.cause = t
	if owner, ok := ownerOf(path); ok && found.kind == file && isDatabase(p.absolute(owner)) {
		p.forget(above, path, func(string, entry) {})
		p.visitSidecar(path, owner, found, t.written || p.suspectAfter != 0 && changedAt >= p.suspectAfter)
		return
	}
	known := above.children[base]
	if p.live && p.isUnfinished(path, known, found, changedAt, t) {
		t.written = true
		p.watch.putBack(path, t)
		return
	}
	if known != nil && known.kind != found.kind {
		p.forget(above, path, func(gone string, e entry) {
			if gone != path || found.kind == absent {
				p.tell(gone, e)
			}
		})
		known = nil
	}
	if found.kind == absent {
		return
	}
	if known == nil {
		known = &node{}
		above.children[base] = known
	}
	if known.kind == folder && known.mode&0o500 != 0o500 && found.mode&0o500 == 0o500 {
		// What changed in it could not be looked at while it was closed.
		t.replaced = true
	}
	suspect := p.suspectAfter != 0 && changedAt >= p.suspectAfter
	if known.entry != found || (found.kind == file && (t.written || suspect)) {
		known.entry = found
		p.tell(path, found)
	}
	if found.kind == folder && (deep || t.replaced || known.wd == 0) {
		if p.opening && found.mode&0o500 != 0o500 {
			_ = unix.Chmod(p.absolute(path), uint32(found.mode|0o500))
		}
		p.scan(known, path, touch{written: t.replaced, replaced: t.replaced, seen: t.seen, unwatched: true})
	}
}

// isUnfinished keeps back what is still being written, unless it is a log or a database, which may never be finished.
func (p *pass) isUnfinished(path string, known *node, found entry, changedAt int64, t touch) bool {
	large := found.size > largeBytes && time.Since(time.Unix(0, changedAt)) < largeStillFor
	if !large && time.Since(t.at) >= stillFor {
		return false
	}
	waited := time.Since(t.since)
	if found.kind != file || t.since.IsZero() || waited < restlessFor || waited.Seconds()*restlessBytesPerSecond < float64(found.size) {
		return true
	}
	return known != nil && found.size <= known.size && !isDatabase(p.absolute(path))
}

// visitSidecar reports the database in its stead. A listing has no content, so there it is the sign of a possible change.
func (p *pass) visitSidecar(path, owner string, found entry, written bool) {
	if strings.HasSuffix(path, "-shm") || found.size == 0 {
		return
	}
	if p.opening {
		p.tell(path, found)
	} else if written {
		p.visitPath(owner, touch{written: true, closed: true, seen: p.cause.seen})
	}
}

// scan watches a folder before it reads it, so that nothing falls between the two.
func (p *pass) scan(known *node, path string, t touch) {
	if known.children == nil {
		known.children = map[string]*node{}
	}
	if wd := p.watch.add(path, p.absolute(path)); wd != known.wd {
		p.watch.remove(known.wd, path)
		known.wd = wd
	}
	at, err := unix.Open(p.absolute(path), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	opened := os.NewFile(uintptr(at), path)
	defer opened.Close()
	names, err := opened.Readdirnames(-1)
	if err != nil {
		return
	}
	names = slices.AppendSeq(names, maps.Keys(known.children))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		p.visit(known, at, name, join(path, name), t, true)
	}
}

// changes reports what differs from what the host last heard, and the paths in `again` whatever their state.
func (t *tree) changes(live bool, again []string, report func(string, entry, touch)) {
	began, still := time.Now(), time.Duration(0)
	if live {
		still = stillFor
	}
	touched, lost := t.watch.take(still)
	activity.CatchUp()
	p := &pass{tree: t, live: live, reported: map[string]bool{}}
	p.report = func(path string, e entry) { report(path, e, p.cause) }
	for _, path := range again {
		touched[path] = touch{written: true, replaced: touched[path].replaced, closed: true, seen: touched[path].seen}
	}
	for _, path := range slices.Sorted(maps.Keys(touched)) {
		p.visitPath(path, touched[path])
	}
	if lost {
		p.suspectAfter = t.checked.Add(-clockTick).UnixNano()
		p.scan(t.top, "", touch{seen: activity.Span{From: t.checked, To: t.checked}, unwatched: true})
	}
	p.cause = touch{}
	for _, path := range again {
		if known := t.find(path); p.reported[path] {
			continue
		} else if known != nil && known.kind != file {
			p.tell(path, known.entry)
		} else if found, _, err := look(unix.AT_FDCWD, t.absolute(path)); err == nil && found.kind == absent {
			p.tell(path, found)
		}
	}
	p.recheckPackedRefs()
	if !live {
		t.checked = began
	}
}

func (p *pass) visitPath(path string, t touch) {
	parent, _ := split(path)
	if above := p.find(parent); above != nil && above.children != nil {
		p.visit(above, unix.AT_FDCWD, p.absolute(path), path, t, false)
	}
}

var looseRef = regexp.MustCompile(`^(.*?)/refs/`)

// Git packs a ref before it removes the loose one. Looking at the pack last keeps that from reading as a deletion.
func (p *pass) recheckPackedRefs() {
	packs := map[string]bool{}
	for path := range p.reported {
		if match := looseRef.FindStringSubmatch(path); match != nil {
			packs[match[1]+"/packed-refs"] = true
		}
	}
	for path := range packs {
		delete(p.reported, path)
		p.visitPath(path, touch{})
	}
}
