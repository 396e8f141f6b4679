package files

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Preview runs on the host, before any command, and describes the files of a copy there far sooner than a kernel such
// as gVisor's can. It takes the copy's folder, and the names of folders to leave out. It follows no link, and writes
// nothing. The guest looks for itself at whatever is missing.
func Preview(args []string) {
	if len(args) == 0 {
		os.Exit(2)
	}
	out := newSender(os.Stdout, 0)
	previewFolder(out, unix.AT_FDCWD, args[0], "", args[1:])
	_ = out.out.Flush()
}

func previewFolder(out *sender, above int, name, path string, leftOut []string) {
	at, err := unix.Openat(above, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	opened := os.NewFile(uintptr(at), path)
	defer opened.Close()
	names, _ := opened.Readdirnames(-1)
	for _, name := range names {
		below := join(path, name)
		found, _, _ := look(at, name)
		if out.err != nil || len(below) >= unix.PathMax || slices.Contains(leftOut, name) {
			continue
		} else if found.kind == file {
			out.describe(below, found)
		} else if found.kind == folder {
			previewFolder(out, at, name, below, leftOut)
		}
	}
}
