package files

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

// scratch holds a file until it is whole. It ignores itself, so git never lists it.
const scratch = protocol.Scratch

var (
	errChanged = errors.New(protocol.ChangedInside)
	errDropped = errors.New(protocol.UnreadableOutside)
)

type operation struct {
	index int
	path  string
	entry
	force     bool
	locked    bool
	temporary string
}

// batch carries out one stream of the host's edits.
type batch struct {
	*tree
	in *bufio.Reader
	// The first copy: nothing is there, runs or is watched.
	seeding  bool
	folders  map[string]bool
	unheard  map[string]bool
	scratch  string
	locked   []operation
	failures []protocol.EditFailure
	writers  writers
	// The paths that stay as they are for an open file's sake.
	waiting []string
}

func (b *batch) run() error {
	defer func() {
		if b.scratch != "" {
			os.RemoveAll(b.scratch)
		}
	}()
	for index := 0; ; index++ {
		path, e, flags, err := readEntry(b.in)
		if err == io.EOF {
			b.commitLocked()
			return nil
		} else if err != nil {
			return err
		}
		op := operation{index: index, path: path, entry: e, force: flags&protocol.EntryFlagForce != 0}
		var failed error
		if e.kind == file {
			if failed, err = b.receive(&op); err != nil {
				return err
			}
		}
		switch {
		case failed != nil || (b.seeding && e.kind == file):
		case flags&protocol.EntryFlagLocked != 0 && !b.seeding:
			op.locked = true
			b.locked = append(b.locked, op)
		default:
			failed = b.apply(op)
		}
		b.fail(op, failed)
	}
}

func (b *batch) fail(op operation, err error) {
	var errno unix.Errno
	if errors.As(err, &errno) {
		err = errno
	}
	if err != nil {
		b.failures = append(b.failures, protocol.EditFailure{Index: op.index, Error: err.Error()})
	}
}

// receive reads a file's frames to their end, even when it cannot keep them.
func (b *batch) receive(op *operation) (failed, broken error) {
	if b.seeding {
		op.temporary = b.absolute(op.path)
		failed = b.makeParents(op.path, true)
	} else {
		op.temporary = b.makeScratch() + "/" + strconv.Itoa(op.index)
	}
	var out *os.File
	if failed == nil {
		out, failed = os.OpenFile(op.temporary, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o600)
	}
	endsInHole := false
	for {
		kind, payload, err := wire.ReadFrame(b.in, protocol.FileChunkBytes)
		if err != nil {
			out.Close()
			return nil, io.ErrUnexpectedEOF
		}
		if kind == protocol.FileFrameEnd {
			if len(payload) > 0 {
				failed = errDropped
			}
			break
		}
		if endsInHole = kind == protocol.FileFrameHole; failed == nil && endsInHole {
			_, failed = out.Seek(int64(binary.BigEndian.Uint32(payload)), io.SeekCurrent)
		} else if failed == nil {
			_, failed = out.Write(payload)
		}
	}
	if failed == nil && endsInHole {
		size, _ := out.Seek(0, io.SeekCurrent)
		failed = out.Truncate(size)
	}
	if out == nil {
		return failed, nil
	}
	mtime := time.UnixMicro(op.mtime)
	if failed = errors.Join(failed, out.Chmod(fs.FileMode(op.mode)), out.Close(), os.Chtimes(op.temporary, mtime, mtime)); failed != nil {
		os.Remove(op.temporary)
	}
	return failed, nil
}

// makeScratch prefers a place in .git, which watchers and searches skip. A command may delete it at any time.
func (b *batch) makeScratch() string {
	if b.scratch != "" && unix.Access(b.scratch, unix.F_OK) == nil {
		return b.scratch
	}
	b.scratch = b.absolute(".git/" + scratch)
	if found, _, _ := look(unix.AT_FDCWD, b.absolute(".git")); found.kind != folder || os.MkdirAll(b.scratch, 0o700) != nil {
		b.scratch = b.absolute(scratch)
		_ = whileWritable(b.root, func() error { return os.Mkdir(b.scratch, 0o700) })
		_ = os.WriteFile(b.scratch+"/.gitignore", []byte("*\n"), 0o600)
	}
	return b.scratch
}

