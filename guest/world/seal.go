package world

import (
	"log"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

// An id that no account has.
const stranger = 65533

// SealStreamThenServe takes what `claim` does. gVisor ignores "not dumpable", and lets any process of the same user open
// the guest's descriptors through /proc. So there the guest starts as root, gives its stream to a stranger, and only
// then becomes the user, with no capability left or to be had.
func SealStreamThenServe(args []string) {
	uid, gid := claim(args)
	// Capabilities belong to a thread, and the next program takes those of the thread that starts it.
	runtime.LockOSThread()
	sealStream()
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; capability++ {
	}
	must(syscall.Setgroups(nil))
	must(syscall.Setgid(gid))
	must(syscall.Setuid(uid))
	var none [2]unix.CapUserData
	must(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
	must(syscall.Exec(protocol.GuestPath, []string{protocol.GuestPath, protocol.SubcommandServe}, os.Environ()))
}

func sealStream() {
	for fd := range 3 {
		must(unix.Fchmod(fd, 0))
		must(unix.Fchown(fd, stranger, stranger))
	}
	mendTerminalDevice()
}

func must(err error) {
	if err != nil {
		log.Fatalf("cannot seal the stream: %v", err)
	}
}
