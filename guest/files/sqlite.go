package files

// A SQLite database crosses as one file, with what its write-ahead log has committed, and without what its rollback
// journal takes back. src/files/host/sqlite.ts does the same outside. The formats: https://sqlite.org/fileformat2.html

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	databaseMagic = "SQLite format 3\x00"
	walMagic      = "\x37\x7f\x06"
	journalMagic  = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
	leastPage     = 512
	copyAttempts  = 5
)

var (
	sidecars = []string{"-wal", "-journal", "-shm"}
	errTorn  = errors.New("the database changed while it was copied")
	be       = binary.BigEndian
)

// ownerOf names the database whose sidecar a path would be.
func ownerOf(path string) (string, bool) {
	for _, suffix := range sidecars {
		if owner, ok := strings.CutSuffix(path, suffix); ok && owner != "" && !strings.HasSuffix(owner, "/") {
			return owner, true
		}
	}
	return "", false
}

func openRegular(path string) (*os.File, error) {
	if found, _, _ := look(unix.AT_FDCWD, path); found.kind != file {
		return nil, os.ErrNotExist
	}
	return os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

func headOf(path string, length int) (head string, exists bool) {
	opened, err := openRegular(path)
	if err != nil {
		return "", false
	}
	defer opened.Close()
	buffer := make([]byte, length)
	n, _ := opened.ReadAt(buffer, 0)
	return string(buffer[:n]), true
}

// isDatabase also knows an encrypted one by its sidecars, and one whose first transaction is under way.
func isDatabase(path string) bool {
	if found, _, _ := look(unix.AT_FDCWD, path); found.kind != file || found.size%leastPage != 0 {
		return false
	}
	head, _ := headOf(path, len(databaseMagic))
	if head == databaseMagic {
		return true
	}
	wal, _ := headOf(path+"-wal", len(walMagic))
	journal, hasJournal := headOf(path+"-journal", len(journalMagic))
	return wal == walMagic || journal == journalMagic || hasJournal && strings.Trim(head+journal, "\x00") == ""
}

// epochOf stays the same for as long as a copy of the database, and then of its sidecars, adds up to a whole one.
func epochOf(path string) string {
	// A checkpoint writes only pages that the log has too, until the log starts again under a new header.
	if wal, _ := headOf(path+"-wal", 32); len(wal) == 32 {
		return wal
	}
	found, changedAt, _ := look(unix.AT_FDCWD, path)
	head, _ := headOf(path, 100)
	journal, _ := headOf(path+"-journal", 28)
	return fmt.Sprint(found, changedAt, head, journal)
}

// sendDatabase works in a nameless file in `spare`. It is false when the database was never still for long enough.
func (s *sender) sendDatabase(path, source, spare string, e entry) bool {
	whole, err := os.CreateTemp(spare, ".bulkhead-database-")
	if err == nil {
		defer whole.Close()
		_ = os.Remove(whole.Name())
		err = errTorn
	}
	for attempt := 0; err == errTorn && attempt < copyAttempts; attempt++ {
		time.Sleep(time.Duration(attempt) * clockTick)
		err = copyWhole(source, whole)
	}
	if err == errTorn || errors.Is(err, os.ErrNotExist) {
		return false
	}
	if err == nil {
		e.size, err = whole.Seek(0, io.SeekEnd)
	}
	if err != nil || e.size > s.maxBytes {
		s.describe(path, entry{kind: unreadable})
		return true
	}
	if wal, _, _ := look(unix.AT_FDCWD, source+"-wal"); wal.size > 0 {
		e.mtime = max(e.mtime, wal.mtime)
	}
	_, _ = whole.Seek(0, io.SeekStart)
	s.sendContent(path, e, whole)
	return true
}

func copyWhole(source string, whole *os.File) error {
	epoch := epochOf(source)
	database, err := openRegular(source)
	if err != nil {
		return err
	}
	defer database.Close()
	if _, err = whole.Seek(0, io.SeekStart); err == nil {
		err = whole.Truncate(0)
	}
	if err == nil {
		_, err = io.Copy(whole, database)
	}
	err = errors.Join(err, fold(source+"-journal", whole, rollBack), fold(source+"-wal", whole, checkpoint))
	if err == nil && epochOf(source) != epoch {
		return errTorn
	}
	return err
}

func fold(sidecar string, whole *os.File, apply func(from, whole *os.File) error) error {
	from, err := openRegular(sidecar)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer from.Close()
	return apply(from, whole)
}

func readsAt(from *os.File, into []byte, at int64) bool {
	n, _ := from.ReadAt(into, at)
	return n == len(into)
}

func isPageSize(size int64) bool { return size >= leastPage && size <= 1<<16 && size&(size-1) == 0 }

// checkpoint writes the log's frames, up to the last commit whose checksum holds.
func checkpoint(wal, whole *os.File) error {
	head := make([]byte, 32)
	if !readsAt(wal, head, 0) || string(head[:3]) != walMagic || !isPageSize(int64(be.Uint32(head[8:]))) {
		return nil
	}
	var order binary.ByteOrder = binary.LittleEndian
	if head[3]&1 == 1 {
		order = be
	}
	var first, second uint32
	sumsTo := func(stored []byte, parts ...[]byte) bool {
		for _, part := range parts {
			for ; len(part) >= 8; part = part[8:] {
				first += order.Uint32(part) + second
				second += order.Uint32(part[4:]) + first
			}
		}
		return first == be.Uint32(stored) && second == be.Uint32(stored[4:])
	}
	if !sumsTo(head[24:], head[:24]) {
		return nil
	}
	size := int64(be.Uint32(head[8:]))
	frame, step := make([]byte, 24+size), 24+size
	var end, pages int64
	for at := int64(32); readsAt(wal, frame, at) && bytes.Equal(frame[8:16], head[16:24]) && sumsTo(frame[16:], frame[:8], frame[24:]); at += step {
		if committed := int64(be.Uint32(frame[4:])); committed > 0 {
			end, pages = at+step, committed
		}
	}
	for at := int64(32); at < end && readsAt(wal, frame, at); at += step {
		if page := int64(be.Uint32(frame)); page > 0 && page <= pages {
			if _, err := whole.WriteAt(frame[24:], (page-1)*size); err != nil {
				return err
			}
		}
	}
	if end == 0 {
		return nil
	}
	return whole.Truncate(pages * size)
}

// rollBack puts back the pages of a transaction that has not finished.
func rollBack(journal, whole *os.File) error {
	head := make([]byte, 28)
	starts := func(at int64) bool { return readsAt(journal, head, at) && string(head[:8]) == journalMagic }
	if !starts(0) {
		return nil
	}
	pages, sector, size := int64(be.Uint32(head[16:])), int64(be.Uint32(head[20:])), int64(be.Uint32(head[24:]))
	if !isPageSize(size) || sector < 32 {
		return nil
	}
	record := make([]byte, size+8)
segments:
	for at := int64(0); starts(at); at = (at + sector - 1) / sector * sector {
		at += sector
		for left := be.Uint32(head[8:]); left > 0; left-- {
			if !readsAt(journal, record, at) {
				break segments
			}
			page, sum := int64(be.Uint32(record)), be.Uint32(head[12:])
			for i := size - 200; i > 0; i -= 200 {
				sum += uint32(record[4+i])
			}
			if page == 0 || sum != be.Uint32(record[4+size:]) {
				break segments
			}
			if _, err := whole.WriteAt(record[4:4+size], (page-1)*size); err != nil {
				return err
			}
			at += size + 8
		}
	}
	return whole.Truncate(pages * size)
}