// makeParents follows no link: a command may have put one where the host has a folder.
func (b *batch) makeParents(path string, create bool) error {
	parent, _ := split(path)
	if parent == "" || b.folders[parent] {
		return nil
	}
	if err := b.makeParents(parent, create); err != nil {
		return err
	}
	found, _, err := look(unix.AT_FDCWD, b.absolute(parent))
	if err == nil && found.kind == absent && create {
		err = os.Mkdir(b.absolute(parent), 0o755)
	} else if err == nil && found.kind != folder {
		err = errChanged
	}
	b.folders[parent] = err == nil
	return err
}

// changed says whether a command did something to the path that the host has not heard of. It needs the watcher's lock.
func (b *batch) changed(path string, found entry) bool {
	if b.unheard[path] {
		return true
	}
	known := b.find(path)
	if known == nil {
		return found.kind != absent
	}
	return known.entry != found || (found.kind == file && b.watch.touched[path].written)
}

func (b *batch) apply(op operation) error {
	if err := b.makeParents(op.path, op.kind != absent); err != nil {
		if op.kind == absent {
			return nil
		}
		return err
	}
	target := b.absolute(op.path)
	if b.seeding {
		return b.place(op, entry{})
	}
	written, err := b.unnoticed(op, func(found entry) error {
		if b.mustWait(op, found) {
			b.waiting = append(b.waiting, op.path)
			return errOpen
		}
		return whileWritable(filepath.Dir(target), func() error { return b.place(op, found) })
	})
	if err == nil {
		b.remember(op.path, written)
	}
	return err
}

// mustWait keeps a file from being taken away while a program has it open for writing, and so the folders above it.
func (b *batch) mustWait(op operation, found entry) bool {
	if op.force || op.locked {
		return false
	}
	if found.kind == folder {
		return op.kind != folder && slices.ContainsFunc(b.waiting, func(path string) bool { return strings.HasPrefix(path, op.path+"/") })
	}
	return found.kind == file && b.isOpen(op.path)
}

// isOpen counts a database's sidecars, which even its readers write.
func (b *batch) isOpen(path string) bool {
	target := b.absolute(path)
	return b.writers.has(target) ||
		isDatabase(target) && slices.ContainsFunc(sidecars, func(suffix string) bool { return b.writers.has(target + suffix) })
}

// unnoticed makes a change unless a command got there first, and drops the events that the change itself causes.
func (b *batch) unnoticed(op operation, change func(found entry) error) (entry, error) {
	b.watch.mu.Lock()
	defer b.watch.mu.Unlock()
	b.watch.drain()
	found, _, err := look(unix.AT_FDCWD, b.absolute(op.path))
	if err != nil {
		return found, err
	}
	bothFolders := found.kind == folder && op.kind == folder
	if !op.force && !bothFolders && b.changed(op.path, found) {
		b.watch.mark(op.path, touch{written: true})
		return found, errChanged
	}
	var written entry
	if op.kind == file {
		written, _, _ = look(unix.AT_FDCWD, op.temporary)
	}
	if err := change(found); err != nil {
		return found, err
	}
	b.watch.drain()
	now, _, err := look(unix.AT_FDCWD, b.absolute(op.path))
	if op.kind != file {
		written = op.entry
	}
	if now == written && !bothFolders {
		delete(b.watch.touched, op.path)
	}
	return written, err
}

