// Package filter is the seccomp filter that every command runs under.
package filter

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Action is what the kernel does with a call that is worth a report. With nobody to ask, each of them fails the call.
type Action uint32

const (
	Refuse Action = unix.SECCOMP_RET_ERRNO
	Notify Action = unix.SECCOMP_RET_USER_NOTIF
	Trace  Action = unix.SECCOMP_RET_TRACE
)

// Call is the kernel's struct seccomp_data.
type Call struct {
	Number uint32
	Arch   uint32
	_      uint64
	Args   [6]uint64
}

// Rule fits a call that passes all of its tests. With no Errno, the call goes ahead.
type Rule struct {
	Name   string
	number uint32
	tests  []test
	Kind   Kind
	Errno  unix.Errno
}

// test looks at the low half of an argument, which is all that the kernel reads of an id, a command or these flags.
type test struct {
	arg   int
	jump  uint16
	value uint32
	want  bool
}

func is(arg int, value uint32) test    { return test{arg, unix.BPF_JEQ, value, true} }
func isNot(arg int, value uint32) test { return test{arg, unix.BPF_JEQ, value, false} }
func hasAny(arg int, bits uint32) test { return test{arg, unix.BPF_JSET, bits, true} }

func (t test) fails(call Call) bool {
	arg := uint32(call.Args[t.arg])
	if t.jump == unix.BPF_JSET {
		return (arg&t.value != 0) != t.want
	}
	return (arg == t.value) != t.want
}

func refuse(kind Kind, name string, number uint32, tests ...test) Rule {
	return Rule{name, number, tests, kind, unix.EPERM}
}

func quiet(errno unix.Errno, number uint32, tests ...test) Rule {
	return Rule{"", number, tests, Quiet, errno}
}

func observe(kind Kind, number uint32, tests ...test) Rule {
	return Rule{"", number, tests, kind, 0}
}

type Filter struct {
	action Action
	rules  []Rule
}

func New(action Action, watchConnections bool) Filter {
	rules := refusals()
	if action == Trace {
		rules = append(rules, tracing...)
	}
	if watchConnections {
		rules = append(rules, connecting)
	}
	// It only sharpens a hint, which is not worth a traced call's failing under a debugger.
	if watchConnections && action == Notify {
		rules = append(rules, binding)
	}
	return Filter{action, rules}
}

// x32 marks the calls of an ABI that shares x86-64's architecture number.
const x32 = 0x40000000

// Match finds the rule for a call that the kernel has stopped. One that another filter stopped is refused.
func (f Filter) Match(call Call) Rule {
	if call.Arch != NativeArch || call.Number >= x32 && int32(call.Number) > 0 {
		return otherABI
	}
	for _, rule := range f.rules {
		if rule.number == call.Number && !slices.ContainsFunc(rule.tests, func(t test) bool { return t.fails(call) }) {
			return rule
		}
	}
	return quiet(unix.ENOSYS, call.Number)
}

// Install puts the calling thread, and all that it starts, under the filter for good. For Notify it gives the listener.
func (f Filter) Install() (listener int, err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	if f.action != Notify {
		return f.load(0)
	}
	// Before Linux 5.16, a filter also turns on a processor mitigation that slows builds, unless told not to.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	// Since Linux 5.19: a signal does not interrupt a call that the guest is looking at.
	if listener, err = f.load(flags | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV); err == unix.EINVAL {
		return f.load(flags)
	}
	return listener, err
}

func (f Filter) load(flags uintptr) (int, error) {
	code := f.compile()
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

// compile reads arguments only behind a call's number, so the kernel can cache its answer for all other calls.
func (f Filter) compile() []unix.SockFilter {
	loadNumber := load(unsafe.Offsetof(Call{}.Number))
	code := []unix.SockFilter{
		load(unsafe.Offsetof(Call{}.Arch)),
		jump(unix.BPF_JEQ, NativeArch, 1, 0),
		f.answer(otherABI),
		loadNumber,
		jump(unix.BPF_JGT, newestCall, 0, 6),
		// A debugger skips a call by setting its number to -1, and has set the result itself.
		jump(unix.BPF_JEQ, ^uint32(0), 0, 1),
		give(unix.SECCOMP_RET_ALLOW),
		jump(unix.BPF_JSET, 1<<31, 2, 0),
		jump(unix.BPF_JGE, x32, 0, 1),
		f.answer(otherABI),
		give(uint32(Refuse) | uint32(unix.ENOSYS)),
	}
	for _, rule := range f.rules {
		var body []unix.SockFilter
		for index, t := range rule.tests {
			pastAnswer := uint8(2*(len(rule.tests)-index) - 1)
			check := jump(t.jump, t.value, 0, pastAnswer)
			if !t.want {
				check = jump(t.jump, t.value, pastAnswer, 0)
			}
			body = append(body, load(unsafe.Offsetof(Call{}.Args)+8*uintptr(t.arg)), check)
		}
		body = append(body, f.answer(rule))
		if len(rule.tests) > 0 {
			body = append(body, loadNumber)
		}
		code = append(append(code, jump(unix.BPF_JEQ, rule.number, 0, uint8(len(body)))), body...)
	}
	return append(code, give(unix.SECCOMP_RET_ALLOW))
}

func (f Filter) answer(rule Rule) unix.SockFilter {
	if rule.Kind == Quiet || f.action == Refuse {
		return give(uint32(Refuse) | uint32(rule.Errno))
	}
	return give(uint32(f.action))
}

func load(offset uintptr) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(offset)}
}

func jump(comparison uint16, value uint32, ifTrue, ifFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, Jt: ifTrue, Jf: ifFalse, K: value}
}

func give(result uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: result}
}
