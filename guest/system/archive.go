// Package system serves a setup's end: it quiets the sandbox, and hands over its system files.
package system

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"bulkhead/guest/child"
	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

func Register(server *wire.Server) {
	wire.Call(server, protocol.SystemSettle, func(ctx context.Context, _ struct{}) (struct{}, error) {
		// A server that a package has started would be cut off in the middle of a write.
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			_ = syscall.Kill(-1, signal)
			for waited := 0; len(child.Pids()) > 0 && waited < 200; waited++ {
				time.Sleep(50 * time.Millisecond)
			}
		}
		uid, gid := os.Getuid(), os.Getgid()
		return struct{}{}, errors.Join(GiveTo(uid, gid, server.Setup.Home), GiveTo(uid, gid, server.Setup.Workspace))
	})
	wire.Stream(server, protocol.SystemArchive, func(_ struct{}, stream *wire.Duplex) error {
		mounted, err := mountPoints()
		if err != nil {
			return err
		}
		buffered := bufio.NewWriterSize(stream, protocol.FileChunkBytes)
		if err := Archive(buffered, "/", mounted); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

// GiveTo makes one user the owner of a whole tree, so that a guest with no capabilities can keep it in step.
func GiveTo(uid, gid int, tree string) error {
	return filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != uid {
			err = os.Lchown(path, uid, gid)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func mountPoints() (map[string]bool, error) {
	table, err := os.ReadFile("/proc/self/mountinfo")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	points := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			points[unescape.Replace(fields[4])] = true
		}
	}
	return points, err
}

// Archive keeps owners, modes and links. It leaves out devices, sockets, and whatever is mounted.
func Archive(to io.Writer, root string, mounted map[string]bool) error {
	out := tar.NewWriter(to)
	firstNames := map[[2]uint64]string{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root:
			return err
		case mounted[path] && entry.IsDir():
			return fs.SkipDir
		case mounted[path] || entry.Type()&(fs.ModeSocket|fs.ModeDevice) != 0:
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target := ""
		if entry.Type() == fs.ModeSymlink {
			if target, err = os.Readlink(path); err != nil {
				return err
			}
		}
		header, err := tar.FileInfoHeader(info, target)
		if err != nil {
			return err
		}
		header.Name, _ = filepath.Rel(root, path)
		// Python compares a source's time with its cache's, and the writer would round this one up.
		header.ModTime = header.ModTime.Truncate(time.Second)
		if stat := info.Sys().(*syscall.Stat_t); info.Mode().IsRegular() && stat.Nlink > 1 {
			id := [2]uint64{stat.Dev, stat.Ino}
			if first, seen := firstNames[id]; seen {
				header.Typeflag, header.Linkname, header.Size = tar.TypeLink, first, 0
			} else {
				firstNames[id] = header.Name
			}
		}
		if err := out.WriteHeader(header); err != nil || header.Size == 0 {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(out, file)
		return err
	})
	if err != nil {
		return err
	}
	return out.Close()
}
