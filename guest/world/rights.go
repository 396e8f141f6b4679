package world

import (
	"errors"
	"log"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
)

// BecomeUserKeepingRights takes what `claim` does, and is called as root. What the guest makes is then the user's, while
// it can still start a process as root, end one, and read and replace what one wrote. A program that it starts as the
// user inherits no capability.
func BecomeUserKeepingRights(args []string) {
	uid, gid := claim(args)
	sealStream()
	held := child.Held()
	sets := [2]unix.CapUserData{
		{Permitted: uint32(held), Effective: uint32(held)},
		{Permitted: uint32(held >> 32), Effective: uint32(held >> 32)},
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	// Capabilities belong to a thread. gVisor has no ambient ones, which could have carried them through an exec.
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1, 0)
	mustCall(errno)
	must(errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid)))
	_, _, errno = syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&sets[0])), 0)
	mustCall(errno)
}

// claim takes a uid, a gid and the folders that must be theirs.
func claim(args []string) (uid, gid int) {
	if len(args) < 2 {
		log.Fatal("a uid and a gid are needed")
	}
	uid, uidErr := strconv.Atoi(args[0])
	gid, gidErr := strconv.Atoi(args[1])
	must(errors.Join(uidErr, gidErr))
	for _, folder := range args[2:] {
		// One that cannot be reached lies in another that is the user's already.
		_ = unix.Lchown(folder, uid, gid)
	}
	return uid, gid
}

func mustCall(errno syscall.Errno) {
	if errno != 0 {
		must(errno)
	}
}
