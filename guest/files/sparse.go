package files

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

const (
	blockBytes = 4096
	// The holes of a smaller file are not worth a second look at it.
	sparseFrom = 1 << 20
	// The host hashes holes too, which takes seconds for each gigabyte. Past this they cross only where data would fit.
	freeHoleBytes = 1 << 30
)

var zeros [blockBytes]byte

// roomTaken is less than the size for a file with holes.
func roomTaken(content *os.File, size int64) int64 {
	var st unix.Stat_t
	if size < sparseFrom || unix.Fstat(int(content.Fd()), &st) != nil {
		return size
	}
	return min(size, st.Blocks*512)
}

func freeBytes(folder string) int64 {
	var st unix.Statfs_t
	if unix.Statfs(folder, &st) != nil || st.Blocks == 0 {
		return math.MaxInt64 >> 11
	}
	return min(int64(st.Bavail)*st.Bsize, math.MaxInt64>>11)
}

// copySparse sends blocks of zeros as holes. gVisor calls a whole file data, so SEEK_DATA only saves reading.
func (s *sender) copySparse(content *os.File, size int64) {
	chunk := make([]byte, protocol.FileChunkBytes)
	for at := int64(0); at < size && s.err == nil; {
		data, err := unix.Seek(int(content.Fd()), at, unix.SEEK_DATA)
		if err == unix.ENXIO {
			data, err = unix.Seek(int(content.Fd()), 0, unix.SEEK_END)
		}
		for err == nil && at < min(data, size) {
			length := min(min(data, size)-at, protocol.FileChunkBytes)
			s.hole(int(length))
			at += length
		}
		n, _ := content.ReadAt(chunk[:min(size-at, protocol.FileChunkBytes)], at)
		if n == 0 {
			return
		}
		s.runs(chunk[:n])
		at += int64(n)
	}
}

func (s *sender) runs(chunk []byte) {
	isZero := func(from int) bool {
		block := chunk[from:min(from+blockBytes, len(chunk))]
		return bytes.Equal(block, zeros[:len(block)])
	}
	for from, to := 0, 0; from < len(chunk); from = to {
		zero := isZero(from)
		for to < len(chunk) && isZero(to) == zero {
			to = min(to+blockBytes, len(chunk))
		}
		if zero {
			s.hole(to - from)
		} else {
			s.frame(protocol.FileFrameData, chunk[from:to])
		}
	}
}

func (s *sender) hole(length int) {
	s.frame(protocol.FileFrameHole, binary.BigEndian.AppendUint32(nil, uint32(length)))
}
