// Package warm fills a new, unused home with copies of folders from other sandboxes' homes.
// Those homes may be changing under it, so each step is opened from its parent's descriptor, and no link is followed.
package warm

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// What an entry takes at least, so that the room also bounds their number.
	blockBytes = 4096
	deepest    = 128
)

var (
	errNoRoom   = errors.New("no room")
	errChanging = errors.New("it is being written")
)

type copier struct {
	room  int64
	began time.Time
	// Counts links and files with content.
	filled int
}

// Main takes ROOM HOME SOURCE... -- LEVELS:PATH..., and prints each path that did not fit whole.
// The sources are merged for that many levels below the path. Each entry there comes whole from the first that has it.
func Main(args []string) {
	split := slices.Index(args, "--")
	if split < 2 {
		log.Fatal("warm: wrong arguments")
	}
	room, _ := strconv.ParseInt(args[0], 10, 64)
	short, err := fill(room, args[1], args[2:split], args[split+1:])
	if err != nil {
		log.Fatalf("warm: %v", err)
	}
	for _, path := range short {
		fmt.Println(path)
	}
}

// fill gives the paths that did not fit whole.
func fill(room int64, home string, sources, parts []string) (short []string, err error) {
	c := &copier{room: room, began: time.Now()}
	to, err := os.Open(home)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	for _, part := range parts {
		number, path, _ := strings.Cut(part, ":")
		levels, _ := strconv.Atoi(number)
		for _, source := range sources {
			from, err := os.Open(source)
			if err != nil {
				continue
			}
			err = c.follow(from, to, strings.Split(path, "/"), levels)
			from.Close()
			if isFull(err) {
				short = append(short, path)
				break
			}
		}
	}
	return short, nil
}

func isFull(err error) bool {
	return errors.Is(err, errNoRoom) || errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT)
}

func (c *copier) follow(from, to *os.File, steps []string, levels int) error {
	if len(steps) == 1 {
		return c.merge(from, to, steps[0], levels)
	}
	return within(from, to, steps[0], func(from, to *os.File) error { return c.follow(from, to, steps[1:], levels) })
}

// merge passes by an entry that cannot be copied, which only costs a download. It stops when the room is used up.
func (c *copier) merge(from, to *os.File, name string, levels int) error {
	var theirs, ours unix.Stat_t
	if err := unix.Fstatat(fdOf(from), name, &theirs, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	isNew := unix.Fstatat(fdOf(to), name, &ours, unix.AT_SYMLINK_NOFOLLOW) == unix.ENOENT
	isFolder := theirs.Mode&unix.S_IFMT == unix.S_IFDIR
	if isFolder && levels > 0 {
		if isNew && !c.take(blockBytes) {
			return errNoRoom
		}
		return eachIn(from, to, name, func(from, to *os.File, name string) error {
			if err := c.merge(from, to, name, levels-1); isFull(err) {
				return err
			}
			return nil
		})
	}
	if !isNew {
		return nil
	}
	before := *c
	err := c.copy(from, to, name, 0)
	// A folder with no content is a mount point or a skeleton, and the next source may have the real thing.
	if err != nil || (isFolder && c.filled == before.filled) {
		*c = before
		_ = os.RemoveAll(filepath.Join(to.Name(), name))
	}
	return err
}

func (c *copier) copy(from, to *os.File, name string, depth int) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(fdOf(from), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if !c.take(blockBytes) {
		return errNoRoom
	}
	var err error
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		if depth > deepest {
			return unix.ELOOP
		}
		err = eachIn(from, to, name, func(from, to *os.File, name string) error { return c.copy(from, to, name, depth+1) })
	case unix.S_IFREG:
		err = c.copyFile(from, to, name)
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		var length int
		if length, err = unix.Readlinkat(fdOf(from), name, target); err == nil {
			err = unix.Symlinkat(string(target[:length]), fdOf(to), name)
		}
		c.filled++
	default:
		return nil
	}
	if err != nil {
		return err
	}
	// Python's compiled files, among others, count only while their sources keep their times.
	_ = unix.UtimesNanoAt(fdOf(to), name, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
	if unix.Fstatat(fdOf(from), name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || c.isRecent(stat.Ctim) {
		return errChanging
	}
	return nil
}

// isRecent leaves out times in the future, which a clock that was set back gives.
func (c *copier) isRecent(changed unix.Timespec) bool {
	at := time.Unix(changed.Unix())
	return at.After(c.began) && !at.After(time.Now())
}

func (c *copier) copyFile(from, to *os.File, name string) error {
	source, err := open(from, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return errChanging
	}
	target, err := open(to, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, uint32(info.Mode().Perm()))
	if err != nil {
		return err
	}
	defer target.Close()
	if info.Size() > 0 {
		c.filled++
	}
	// Shared blocks take no room, and a write to either file leaves the other as it is. A hard link would not.
	if unix.IoctlFileClone(fdOf(target), fdOf(source)) == nil {
		return nil
	}
	if !c.take(info.Size() / blockBytes * blockBytes) {
		return errNoRoom
	}
	_, err = io.CopyN(target, source, info.Size())
	return err
}

func (c *copier) take(bytes int64) bool {
	if bytes > c.room {
		return false
	}
	c.room -= bytes
	return true
}

func eachIn(from, to *os.File, name string, visit func(from, to *os.File, name string) error) error {
	return within(from, to, name, func(from, to *os.File) error {
		for {
			names, err := from.Readdirnames(1024)
			if err == io.EOF {
				return nil
			}
			for at := 0; err == nil && at < len(names); at++ {
				err = visit(from, to, names[at])
			}
			if err != nil {
				return err
			}
		}
	})
}

// within opens a folder on both sides, and makes ours if need be.
func within(from, to *os.File, name string, use func(from, to *os.File) error) error {
	theirs, err := open(from, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer theirs.Close()
	if err := unix.Mkdirat(fdOf(to), name, 0o755); err != nil && err != unix.EEXIST {
		return err
	}
	ours, err := open(to, name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer ours.Close()
	return use(theirs, ours)
}

func open(folder *os.File, name string, flags int, mode uint32) (*os.File, error) {
	fd, err := unix.Openat(fdOf(folder), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), filepath.Join(folder.Name(), name)), nil
}

func fdOf(file *os.File) int { return int(file.Fd()) }