func (b *batch) place(op operation, found entry) error {
	target := b.absolute(op.path)
	// SQLite would replay them into the new file. What they held has been collected.
	if !op.force && !b.seeding && (found.kind == file && isDatabase(target) || op.kind == file && isDatabase(op.temporary)) {
		for _, suffix := range sidecars {
			_ = unix.Unlink(target + suffix)
		}
	}
	if found.kind == folder && op.kind != folder {
		clear(b.folders)
		if err := b.removeFolder(op); err != nil {
			return err
		}
	} else if found.kind != absent && found.kind != folder && op.kind != file {
		if err := unix.Unlink(target); err != nil {
			return err
		}
	}
	switch op.kind {
	case file:
		return unix.Rename(op.temporary, target)
	case link:
		return unix.Symlink(op.target, target)
	case folder:
		if err := unix.Mkdir(target, 0o700); err != nil && err != unix.EEXIST {
			return err
		}
		return unix.Chmod(target, uint32(op.mode))
	}
	return nil
}

// removeFolder takes private folders with it, and stops at anything else that is left.
func (b *batch) removeFolder(op operation) error {
	children, err := os.ReadDir(b.absolute(op.path))
	if err != nil && !op.force {
		return errChanged
	}
	for _, child := range children {
		if !op.force && !b.skips(join(op.path, child.Name())) {
			return errChanged
		}
	}
	return removeAll(b.absolute(op.path))
}

func (b *batch) remember(path string, written entry) {
	parent, name := split(path)
	above := b.find(parent)
	if above == nil || above.children == nil {
		return
	}
	if name == ".git" {
		b.watch.cannotSee(parent)
	}
	if b.skips(path) {
		b.watch.cannotSee(path)
		b.packages.meet(path, false, touch{replaced: true})
		return
	}
	if known := above.children[name]; known != nil && known.kind == written.kind {
		known.entry = written
		return
	}
	b.forget(above, path, func(string, entry) {})
	if written.kind == folder {
		above.children[name] = &node{written, map[string]*node{}, b.watch.add(path, b.absolute(path))}
		if early, _ := os.ReadDir(b.absolute(path)); len(early) > 0 {
			b.watch.putBack(path, touch{replaced: true})
		}
	} else if written.kind != absent {
		above.children[name] = &node{entry: written}
	}
}

// commitLocked follows git's own protocol, so that a commit in progress sees the old state or the new one.
func (b *batch) commitLocked() {
	var refusal error
	if len(b.failures) > 0 {
		refusal = errChanged
	}
	for _, op := range b.locked {
		if refusal != nil || b.makeParents(op.path, op.kind != absent) != nil {
			continue
		}
		lock := b.absolute(op.path) + ".lock"
		if fd, err := unix.Open(lock, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o600); err != nil {
			refusal = errChanged
		} else {
			unix.Close(fd)
			defer unix.Unlink(lock)
		}
		b.watch.mu.Lock()
		b.watch.drain()
		if found, _, _ := look(unix.AT_FDCWD, b.absolute(op.path)); found.kind != folder && b.changed(op.path, found) {
			b.watch.mark(op.path, touch{written: true})
			refusal = errChanged
		}
		b.watch.mu.Unlock()
	}
	for _, op := range b.locked {
		found, _, _ := look(unix.AT_FDCWD, b.absolute(op.path))
		if refusal != nil {
			b.fail(op, refusal)
		} else if found.kind != folder || op.kind != absent {
			b.fail(op, b.apply(op))
		}
	}
}

// whileWritable repeats a change that a read-only folder refused.
func whileWritable(folder string, change func() error) error {
	err := change()
	if !errors.Is(err, unix.EACCES) {
		return err
	}
	found, _, _ := look(unix.AT_FDCWD, folder)
	if unix.Chmod(folder, uint32(found.mode|0o700)) != nil {
		return err
	}
	defer unix.Chmod(folder, uint32(found.mode))
	return change()
}

// removeAll also gets through read-only folders.
func removeAll(path string) error {
	if removeAroundShared(path) {
		return errShared
	}
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(below string, found fs.DirEntry, err error) error {
		if err == nil && found.IsDir() {
			_ = os.Chmod(below, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
