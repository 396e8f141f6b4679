package files

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
)

// listing keeps what an opening pass finds, so that a folder's files can be left out where the host expects just those.
type listing struct {
	paths   []string
	entries []entry
	sums    map[string]digested
}

// digested is what a folder's digest is made of. Its numbers are doubles, which JavaScript writes most quickly.
type digested struct{ paths, numbers []byte }

// add takes a folder's files in the order of their names.
func (l *listing) add(path string, e entry) {
	l.paths, l.entries = append(l.paths, path), append(l.entries, e)
	parent, _ := split(path)
	if e.kind != file {
		return
	}
	sum := l.sums[parent]
	sum.paths = append(append(sum.paths, path...), 0)
	for _, number := range []int64{int64(e.mode), e.size, e.mtime} {
		sum.numbers = binary.LittleEndian.AppendUint64(sum.numbers, math.Float64bits(float64(number)))
	}
	l.sums[parent] = sum
}

// send gives a folder whose files are as expected its digest back, in place of them. An expected
// folder's target is the digest that `src/files/sync/transport/folder-digests.ts` made.
func (l *listing) send(out *sender, expected map[string]entry) {
	matched := map[string]string{}
	for path, sum := range l.sums {
		hash := sha256.Sum256(append(sum.paths, sum.numbers...))
		if digest := hex.EncodeToString(hash[:]); digest == expected[path].target {
			matched[path] = digest
		}
	}
	for index, path := range l.paths {
		e := l.entries[index]
		if parent, _ := split(path); e.kind == file && matched[parent] != "" {
			continue
		}
		if e.kind == folder {
			e.target = matched[path]
		}
		out.describe(path, e)
	}
}
