package sudo

import (
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]options{
		"ls -l":                      {command: []string{"ls", "-l"}},
		"-nHu ada -E A=1 env B=2":    {user: "ada", keepsEnv: true, variables: []string{"A=1"}, command: []string{"env", "B=2"}},
		"-uada --group=staff -- -x":  {user: "ada", group: "staff", command: []string{"-x"}},
		"--user ada -p password: -i": {user: "ada", login: true},
		"--preserve-env=A,B -v":      {keepsEnv: true, asks: true},
	} {
		if got, err := parse(strings.Fields(line)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
	for _, line := range []string{"-u", "-nu", "-e file", "--edit file"} {
		if _, err := parse(strings.Fields(line)); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}

func TestEnvironmentSendsInstallsToTheSystem(t *testing.T) {
	own := []string{"HOME=/home/a", "PATH=/home/a/bin:/opt/go/bin:/bin", "GEM_HOME=/home/a/.gem", "http_proxy=http://gateway"}
	root := account{name: "root", home: "/root"}
	got := environment(options{}, root, own)
	for _, want := range []string{"HOME=/root", "http_proxy=http://gateway", "PATH=/opt/go/bin:/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %s in %q", want, got)
		}
	}
	if slices.Contains(got, own[2]) || !slices.Contains(environment(options{keepsEnv: true}, root, own), own[2]) {
		t.Error("a variable that points into the home must stay with -E alone")
	}
}

func TestWordsSurviveTheShell(t *testing.T) {
	words := []string{"a  b", "", "it's", `"; x`, "two\nlines", "é*", `\`}
	output, err := exec.Command("sh", "-c", forShell(append([]string{"printf", "%s|"}, words...))).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(output) != want {
		t.Errorf("got %q, %v", output, err)
	}
}
