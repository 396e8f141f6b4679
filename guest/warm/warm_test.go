package warm

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// tree makes a folder. Content that starts with "-> " is a link's target.
func tree(t *testing.T, entries map[string]string) string {
	top := t.TempDir()
	for name, content := range entries {
		path := filepath.Join(top, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); err == nil && isLink {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(content), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return top
}

func expect(t *testing.T, top string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error {
		name, _ := filepath.Rel(top, path)
		if target, err := os.Readlink(path); err == nil {
			got[name] = "-> " + target
		} else if !entry.IsDir() {
			content, _ := os.ReadFile(path)
			got[name] = string(content)
		}
		return nil
	})
	if !maps.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestCachesAddUpAndAToolComesWholeFromOneSource(t *testing.T) {
	one := tree(t, map[string]string{"cache/a/1": "one", "tools/t/main": "one", "env/mark": "", "token": "secret"})
	two := tree(t, map[string]string{
		"cache/a/1": "two", "cache/a/2": "two", "tools/t/extra": "two", "tools/u/main": "two", "env/bin/p": "-> ../q",
	})
	if err := unix.Mkfifo(filepath.Join(one, "cache/pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	fill(1<<30, home, []string{one, "/no/such/home", two}, []string{"99:cache", "1:tools", "0:env", "0:missing/too"})
	expect(t, home, map[string]string{
		"cache/a/1": "one", "cache/a/2": "two", "tools/t/main": "one", "tools/u/main": "two", "env/bin/p": "-> ../q",
	})
	theirs, _ := os.Stat(filepath.Join(one, "tools/t/main"))
	ours, _ := os.Stat(filepath.Join(home, "tools/t/main"))
	if os.SameFile(theirs, ours) || ours.Mode()&0o100 == 0 || !ours.ModTime().Equal(theirs.ModTime()) {
		t.Fatal("a copy is a file of its own, with the same mode and time")
	}
}

func TestNoLinkIsFollowedOnEitherSide(t *testing.T) {
	outside := tree(t, map[string]string{"inner/key": "secret"})
	one := tree(t, map[string]string{"above": "-> " + outside, "cache/a": "-> " + outside})
	two := tree(t, map[string]string{"cache/a/planted": "two", "cache/b": "two"})
	home := t.TempDir()
	fill(1<<30, home, []string{one, two}, []string{"99:above/inner", "99:cache"})
	expect(t, home, map[string]string{"cache/a": "-> " + outside, "cache/b": "two"})
	expect(t, outside, map[string]string{"inner/key": "secret"})
}

func TestWhatDoesNotFitIsLeftOutWholeAndNamed(t *testing.T) {
	large := map[string]string{"small/a": "a"}
	for _, name := range strings.Split("abcdefghijklmnop", "") {
		large["large/"+name] = name
	}
	home := t.TempDir()
	short, _ := fill(8*blockBytes, home, []string{tree(t, large)}, []string{"0:large", "0:small"})
	expect(t, home, map[string]string{"small/a": "a"})
	if !slices.Equal(short, []string{"large"}) {
		t.Fatalf("named %v", short)
	}
}

func TestAToolThatIsBeingInstalledIsLeftOut(t *testing.T) {
	c := &copier{room: 1 << 30, began: time.Now().Add(-time.Minute)}
	from, _ := os.Open(tree(t, map[string]string{"tool/main": "half"}))
	to, _ := os.Open(t.TempDir())
	if err := c.merge(from, to, "tool", 0); err != errChanging {
		t.Fatalf("got %v", err)
	}
	expect(t, to.Name(), map[string]string{})
}
