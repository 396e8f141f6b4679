package files

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/wire"
)

const (
	absent     = protocol.EntryKindAbsent
	file       = protocol.EntryKindFile
	folder     = protocol.EntryKindFolder
	link       = protocol.EntryKindLink
	special    = protocol.EntryKindSpecial
	unreadable = protocol.EntryKindUnreadable
	noRoom     = protocol.EntryKindNoRoom
)

type entry struct {
	kind   byte
	mode   uint16
	size   int64
	mtime  int64 // microseconds
	target string
}

// look describes a name in an open folder, or a path with unix.AT_FDCWD. It also gives the time of the last change.
func look(at int, name string) (entry, int64, error) {
	var st unix.Stat_t
	if err := unix.Fstatat(at, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		if err == unix.ENOENT || err == unix.ENOTDIR {
			err = nil
		}
		return entry{}, 0, err
	}
	found, changed := entry{kind: special}, st.Ctim.Nano()
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		found = entry{kind: file, mode: uint16(st.Mode & 0o777), size: st.Size, mtime: st.Mtim.Sec*1e6 + st.Mtim.Nsec/1e3}
	case unix.S_IFDIR:
		found = entry{kind: folder, mode: uint16(st.Mode & 0o777)}
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(at, name, target)
		if err != nil {
			return entry{}, 0, err
		}
		found = entry{kind: link, target: string(target[:n])}
	}
	return found, changed, nil
}

func encodeEntry(path string, e entry) []byte {
	out := make([]byte, protocol.EntryAtPath, protocol.EntryAtPath+len(path)+len(e.target))
	out[protocol.EntryAtKind] = e.kind
	binary.BigEndian.PutUint16(out[protocol.EntryAtMode:], e.mode)
	binary.BigEndian.PutUint64(out[protocol.EntryAtSize:], uint64(e.size))
	binary.BigEndian.PutUint64(out[protocol.EntryAtMtime:], uint64(e.mtime))
	binary.BigEndian.PutUint16(out[protocol.EntryAtPathLength:], uint16(len(path)))
	return append(append(out, path...), e.target...)
}

// readEntry returns io.EOF after the last one.
func readEntry(r io.Reader) (path string, e entry, flags byte, err error) {
	kind, payload, err := wire.ReadFrame(r, protocol.FileChunkBytes)
	if err != nil {
		return "", e, 0, err
	}
	if kind != protocol.FileFrameEntry || len(payload) < protocol.EntryAtPath {
		return "", e, 0, errors.New("expected an entry")
	}
	end := min(protocol.EntryAtPath+int(binary.BigEndian.Uint16(payload[protocol.EntryAtPathLength:])), len(payload))
	e = entry{
		kind:   payload[protocol.EntryAtKind],
		mode:   binary.BigEndian.Uint16(payload[protocol.EntryAtMode:]),
		size:   int64(binary.BigEndian.Uint64(payload[protocol.EntryAtSize:])),
		mtime:  int64(binary.BigEndian.Uint64(payload[protocol.EntryAtMtime:])),
		target: string(payload[end:]),
	}
	return string(payload[protocol.EntryAtPath:end]), e, payload[protocol.EntryAtFlags], nil
}

// readEntries ends at the first that is not whole.
func readEntries(stream io.Reader) map[string]entry {
	entries := map[string]entry{}
	for {
		path, found, _, err := readEntry(stream)
		if err != nil {
			return entries
		}
		entries[path] = found
	}
}

// sender writes entries to the host, and keeps the first error for done.
type sender struct {
	out      *bufio.Writer
	chunk    []byte
	maxBytes int64
	// What is left of the host's disk.
	room         int64
	guessesHoles bool
	err          error
}

func newSender(stream io.Writer, maxBytes int64) *sender {
	return &sender{out: bufio.NewWriterSize(stream, 32<<10), maxBytes: maxBytes}
}

// contentSender sends files for as long as the host has room for them.
func (s *service) contentSender(stream io.Writer, room int64) *sender {
	out := newSender(stream, s.maxBytes)
	out.room, out.guessesHoles = room, s.server.Setup.Traits.GuessesHoles
	return out
}

func (s *sender) frame(kind byte, payload []byte) {
	if s.err == nil {
		s.err = wire.WriteFrame(s.out, kind, payload)
	}
}

func (s *sender) describe(path string, e entry) {
	s.frame(protocol.FileFrameEntry, encodeEntry(path, e))
}

// send describes an entry, with a file's content. A file that grows meanwhile is cut at the size that was announced.
func (s *sender) send(path, source string, e entry) {
	if e.kind != file {
		s.describe(path, e)
		return
	}
	content, err := os.OpenFile(source, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return
	}
	if err == nil {
		defer content.Close()
	}
	if err != nil || e.size > s.maxBytes {
		s.describe(path, entry{kind: unreadable})
		return
	}
	s.sendContent(path, e, content)
}

func (s *sender) sendContent(path string, e entry, content *os.File) {
	taken := roomTaken(content, e.size)
	if taken > s.room || e.size-taken > max(s.room, freeHoleBytes) {
		s.describe(path, entry{kind: noRoom})
		return
	}
	s.room -= taken
	s.describe(path, e)
	if taken < e.size || s.guessesHoles && e.size >= sparseFrom {
		s.copySparse(content, e.size)
	} else {
		s.copy(io.LimitReader(content, e.size))
	}
	s.frame(protocol.FileFrameEnd, nil)
}

func (s *sender) copy(from io.Reader) {
	if s.chunk == nil {
		s.chunk = make([]byte, protocol.FileChunkBytes)
	}
	for s.err == nil {
		n, err := from.Read(s.chunk)
		if n > 0 {
			s.frame(protocol.FileFrameData, s.chunk[:n])
		}
		if err != nil {
			return
		}
	}
}

func (s *sender) done(summary protocol.FilesSummary) error {
	payload, err := json.Marshal(summary)
	if err != nil {
		return err
	}
	if s.frame(protocol.FileFrameDone, payload); s.err != nil {
		return s.err
	}
	return s.out.Flush()
}

func split(path string) (parent, name string) {
	cut := strings.LastIndexByte(path, '/')
	return path[:max(cut, 0)], path[cut+1:]
}

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "/" + name
}
