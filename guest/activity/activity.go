// Package activity knows when each command's processes ran. inotify does not say who changed a file, but a command
// that slept all the while cannot have. This serves the history, never enforcement.
package activity

import (
	"slices"
	"sync"
	"time"

	"bulkhead/guest/protocol"
)

const (
	// While commands overlap they are looked at this often: less often as they age, and among many processes.
	leastPause, mostPause = 50 * time.Millisecond, time.Second
	ageForPause           = 40
	pauseForProcess       = 5 * time.Millisecond
	// The kernel books a running process's time this late at worst.
	bookingDelay = 10 * time.Millisecond
	maxSpans     = 64
	keptFor      = time.Minute
)

// Span is a stretch of time. The zero one is unknown.
type Span struct{ From, To time.Time }

// With covers both.
func (s Span) With(other Span) Span {
	if s.From.IsZero() || !other.From.IsZero() && other.From.Before(s.From) {
		s.From = other.From
	}
	if other.To.After(s.To) {
		s.To = other.To
	}
	return s
}

func (s Span) overlaps(other Span) bool { return s.To.After(other.From) && other.To.After(s.From) }

// A group is the processes of one command, or those that it left running.
type group struct {
	id      string
	born    time.Time
	running bool
	alive   bool
	ran     []Span
}

func (g *group) ranIn(span Span) {
	if span.From.Before(g.born) {
		span.From = g.born
	}
	if last := len(g.ran) - 1; last >= 0 && !span.From.After(g.ran[last].To) {
		g.ran[last].To = span.To
	} else if g.ran = append(g.ran, span); len(g.ran) > maxSpans {
		g.ran = slices.Replace(g.ran, 0, 2, g.ran[0].With(g.ran[1]))
	}
}

var (
	mu       sync.Mutex
	groups   []*group
	lookedAt time.Time
	begunAt  time.Time
	timer    *time.Timer
	watchers sync.Map
)

// Follow has a watcher read its events around each look, so that an event is dated to one side of it.
func Follow(drain func()) (stop func()) {
	watchers.Store(&drain, nil)
	return func() { watchers.Delete(&drain) }
}

// step makes a change between two readings of every watcher.
func step(change func()) {
	drain := func(each, _ any) bool { (*each.(*func()))(); return true }
	watchers.Range(drain)
	mu.Lock()
	change()
	schedule()
	mu.Unlock()
	watchers.Range(drain)
}

// Begin comes before a command's first process starts, or before a shell runs a line.
func Begin(id string) {
	step(func() {
		look(slices.ContainsFunc(groups, isAlive))
		begunAt = time.Now()
		groups = slices.DeleteFunc(groups, func(g *group) bool {
			return !g.alive && (len(g.ran) == 0 || time.Since(g.ran[len(g.ran)-1].To) > keptFor)
		})
		begun := &group{id: id, born: begunAt, running: true, alive: true}
		begun.ranIn(Span{begunAt, begunAt})
		groups = append(groups, begun)
	})
}

// Lead names the first process of a command that has begun.
func Lead(id string, pid int) {
	mu.Lock()
	defer mu.Unlock()
	processes[pid] = &process{group: runningAs(id)}
}

// End parts a command from what it leaves running, which keeps its id.
func End(id string) { end(id, id, 0) }

// EndLine leaves the id to the shell's next line. Until then the shell counts for nothing.
func EndLine(id string, shell int) { end(id, "", shell) }

func end(id, leftID string, shell int) {
	step(func() {
		ended := runningAs(id)
		if ended == nil {
			return
		}
		look(true)
		now := time.Now()
		ended.ranIn(Span{now.Add(-bookingDelay), now})
		ended.running, ended.alive = false, false
		left := &group{id: leftID, born: now}
		for pid, p := range processes {
			if pid == shell {
				p.group = nil
			} else if p.group == ended {
				p.group, left.alive = left, true
			}
		}
		if left.alive {
			groups = append(groups, left)
		}
	})
}

// CatchUp comes before questions about what has just happened.
func CatchUp() { step(func() { look(overlapping()) }) }

// During gives the ids of the commands that ran in a span, the oldest first. An empty id stands for no command.
func During(span Span) (ids []string) {
	mu.Lock()
	defer mu.Unlock()
	for _, g := range groups {
		if !span.From.IsZero() && slices.ContainsFunc(g.ran, span.overlaps) && !slices.Contains(ids, g.id) {
			ids = append(ids, g.id)
		}
	}
	return ids[max(0, len(ids)-protocol.MaxMakers):]
}

// Owns says whether a process belongs to the command with this id.
func Owns(id string, pid int) bool {
	mu.Lock()
	defer mu.Unlock()
	p := processes[pid]
	return p != nil && p.group != nil && p.group.id == id
}

func isAlive(g *group) bool { return g.alive }

func runningAs(id string) *group {
	if at := slices.IndexFunc(groups, func(g *group) bool { return g.running && g.id == id }); at >= 0 {
		return groups[at]
	}
	return nil
}

// overlapping says that there is a command, and something to tell it from.
func overlapping() bool {
	alive, running := 0, false
	for _, g := range groups {
		if g.alive {
			alive, running = alive+1, running || g.running
		}
	}
	return running && alive > 1
}

// look notes who has run since the last look. Unless it looks closely, that is everyone.
func look(closely bool) {
	began := time.Now()
	span := Span{From: lookedAt}
	var ran []*group
	if closely {
		ran, span.From = whoRan(), lookedAt.Add(-bookingDelay)
	}
	span.To = time.Now()
	for _, g := range groups {
		if closely && slices.Contains(ran, g) || !closely && g.alive {
			g.ranIn(span)
		}
	}
	lookedAt = began
}

func schedule() {
	if timer != nil {
		timer.Stop()
	}
	if overlapping() {
		pause := max(leastPause, time.Since(begunAt)/ageForPause, time.Duration(len(processes))*pauseForProcess)
		timer = time.AfterFunc(min(pause, mostPause), CatchUp)
	}
}
