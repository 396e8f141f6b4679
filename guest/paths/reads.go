package paths

import (
	"encoding/binary"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

// One queue serves all commands, since closing one takes milliseconds.
var reads = struct {
	sync.Mutex
	queue   int
	watched map[uint32]string
}{queue: -1, watched: map[uint32]string{}}

// WatchReads notes the next read of each file, as it is now. Where the kernel refuses, only a hint is lost.
func WatchReads(files []string) {
	if len(files) == 0 {
		return
	}
	reads.Lock()
	defer reads.Unlock()
	if reads.queue < 0 {
		reads.queue, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	}
	for _, file := range files {
		if id, err := unix.InotifyAddWatch(reads.queue, file, unix.IN_ACCESS|unix.IN_ONESHOT|unix.IN_DONT_FOLLOW); err == nil {
			reads.watched[uint32(id)] = file
		}
	}
}

// TakeReads gives the watched files that any process has read since the last time.
func TakeReads() (files []string) {
	reads.Lock()
	defer reads.Unlock()
	for len(reads.watched) > 0 {
		// An event about a file itself has no name. A command may have put a folder in its place.
		var events [64 * unix.SizeofInotifyEvent]byte
		n, _ := unix.Read(reads.queue, events[:])
		if n <= 0 {
			break
		}
		for rest := events[:n]; len(rest) >= unix.SizeofInotifyEvent; {
			id, mask := binary.NativeEndian.Uint32(rest), binary.NativeEndian.Uint32(rest[4:])
			rest = rest[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(rest[12:]):]
			if file, ok := reads.watched[id]; ok && mask&unix.IN_ACCESS != 0 && !slices.Contains(files, file) {
				files = append(files, file)
			}
			delete(reads.watched, id)
		}
	}
	return files[:min(len(files), protocol.MaxWatchedReads)]
}
