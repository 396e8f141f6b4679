package pod

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
)

// prepare runs as root, before anything of the sandbox's image does.
func prepare(layout protocol.PodLayout) error {
	if err := leaveNetwork(); err != nil {
		return fmt.Errorf("cannot remove the pod's network device: %w", err)
	}
	unix.Umask(0o022)
	for _, path := range layout.Scratch {
		if err := os.Chmod(path, 0o777|os.ModeSticky); err != nil {
			return err
		}
	}
	for name, text := range layout.Etc {
		path := filepath.Join(protocol.PodEtcFolder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	if err := makeLasting(protocol.ClaimFolder, layout); err != nil {
		return fmt.Errorf("cannot prepare the volume claim: %w", err)
	}
	return nil
}

func leaveNetwork() error {
	links, err := netlink.LinkList()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Attrs().Flags&net.FlagLoopback != 0 || netlink.LinkDel(link) == nil {
			continue
		}
		// A virtual machine's device cannot be deleted, and neither can the tunnels that some kernels put everywhere.
		if err := netlink.LinkSetDown(link); err != nil {
			return err
		}
	}
	return nil
}

// makeLasting also makes the way to each folder that is mounted within another, which the runtime would make root's.
func makeLasting(claim string, layout protocol.PodLayout) error {
	for _, outer := range layout.Lasting {
		if err := makeOwn(claim, outer.Name, layout); err != nil {
			return err
		}
		for _, inner := range layout.Lasting {
			if rest, within := strings.CutPrefix(inner.Path, outer.Path+"/"); within && !isCovered(outer, inner, layout) {
				if err := makeOwn(filepath.Join(claim, outer.Name), rest, layout); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isCovered says whether a third folder is mounted between the two.
func isCovered(outer, inner protocol.PodFolder, layout protocol.PodLayout) bool {
	for _, between := range layout.Lasting {
		if strings.HasPrefix(between.Path, outer.Path+"/") && strings.HasPrefix(inner.Path, between.Path+"/") {
			return true
		}
	}
	return false
}

// makeOwn follows no link: an earlier sandbox may have left one, or a file, in the way.
func makeOwn(path, rest string, layout protocol.PodLayout) error {
	for name := range strings.SplitSeq(rest, "/") {
		path = filepath.Join(path, name)
		if info, err := os.Lstat(path); err != nil || !info.IsDir() {
			if err := errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o755)); err != nil {
				return err
			}
		}
		if err := os.Lchown(path, layout.UID, layout.GID); err != nil {
			return err
		}
	}
	return nil
}
