// Package readcopies keeps the paths of `files.read` where nothing of the user's computer can be mounted.
// The copies end with the sandbox, so a path that the policy no longer lists is gone from the next one.
package readcopies

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

const (
	store = protocol.RunFolder + "/read"
	// What the home had at a path waits under this ending, as it would under a mount.
	covered = ".bulkhead-covered"
)

// Register adds this package's routes.
func Register(server *wire.Server) {
	wire.Call(server, protocol.ReadCopiesShow, func(_ context.Context, request protocol.PathList) (struct{}, error) {
		return struct{}{}, show(filepath.Join(server.Setup.Home, ".local/bulkhead/read-links"), request.Paths)
	})
	wire.Call(server, protocol.ReadCopiesEdit, func(_ context.Context, request protocol.ReadCopyEdits) (struct{}, error) {
		for _, entry := range request.Entries {
			if err := edit(store+entry.Path, entry); err != nil {
				return struct{}{}, err
			}
		}
		return struct{}{}, nil
	})
}

func show(record string, paths []string) error {
	earlier, _ := os.ReadFile(record)
	for path := range strings.SplitSeq(string(earlier), "\x00") {
		if target, _ := os.Readlink(path); target == store+path {
			_ = os.Remove(path)
			_ = os.Rename(path+covered, path)
		}
	}
	if len(paths) == 0 {
		_ = os.Remove(record)
		return nil
	}
	_ = os.MkdirAll(filepath.Dir(record), 0o700)
	if err := os.WriteFile(record, []byte(strings.Join(paths, "\x00")), 0o600); err != nil {
		return err
	}
	for _, path := range paths {
		_ = os.Rename(path, path+covered)
		err := errors.Join(os.MkdirAll(filepath.Dir(store+path), 0o755), os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(store+path, path))
		if err != nil {
			return err
		}
	}
	return nil
}

func edit(path string, entry protocol.ReadCopyEntry) error {
	parent := filepath.Dir(path)
	_ = os.Chmod(parent, 0o755)
	defer os.Chmod(parent, 0o555)
	if entry.Kind != protocol.ReadCopyKindMore {
		if err := remove(path); err != nil {
			return err
		}
	}
	switch entry.Kind {
	case protocol.ReadCopyKindAbsent:
		return nil
	case protocol.ReadCopyKindFolder:
		return os.Mkdir(path, 0o555)
	case protocol.ReadCopyKindLink:
		return os.Symlink(string(entry.Content), path)
	case protocol.ReadCopyKindFile, protocol.ReadCopyKindMore:
		return appendTo(path, entry)
	}
	return errors.New("an entry of an unknown kind")
}

func appendTo(path string, entry protocol.ReadCopyEntry) error {
	_ = os.Chmod(path, 0o600)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	mode := os.FileMode(0o444)
	if entry.Executable {
		mode = 0o555
	}
	_, err = file.Write(entry.Content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

func remove(top string) error {
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o755)
		}
		return nil
	})
	return os.RemoveAll(top)
}
