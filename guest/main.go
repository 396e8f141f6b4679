// The guest is the one program that Bulkhead puts inside a sandbox. It does what the host asks. Its only rules are
// those of the system call filter.
package main

import (
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"bulkhead/guest/child"
	"bulkhead/guest/command"
	"bulkhead/guest/engine"
	"bulkhead/guest/files"
	"bulkhead/guest/network"
	"bulkhead/guest/paths"
	"bulkhead/guest/pod"
	"bulkhead/guest/ports"
	"bulkhead/guest/probe"
	"bulkhead/guest/protocol"
	"bulkhead/guest/readcopies"
	"bulkhead/guest/sudo"
	"bulkhead/guest/system"
	"bulkhead/guest/temporary"
	"bulkhead/guest/vm"
	"bulkhead/guest/warm"
	"bulkhead/guest/watch"
	"bulkhead/guest/wire"
	"bulkhead/guest/world"
)

var subcommands = map[string]func(args []string){
	protocol.SubcommandServe:     serve,
	protocol.SubcommandServeAs:   func(args []string) { world.BecomeUserKeepingRights(args); serve(nil) },
	protocol.SubcommandSudo:      sudo.Main,
	protocol.SubcommandReady:     func([]string) { fmt.Println(protocol.SubcommandReady) },
	protocol.SubcommandOpenPorts: world.OpenPortsThenExec,
	protocol.SubcommandSeal:      world.SealStreamThenServe,
	protocol.SubcommandLead:      command.LeadSession,
	protocol.SubcommandMark:      command.SendMark,
	protocol.SubcommandProbe:     probe.Main,
	protocol.SubcommandVM:        vm.Main,
	protocol.SubcommandPod:       pod.Main,
	protocol.SubcommandEngine:    engine.Main,
	protocol.SubcommandWriters:   files.AnswerWriters,
	protocol.SubcommandPreview:   files.Preview,
	protocol.SubcommandWarm:      warm.Main,
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bulkhead guest: ")
	if filepath.Base(os.Args[0]) == protocol.SubcommandSudo {
		sudo.Main(os.Args[1:])
	}
	if os.Args[0] == protocol.GitMonitor {
		files.AskMonitor(os.Args[1:])
		return
	}
	if len(os.Args) < 2 || subcommands[os.Args[1]] == nil {
		log.Fatal("this program is started by Bulkhead, not by hand")
	}
	subcommands[os.Args[1]](os.Args[2:])
}

func serve([]string) {
	closeInherited()
	// Commands share this uid. Not dumpable, the guest's memory and descriptors are closed to them.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		log.Fatalf("cannot stop being dumpable: %v", err)
	}
	// Caught and dropped rather than ignored, because children inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1))
	runtime.GOMAXPROCS(min(runtime.NumCPU(), 4))
	go child.Reap()
	// An idle guest allocates too little to ever collect what its last commands left.
	go child.Poll(30*time.Second, debug.FreeOSMemory)

	server := wire.NewServer()
	for _, register := range []func(*wire.Server){
		world.Register, command.Register, files.Register, network.Register, paths.Register, ports.Register, watch.Register,
		readcopies.Register, temporary.Register, system.Register, engine.Register, warm.Register,
	} {
		register(server)
	}
	server.Serve(wire.FileConn(polled(0), polled(1)))
}

// closeInherited drops what a launcher left open, since a descriptor reaches past every mount. Go's own close on exec.
func closeInherited() {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		log.Fatalf("cannot list the open descriptors: %v", err)
	}
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

// polled hands a descriptor to the runtime's poller, so that waiting on it takes no thread.
func polled(fd int) *os.File {
	if err := syscall.SetNonblock(fd, true); err != nil {
		log.Fatalf("cannot use descriptor %d as the stream: %v", fd, err)
	}
	return os.NewFile(uintptr(fd), "stream")
}
