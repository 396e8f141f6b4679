// Package paths tells the host about the sandbox's files outside the project, for its hints.
package paths

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

// A folder's time is coarse, so one that is this fresh may stay the same through another change.
const coarseTime = 20 * time.Millisecond

// Register adds this package's routes.
func Register(server *wire.Server) {
	wire.Call(server, protocol.PathsNearest, func(_ context.Context, asked protocol.PathList) ([]string, error) {
		found := []string{}
		for _, path := range asked.Paths[:min(len(asked.Paths), protocol.MaxLookedUp)] {
			found = append(found, nearest(path))
		}
		return found, nil
	})
}

func nearest(path string) string {
	for path != filepath.Dir(path) {
		if _, err := os.Lstat(path); err == nil {
			break
		}
		path = filepath.Dir(path)
	}
	return path
}

type folder struct {
	path    string
	changed time.Time
	names   map[string]bool
}

// Strays finds what commands make in the home folder and beside the project. While they make nothing, a look costs one
// stat for each of those few folders.
type Strays struct {
	mu      sync.Mutex
	folders []*folder
}

// NewStrays takes what is there now as known.
func NewStrays(home, workspace string) *Strays {
	s := &Strays{folders: []*folder{{path: home}}}
	for path := filepath.Dir(workspace); !slices.Contains([]string{".", "/", "/tmp", "/var/tmp"}, path); path = filepath.Dir(path) {
		// No write succeeds above the home folder.
		if !strings.HasPrefix(home+"/", path+"/") {
			s.folders = append(s.folders, &folder{path: path})
		}
	}
	s.Take()
	return s
}

// Take gives what is new since the last time. Names that start with a dot are the tools' own.
func (s *Strays) Take() (found []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.folders {
		info, err := os.Stat(f.path)
		if err != nil || !info.IsDir() || info.ModTime().Equal(f.changed) {
			continue
		}
		if time.Since(info.ModTime()).Abs() > coarseTime {
			f.changed = info.ModTime()
		}
		entries, _ := os.ReadDir(f.path)
		names := map[string]bool{}
		for _, entry := range entries {
			name := entry.Name()
			names[name] = true
			if !f.names[name] && name[0] != '.' && utf8.ValidString(name) && len(found) < protocol.MaxStrays {
				found = append(found, filepath.Join(f.path, name))
			}
		}
		f.names = names
	}
	return found
}
