package vm

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"bulkhead/guest/protocol"
	"bulkhead/guest/system"
)

const (
	// Below the root of a disk: what was changed in the system, in a folder named for what it was changed from.
	keptSystems = "systems"
	// Below the root of a disk: there while its folders may hold files that are not the user's.
	rootWasHere = "root-was-here"
)

// layerSystem covers `root` with the image as the setup changed it, and as root has changed it since.
func (s sandbox) layerSystem() error {
	setups, _ := filepath.Glob("setup/" + keptSystems + "/*/upper")
	if s.System == "" && len(setups) == 0 {
		return nil
	}
	lower, changes := "image", "layer/system"
	if len(setups) > 0 {
		lower = setups[0] + ":image"
	}
	if s.System != "" {
		changes = filepath.Join("data", keptSystems, s.System)
		outdated, _ := filepath.Glob("data/" + keptSystems + "/*")
		for _, folder := range outdated {
			if folder != changes {
				_ = os.RemoveAll(folder)
			}
		}
	}
	// A setup's changes become a lower layer, so they must stand by themselves, whatever the kernel's defaults are.
	options := "index=off,metacopy=off,redirect_dir=off,lowerdir=" + lower + ",upperdir=" + changes + "/upper,workdir=" + changes + "/work"
	own := filepath.Dir(protocol.GuestPath)
	return steps(
		func() error { return os.MkdirAll(changes+"/upper", 0o755) },
		func() error { return os.MkdirAll(changes+"/work", 0o755) },
		mounting("overlay", "system", "overlay", 0, options),
		// The guest is never one that an earlier sandbox could have written.
		func() error { return removeUnlessFolder("system" + own) },
		mounting("root"+own, "system"+own, "", unix.MS_BIND, ""),
		mounting("system", "root", "", unix.MS_BIND|unix.MS_REC, ""),
	)
}

func removeUnlessFolder(path string) error {
	if info, err := os.Lstat(path); err != nil || info.IsDir() {
		return nil
	}
	return os.Remove(path)
}

// reclaimFolders gives the user what root left, once the guest no longer has the rights to replace it.
func (s sandbox) reclaimFolders() error {
	mark := filepath.Join("data", rootWasHere)
	if s.System != "" {
		return os.WriteFile(mark, nil, 0o600)
	}
	if _, err := os.Stat(mark); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, folder := range s.Lasting {
		if err := system.GiveTo(s.UID, s.GID, filepath.Join("data", folder.Name)); err != nil {
			return err
		}
	}
	return os.Remove(mark)
}

// protectSystem leaves writable only what this sandbox's root is meant to write.
func (s sandbox) protectSystem() error {
	paths := []string{filepath.Dir(protocol.GuestPath)}
	if !s.AllRights {
		// Through these, root could have the kernel start a program outside the filter.
		paths = append(paths, "/proc/sys", "/proc/sysrq-trigger")
	}
	const readOnly = unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY | noSetuidOrDevices
	if s.System == "" {
		return errors.Join(mounting("", "/", "", readOnly, "")(), ignoreUnmounted(unix.Mount("", paths[0], "", readOnly, "")))
	}
	for _, path := range paths {
		if err := unix.Mount(path, path, "", unix.MS_BIND, ""); err == unix.ENOENT {
			continue
		} else if err := errors.Join(err, unix.Mount("", path, "", readOnly, "")); err != nil {
			return os.NewSyscallError("protect "+path, err)
		}
	}
	return nil
}

// ignoreUnmounted passes over a path that is no mount point of its own.
func ignoreUnmounted(err error) error {
	if err == unix.EINVAL {
		return nil
	}
	return err
}
