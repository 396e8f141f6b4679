package watch

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
)

type decoy struct {
	protocol.DecoyFile
	file *os.File
}

// decoys costs other files nothing: no open is filtered.
type decoys struct {
	reports *reports
	mu      sync.Mutex
	planted []*decoy
	// look reports the reads that have not been reported yet. It runs under mu.
	look func()
}

// plant leaves alone any other file that is at a decoy's path, and returns the paths that hold a decoy.
func (d *decoys) plant(home string, files []protocol.DecoyFile) []string {
	paths := []string{}
	root, err := os.OpenRoot(home)
	if err != nil {
		return paths
	}
	defer root.Close()
	for _, wanted := range files {
		_ = root.MkdirAll(filepath.Dir(wanted.Path), 0o700)
		if file, err := root.OpenFile(wanted.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, err = file.WriteString(wanted.Content)
			if file.Close() != nil || err != nil {
				_ = root.Remove(wanted.Path)
			}
		}
		// An earlier command may have left a pipe here.
		file, err := root.OpenFile(wanted.Path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		if planted := (&decoy{wanted, file}); planted.intact() {
			d.planted, paths = append(d.planted, planted), append(paths, wanted.Path)
		} else {
			file.Close()
		}
	}
	return paths
}

// intact is false once the user has put a key of their own there.
func (d *decoy) intact() bool {
	content, _ := io.ReadAll(io.NewSectionReader(d.file, 0, int64(len(d.Content))+1))
	return string(content) == d.Content
}

// watch returns the name of the mechanism that it found.
func (d *decoys) watch() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.watchLeases() {
		return protocol.ReadsSeenLease
	}
	if d.watchAccess() {
		return protocol.ReadsSeenInotify
	}
	return protocol.ReadsSeenNone
}

func (d *decoys) check() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.look != nil {
		d.look()
	}
}

func (d *decoys) report(read *decoy, pid int, guessed bool) {
	if !read.isReader(pid) {
		d.reports.add(pid, protocol.Finding{Kind: protocol.FindingKindDecoy, Target: read.Path, Guessed: guessed})
	}
}

func (d *decoy) isReader(pid int) bool {
	return slices.Contains(d.Readers, child.ProgramOf(pid))
}
