package pod

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"bulkhead/guest/protocol"
)

func TestALinkInTheWayIsReplacedAndNotFollowed(t *testing.T) {
	claim, elsewhere := t.TempDir(), t.TempDir()
	_ = os.Mkdir(filepath.Join(claim, "home"), 0o755)
	_ = os.Symlink(elsewhere, filepath.Join(claim, "home/code"))
	lasting := []protocol.PodFolder{{Name: "home", Path: "/home/a"}, {Name: "copy", Path: "/home/a/code/app"}}
	if err := makeLasting(claim, protocol.PodLayout{UID: os.Getuid(), GID: os.Getgid(), Lasting: lasting}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Lstat(filepath.Join(claim, "home/code/app")); err != nil || !info.IsDir() {
		t.Errorf("the mount point was not made: %v", err)
	}
	if left, _ := os.ReadDir(elsewhere); len(left) > 0 {
		t.Error("the link was followed")
	}
}

func TestTheUserComesFirstAmongTheImagesAccounts(t *testing.T) {
	image, ours := t.TempDir(), t.TempDir()
	_ = os.WriteFile(filepath.Join(image, "passwd"), []byte("root:x:0\nann:x:7\n"), 0o644)
	layout := protocol.PodLayout{Etc: map[string]string{"passwd": "ann:x:1000\n"}, Extended: []string{"passwd"}}
	if err := mergeEtc(image, ours, layout); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(filepath.Join(ours, "passwd")); string(got) != "ann:x:1000\nroot:x:0\n" {
		t.Errorf("got %q", got)
	}
}

func TestATokensMountIsFound(t *testing.T) {
	got := secretMounts("tmpfs /tmp tmpfs rw 0 0\ntmpfs /var/run/secrets/kubernetes.io/serviceaccount tmpfs ro 0 0\n")
	if !slices.Equal(got, []string{"/var/run/secrets/kubernetes.io/serviceaccount"}) {
		t.Errorf("got %q", got)
	}
}
