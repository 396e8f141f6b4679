package engine

// Older gVisor cannot join a PID namespace, which `docker exec` and health checks need. There, each container gets an
// attendant, which is born in that namespace but keeps the engine's files and rights, and calls runc from within.
//
//	engine → runc's stand-in ⇢ attendant → enter → runc exec → the command
//	                └ await, which the engine takes for the command, ends as that does

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

// In runc's folder for the container, whose whole path is too long for a socket.
const attendantSocket = "attendant.sock"

const killed = 128 + int(unix.SIGKILL)

var errNoAttendant = errors.New("Bulkhead's helper in this container has ended, and gVisor cannot enter it without; restart the container")

func canJoinPidNamespace() bool {
	own, err := os.Open("/proc/self/ns/pid")
	if err != nil {
		return false
	}
	defer own.Close()
	return unix.Setns(int(own.Fd()), unix.CLONE_NEWPID) == nil
}

func isPidNamespace(each any) bool {
	namespace, _ := each.(object)
	return namespace["type"] == "pid" || namespace["type"] == "NEWPID"
}

func addAttendant(spec object, state string) {
	if slices.ContainsFunc(list(part(spec, "linux"), "namespaces"), isPidNamespace) {
		hooks := part(spec, "hooks")
		hooks["createContainer"] = append(list(hooks, "createContainer"), object{"path": protocol.GuestPath, "args": role("linger", state)})
	}
}

func isAttended(state string) bool {
	_, err := os.Stat(filepath.Join(state, attendantSocket))
	return err == nil
}

// leaveAttendant is a hook, which runs in the container's namespaces while those still show the engine's files.
func leaveAttendant(args []string) error {
	if err := os.Chdir(args[0]); err != nil {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: attendantSocket})
	if err != nil {
		return err
	}
	socket, err := listener.File()
	if err != nil {
		return err
	}
	_, err = detach(role("attend"), socket, unix.CLONE_NEWNS)
	return err
}

func attend([]string) error {
	listener, err := net.FileListener(handedOver())
	if err != nil {
		return err
	}
	// A mount that spread to this namespace could not be unmounted by the engine.
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), mount("proc", "/proc", 0, "")); err != nil {
		return err
	}
	go endWithContainer()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		socket, err := conn.(*net.UnixConn).File()
		conn.Close()
		if err != nil {
			continue
		}
		if pid, err := detach(role("enter"), socket, 0); err == nil {
			go syscall.Wait4(pid, nil, 0, nil)
		}
		socket.Close()
	}
}

// endWithContainer does what Linux does when a container's first process ends. gVisor hands the rest to the engine's shim.
func endWithContainer() {
	// The signal is asked for by one thread.
	runtime.LockOSThread()
	orphaned := make(chan os.Signal, 1)
	signal.Notify(orphaned, unix.SIGUSR1)
	_ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGUSR1), 0, 0, 0)
	// A parent outside the namespace has no number in it.
	for os.Getppid() != 0 {
		<-orphaned
	}
	_ = unix.Kill(-1, unix.SIGKILL)
	os.Exit(0)
}

// execThroughAttendant ends this process as runc would have ended, unless it fails.
func execThroughAttendant(state string, argv []string) error {
	// To runc in there, the container's first process is 1, and there is no PID namespace left to join.
	root, err := os.MkdirTemp(state, "inside")
	if err != nil {
		return err
	}
	inside := filepath.Join(root, filepath.Base(state))
	err = errors.Join(os.Chdir(state), os.Mkdir(inside, 0o700), rewrite("state.json", inside+"/state.json", func(saved object) error {
		config := part(saved, "config")
		config["namespaces"] = slices.DeleteFunc(list(config, "namespaces"), isPidNamespace)
		saved["init_process_pid"] = 1
		return nil
	}))
	if err != nil {
		return err
	}
	pidFile := valueOf(argv, "--pid-file")
	argv[slices.Index(argv, "--root")+1] = root
	argv[slices.Index(argv, "--pid-file")+1] = root + "/pid"
	socket, status, err := callAttendant(argv)
	os.RemoveAll(root)
	if err != nil {
		return errNoAttendant
	}
	if status == 0 {
		pid, err := detach(role("await"), socket, 0)
		if err == nil {
			err = os.WriteFile(pidFile, []byte(strconv.Itoa(pid)), 0o600)
		}
		if err != nil {
			return err
		}
	}
	os.Exit(status)
	return nil
}

// callAttendant sends this process's standard streams, then runc's arguments, and gives runc's status.
func callAttendant(argv []string) (socket *os.File, status int, err error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: attendantSocket})
	if err != nil {
		return nil, 0, err
	}
	defer conn.Close()
	if _, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(0, 1, 2), nil); err != nil {
		return nil, 0, err
	}
	request, _ := json.Marshal(argv)
	answer := make([]byte, 1)
	if _, err := conn.Write(request); err != nil {
		return nil, 0, err
	}
	if _, err := conn.Read(answer); err != nil {
		return nil, 0, err
	}
	socket, err = conn.File()
	return socket, int(answer[0]), err
}

// enter answers with two bytes: runc's status, and later the command's.
func enter([]string) error {
	conn, err := net.FileConn(handedOver())
	if err != nil {
		return err
	}
	streams, err := receiveStreams(conn.(*net.UnixConn))
	if err != nil {
		return err
	}
	var argv []string
	// Runc leaves the command behind, and it then becomes this process's child.
	if err := errors.Join(json.NewDecoder(conn).Decode(&argv), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return err
	}
	runc := exec.Command(argv[0], argv[1:]...)
	runc.Stdin, runc.Stdout, runc.Stderr = streams[0], streams[1], streams[2]
	// Runc also leaves a dead child of its own, which a container's first process may never collect.
	defer func() {
		for reaped := 1; reaped > 0; {
			reaped, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		}
	}()
	err = runc.Run()
	for _, stream := range streams {
		stream.Close()
	}
	text, _ := os.ReadFile(valueOf(argv, "--pid-file"))
	pid, _ := strconv.Atoi(string(text))
	if err != nil || pid <= 1 {
		_, err := conn.Write([]byte{1})
		return err
	}
	conn.Write([]byte{0})
	go func() {
		// The engine ends a command by killing `await`.
		conn.Read(make([]byte, 1))
		unix.Kill(pid, unix.SIGKILL)
	}()
	var ended syscall.WaitStatus
	if _, err := syscall.Wait4(pid, &ended, 0, nil); err != nil {
		return err
	}
	status := ended.ExitStatus()
	if ended.Signaled() {
		status = 128 + int(ended.Signal())
	}
	_, err = conn.Write([]byte{byte(status)})
	return err
}

func receiveStreams(conn *net.UnixConn) (streams []*os.File, err error) {
	control := make([]byte, unix.CmsgSpace(3*4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("no streams were sent")
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	for _, fd := range descriptors {
		streams = append(streams, os.NewFile(uintptr(fd), "stream"))
	}
	return streams, err
}

// awaitExit hears no status when the whole container ends first.
func awaitExit([]string) error {
	status := []byte{byte(killed)}
	if conn, err := net.FileConn(handedOver()); err == nil {
		conn.Read(status)
	}
	os.Exit(int(status[0]))
	return nil
}
