package sudo

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"bulkhead/guest/command"
)

var systemPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

type account struct {
	name, home, shell string
	ids               syscall.Credential
}

func readTable(path string, columns int) (rows [][]string) {
	text, _ := os.ReadFile(path)
	for line := range strings.SplitSeq(string(text), "\n") {
		if fields := strings.Split(line, ":"); len(fields) >= columns {
			rows = append(rows, fields)
		}
	}
	return rows
}

// find takes a name or `#NUMBER`. A number needs no row.
func find(rows [][]string, wanted string) (row []string, id uint32, ok bool) {
	digits, isNumber := strings.CutPrefix(wanted, "#")
	if at := slices.IndexFunc(rows, func(row []string) bool { return row[0] == wanted || isNumber && row[2] == digits }); at >= 0 {
		row, digits = rows[at], rows[at][2]
	} else if !isNumber {
		return nil, 0, false
	}
	number, err := strconv.ParseUint(digits, 10, 32)
	return row, uint32(number), err == nil
}

func lookUp(user, group string) (account, error) {
	row, uid, ok := find(readTable("/etc/passwd", 7), user)
	if !ok {
		return account{}, fmt.Errorf("unknown user %s", user)
	}
	if row == nil {
		row = []string{user, "", "", strconv.Itoa(int(uid)), "", "/", ""}
	}
	groups := readTable("/etc/group", 4)
	_, gid, ok := find(groups, cmp.Or(group, "#"+row[3]))
	if !ok {
		return account{}, fmt.Errorf("unknown group %s", group)
	}
	a := account{row[0], row[5], cmp.Or(row[6], "/bin/sh"), syscall.Credential{Uid: uid, Gid: gid, Groups: []uint32{gid}}}
	for _, each := range groups {
		if id, err := strconv.ParseUint(each[2], 10, 32); err == nil && slices.Contains(strings.Split(each[3], ","), a.name) {
			a.ids.Groups = append(a.ids.Groups, uint32(id))
		}
	}
	return a, nil
}

// environment keeps the caller's variables, since they lead to the gateway. Those that send installs to the caller's
// home are dropped, so that root installs into the system.
func environment(o options, as account, own []string) []string {
	env := map[string]string{}
	add := func(entries []string) {
		for _, entry := range entries {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
	}
	add(own)
	home, caller := env["HOME"], env["USER"]
	isPersonal := func(path string) bool { return home != "" && strings.HasPrefix(path, home+"/") }
	path := slices.DeleteFunc(filepath.SplitList(env["PATH"]), isPersonal)
	for _, folder := range systemPath {
		if !slices.Contains(path, folder) {
			path = append(path, folder)
		}
	}
	if !o.keepsEnv {
		maps.DeleteFunc(env, func(_, value string) bool { return isPersonal(value) })
	}
	add([]string{
		"PATH=" + strings.Join(path, ":"), "HOME=" + as.home, "USER=" + as.name, "LOGNAME=" + as.name,
		"SUDO_USER=" + caller, "SUDO_UID=" + strconv.Itoa(os.Getuid()), "SUDO_GID=" + strconv.Itoa(os.Getgid()),
	})
	add(o.variables)
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// As the real sudo does, this leaves `$` for the shell to expand.
var special = regexp.MustCompile(`[^\w$-]`)

func forShell(words []string) string {
	quoted := make([]string, len(words))
	for index, word := range words {
		quoted[index] = cmp.Or(strings.ReplaceAll(special.ReplaceAllString(word, `\$0`), "\\\n", "'\n'"), "''")
	}
	return strings.Join(quoted, " ")
}

func newRequest(o options) (request command.RootRequest, err error) {
	as, err := lookUp(cmp.Or(o.user, "#0"), o.group)
	if err != nil {
		return request, err
	}
	argv := o.command
	if o.login {
		argv, o.folder = []string{as.shell, "-l"}, cmp.Or(o.folder, as.home)
	} else if o.shell {
		argv = []string{cmp.Or(os.Getenv("SHELL"), as.shell)}
	}
	if (o.login || o.shell) && len(o.command) > 0 {
		argv = append(argv, "-c", forShell(o.command))
	}
	request.As, request.Background = as.ids, o.background
	request.Choices, request.Env = [][]string{argv}, environment(o, as, os.Environ())
	request.Umask = syscall.Umask(0o022) | 0o022
	request.Cwd, err = filepath.Abs(o.folder)
	return request, err
}
