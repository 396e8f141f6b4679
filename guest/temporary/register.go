// Package temporary reads and writes single files of the sandbox's /tmp, for an agent's own file tools.
package temporary

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

const noLinks = unix.O_NOFOLLOW | unix.O_CLOEXEC

var (
	errNoFolder = errors.New("a link or a file is in place of one of its folders")
	// What the policy mounts below /tmp reaches the sandbox by its own way.
	errMounted = errors.New("it is on another mount")
)

// Register adds this package's routes.
func Register(server *wire.Server) {
	wire.Call(server, protocol.TemporaryRead, read)
	wire.Call(server, protocol.TemporaryEdit, edit)
	wire.Call(server, protocol.TemporaryMakeFolder, func(_ context.Context, request protocol.TemporaryName) (struct{}, error) {
		at, err := openFolder(request.Name, true)
		if err == nil {
			at.close()
		}
		return struct{}{}, err
	})
}

type folder struct {
	fd     int
	device uint64
}

func (f folder) close() { unix.Close(f.fd) }

// openFolder follows no link and enters no mount, since the project and the home may be mounted below /tmp.
func openFolder(name string, create bool) (folder, error) {
	fd, err := unix.Open(protocol.TemporaryFolder, unix.O_DIRECTORY|noLinks, 0)
	if err != nil {
		return folder{}, err
	}
	var top, found unix.Stat_t
	_ = unix.Fstat(fd, &top)
	for _, part := range strings.Split(name, "/") {
		if create {
			_ = unix.Mkdirat(fd, part, 0o755)
		}
		// gVisor follows a link to a folder in spite of O_NOFOLLOW, when O_DIRECTORY is set too.
		if unix.Fstatat(fd, part, &found, unix.AT_SYMLINK_NOFOLLOW) == nil && found.Mode&unix.S_IFMT != unix.S_IFDIR {
			unix.Close(fd)
			return folder{}, errNoFolder
		}
		next, err := unix.Openat(fd, part, unix.O_DIRECTORY|noLinks, 0)
		unix.Close(fd)
		if err == unix.ELOOP || err == unix.ENOTDIR {
			return folder{}, errNoFolder
		} else if err != nil {
			return folder{}, err
		}
		if fd = next; unix.Fstat(fd, &found) != nil || found.Dev != top.Dev {
			unix.Close(fd)
			return folder{}, errMounted
		}
	}
	return folder{fd, top.Dev}, nil
}

// look gives a plain file's content, and its mode.
func (f folder) look(name string) (string, []byte, uint32) {
	var found unix.Stat_t
	switch err := unix.Fstatat(f.fd, name, &found, unix.AT_SYMLINK_NOFOLLOW); {
	case err == unix.ENOENT:
		return protocol.TemporaryKindAbsent, nil, 0
	case err == nil && found.Dev != f.device:
		return protocol.TemporaryKindMounted, nil, 0
	case err == nil && found.Mode&unix.S_IFMT == unix.S_IFDIR:
		return protocol.TemporaryKindFolder, nil, 0
	case err != nil || found.Mode&unix.S_IFMT != unix.S_IFREG:
		return protocol.TemporaryKindOther, nil, 0
	case found.Size > protocol.MaxTemporaryBytes:
		return protocol.TemporaryKindLarge, nil, 0
	}
	fd, err := unix.Openat(f.fd, name, unix.O_RDONLY|unix.O_NONBLOCK|noLinks, 0)
	if err != nil {
		return protocol.TemporaryKindOther, nil, 0
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, found.Size))
	if err != nil {
		return protocol.TemporaryKindOther, nil, 0
	}
	return protocol.TemporaryKindFile, content, found.Mode & 0o777
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func read(_ context.Context, query protocol.TemporaryQuery) (protocol.TemporaryFile, error) {
	at, err := openFolder(path.Dir(query.Name), false)
	if err == unix.ENOENT {
		return protocol.TemporaryFile{Kind: protocol.TemporaryKindAbsent}, nil
	} else if err == errMounted {
		return protocol.TemporaryFile{Kind: protocol.TemporaryKindMounted}, nil
	} else if err != nil {
		return protocol.TemporaryFile{Kind: protocol.TemporaryKindOther}, nil
	}
	defer at.close()
	kind, content, mode := at.look(path.Base(query.Name))
	if kind == protocol.TemporaryKindFile && digest(content) == query.Known {
		kind, content = protocol.TemporaryKindKnown, nil
	}
	return protocol.TemporaryFile{Kind: kind, Content: content, Executable: mode&0o100 != 0}, nil
}

// edit loses nothing that the host has not seen: such a file is not removed, and is moved aside for a new one.
func edit(_ context.Context, request protocol.TemporaryChange) (outcome protocol.TemporaryOutcome, err error) {
	at, err := openFolder(path.Dir(request.Name), !request.Remove)
	if err == errMounted || err != nil && request.Remove {
		return outcome, nil
	} else if err != nil {
		return outcome, err
	}
	defer at.close()
	name := path.Base(request.Name)
	kind, present, mode := at.look(name)
	isFile := kind == protocol.TemporaryKindFile
	isKnown := isFile && digest(present) == request.Known
	if request.Remove {
		if isKnown {
			err = unix.Unlinkat(at.fd, name, 0)
		}
		return outcome, err
	}
	if kind == protocol.TemporaryKindMounted || isFile && bytes.Equal(present, request.Content) {
		return outcome, nil
	} else if kind == protocol.TemporaryKindFolder {
		return outcome, errors.New("a folder has its name")
	}
	if !isFile {
		if mode = 0o644; request.Executable {
			mode = 0o755
		}
	}
	staged := at.freeName(".bulkhead")
	if err = at.create(staged, request.Content, mode); err != nil {
		return outcome, err
	}
	if !isKnown && kind != protocol.TemporaryKindAbsent {
		outcome.Aside = at.freeName(name + ".sandbox")
		err = unix.Renameat(at.fd, name, at.fd, outcome.Aside)
	}
	if err == nil {
		err = unix.Renameat(at.fd, staged, at.fd, name)
	}
	if err != nil {
		_ = unix.Unlinkat(at.fd, staged, 0)
	}
	return outcome, err
}

func (f folder) freeName(stem string) string {
	var found unix.Stat_t
	for number := 1; ; number++ {
		if name := fmt.Sprintf("%s-%d", stem, number); unix.Fstatat(f.fd, name, &found, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return name
		}
	}
}

func (f folder) create(name string, content []byte, mode uint32) error {
	fd, err := unix.Openat(f.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|noLinks, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(os.FileMode(mode)), file.Close()); err != nil {
		_ = unix.Unlinkat(f.fd, name, 0)
	}
	return err
}
