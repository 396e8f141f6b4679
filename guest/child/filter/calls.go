package filter

import (
	"os"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

// Kind says what a call is good for. The host has words for each kind that is refused.
type Kind string

const (
	// Quiet calls are refused with no report: ordinary programs probe for them, and then do without.
	Quiet     Kind = ""
	Mount     Kind = protocol.FindingKindMount
	Namespace Kind = protocol.FindingKindNamespace
	Kernel    Kind = protocol.FindingKindKernel
	Keyring   Kind = protocol.FindingKindKeyring
	Terminal  Kind = protocol.FindingKindTerminal
	Vsock     Kind = protocol.FindingKindVsock
	Guest     Kind = protocol.FindingKindGuest
	OtherABI  Kind = protocol.FindingKindABI

	// The kinds below are only looked at, and go ahead.
	Connect  Kind = "connect"
	Bind     Kind = "bind"
	Debugger Kind = "debugger"
	Untraced Kind = "untraced"
)

const namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
	unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET

// Calls above this number are newer than this table, and answered as an older kernel would.
const newestCall = unix.SYS_MSEAL

var otherABI = Rule{Name: "a call of another ABI", Kind: OtherABI, Errno: unix.ENOSYS}

// refusals holds in every mode. The first rule that fits a call decides.
func refusals() []Rule {
	guest := uint32(os.Getpid())
	otherFamily := []test{isNot(0, unix.AF_UNIX), isNot(0, unix.AF_INET), isNot(0, unix.AF_INET6), isNot(0, unix.AF_NETLINK)}
	return append([]Rule{
		// They change which files are seen, or open a file without its path.
		refuse(Mount, "mount", unix.SYS_MOUNT),
		refuse(Mount, "umount2", unix.SYS_UMOUNT2),
		refuse(Mount, "pivot_root", unix.SYS_PIVOT_ROOT),
		refuse(Mount, "chroot", unix.SYS_CHROOT),
		refuse(Mount, "fsopen", unix.SYS_FSOPEN),
		refuse(Mount, "fsconfig", unix.SYS_FSCONFIG),
		refuse(Mount, "fsmount", unix.SYS_FSMOUNT),
		refuse(Mount, "fspick", unix.SYS_FSPICK),
		refuse(Mount, "move_mount", unix.SYS_MOVE_MOUNT),
		refuse(Mount, "open_tree", unix.SYS_OPEN_TREE),
		refuse(Mount, "mount_setattr", unix.SYS_MOUNT_SETATTR),
		refuse(Mount, "open_by_handle_at", unix.SYS_OPEN_BY_HANDLE_AT),

		// A new user namespace grants capabilities, and with them much more of the kernel.
		refuse(Namespace, "setns", unix.SYS_SETNS),
		refuse(Namespace, "unshare", unix.SYS_UNSHARE, hasAny(0, namespaces|unix.CLONE_NEWTIME)),
		refuse(Namespace, "clone", unix.SYS_CLONE, hasAny(0, namespaces)),
		// Its flags are in memory, where a filter cannot read them. C libraries fall back to clone.
		quiet(unix.ENOSYS, unix.SYS_CLONE3),

		// They put code into the kernel, or control the machine.
		refuse(Kernel, "init_module", unix.SYS_INIT_MODULE),
		refuse(Kernel, "finit_module", unix.SYS_FINIT_MODULE),
		refuse(Kernel, "delete_module", unix.SYS_DELETE_MODULE),
		refuse(Kernel, "kexec_load", unix.SYS_KEXEC_LOAD),
		refuse(Kernel, "kexec_file_load", unix.SYS_KEXEC_FILE_LOAD),
		refuse(Kernel, "bpf", unix.SYS_BPF),
		refuse(Kernel, "reboot", unix.SYS_REBOOT),
		refuse(Kernel, "swapon", unix.SYS_SWAPON),
		refuse(Kernel, "swapoff", unix.SYS_SWAPOFF),

		// The session's keyring is inherited from the host, through every namespace.
		refuse(Keyring, "add_key", unix.SYS_ADD_KEY),
		refuse(Keyring, "request_key", unix.SYS_REQUEST_KEY),
		refuse(Keyring, "keyctl", unix.SYS_KEYCTL),

		// They type into a terminal.
		refuse(Terminal, "ioctl TIOCSTI", unix.SYS_IOCTL, is(1, unix.TIOCSTI)),
		refuse(Terminal, "ioctl TIOCLINUX", unix.SYS_IOCTL, is(1, unix.TIOCLINUX)),

		// Network namespaces do not confine vsock. The other rare families load rarely used kernel modules.
		{"socket AF_VSOCK", unix.SYS_SOCKET, []test{is(0, unix.AF_VSOCK)}, Vsock, unix.EAFNOSUPPORT},
		quiet(unix.EAFNOSUPPORT, unix.SYS_SOCKET, otherFamily...),
		quiet(unix.EAFNOSUPPORT, unix.SYS_SOCKETPAIR, otherFamily...),
		// The audit log is the whole machine's. `su` fails for a root that may not write there, unless there is none.
		quiet(unix.EPROTONOSUPPORT, unix.SYS_SOCKET, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_AUDIT)),

		// The guest has the same user as its commands. Signal 0 only asks whether it is there.
		refuse(Guest, "ptrace", unix.SYS_PTRACE, isNot(0, unix.PTRACE_TRACEME), is(1, guest)),
		refuse(Guest, "process_vm_readv", unix.SYS_PROCESS_VM_READV, is(0, guest)),
		refuse(Guest, "process_vm_writev", unix.SYS_PROCESS_VM_WRITEV, is(0, guest)),
		refuse(Guest, "prlimit", unix.SYS_PRLIMIT64, is(0, guest)),
		refuse(Guest, "kill", unix.SYS_KILL, is(0, guest), isNot(1, 0)),
		refuse(Guest, "tkill", unix.SYS_TKILL, is(0, guest), isNot(1, 0)),
		// The guest's own thread that starts commands is under this filter too. When Go stops the world from there, it
		// sends SIGURG to the other threads, and would wait for ever on a listener that it has just stopped.
		refuse(Guest, "tgkill", unix.SYS_TGKILL, is(0, guest), isNot(2, 0), isNot(2, uint32(unix.SIGURG))),
		refuse(Guest, "sigqueue", unix.SYS_RT_SIGQUEUEINFO, is(0, guest)),
		refuse(Guest, "sigqueue", unix.SYS_RT_TGSIGQUEUEINFO, is(0, guest)),

		// Work queued on a ring passes no filter. libuv asks for one at each start.
		quiet(unix.ENOSYS, unix.SYS_IO_URING_SETUP),
		quiet(unix.ENOSYS, unix.SYS_IO_URING_ENTER),
		quiet(unix.ENOSYS, unix.SYS_IO_URING_REGISTER),
		// Common steps in attacks on the kernel, which runtimes and profilers also probe for.
		quiet(unix.EPERM, unix.SYS_USERFAULTFD),
		quiet(unix.EPERM, unix.SYS_PERF_EVENT_OPEN),
		quiet(unix.EPERM, unix.SYS_SYSLOG),
		// A later filter's listener would be asked in place of the guest, and could let a call through.
		quiet(unix.EBUSY, unix.SYS_SECCOMP, is(0, unix.SECCOMP_SET_MODE_FILTER), hasAny(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
	}, archRefusals...)
}

// tracing lets the guest step aside for a debugger, since a process has one tracer at most.
var tracing = []Rule{
	// A tracer that asks for the filter's events could let a call through.
	quiet(unix.EINVAL, unix.SYS_PTRACE, is(0, unix.PTRACE_SETOPTIONS), hasAny(3, unix.PTRACE_O_TRACESECCOMP)),
	quiet(unix.EINVAL, unix.SYS_PTRACE, is(0, ptraceOldSetOptions), hasAny(3, unix.PTRACE_O_TRACESECCOMP)),
	quiet(unix.EINVAL, unix.SYS_PTRACE, is(0, unix.PTRACE_SEIZE), hasAny(3, unix.PTRACE_O_TRACESECCOMP)),
	observe(Debugger, unix.SYS_PTRACE, is(0, unix.PTRACE_TRACEME)),
	observe(Debugger, unix.SYS_PTRACE, is(0, unix.PTRACE_ATTACH)),
	observe(Debugger, unix.SYS_PTRACE, is(0, unix.PTRACE_SEIZE)),
	// LeakSanitizer starts its own debugger this way.
	observe(Untraced, unix.SYS_CLONE, hasAny(0, unix.CLONE_UNTRACED)),
}

const ptraceOldSetOptions = 21

var connecting, binding = observe(Connect, unix.SYS_CONNECT), observe(Bind, unix.SYS_BIND)
