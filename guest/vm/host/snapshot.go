package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"bulkhead/guest/protocol"
)

// Long enough for an emulated processor on a busy machine.
const bootTimeout = 5 * time.Minute

func failure(v *vmm, err error) protocol.Outcome {
	if v == nil {
		return protocol.Outcome{Error: err.Error()}
	}
	v.kill()
	return protocol.Outcome{Error: err.Error(), Console: v.output.String()}
}

func (h *helper) snapshot(ctx context.Context, request protocol.SnapshotRequest) (protocol.Outcome, error) {
	ctx, done := h.working(ctx)
	defer done()
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	v, err := h.prepareVMM(request.Plan)
	if err == nil {
		defer removeTree(v.folder)
		err = v.bootAndSave(ctx, request)
	}
	if err == nil {
		v.kill()
		err = h.keep(v, request)
	}
	if err != nil {
		return failure(v, err), nil
	}
	return protocol.Outcome{}, nil
}

func (v *vmm) bootAndSave(ctx context.Context, request protocol.SnapshotRequest) error {
	err := errors.Join(
		writeInitrd(v.path(request.Initrd), request.Modules),
		os.WriteFile(v.path(request.Disk), nil, 0o600),
		os.Truncate(v.path(request.Disk), request.DiskBytes),
		v.grant(request.Disk),
	)
	if err != nil {
		return err
	}
	if err := v.run(ctx, request.Plan.Calls); err != nil {
		return err
	}
	ready, err := v.connect(ctx, request.ReadyPort)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { ready.Close() })()
	_, _ = io.Copy(io.Discard, ready)
	ready.Close()
	return v.call(ctx, request.Save)
}

// keep moves the snapshot into place whole, and out of reach of the jail's user, which a later microVM may have.
func (h *helper) keep(v *vmm, request protocol.SnapshotRequest) error {
	folder, err := os.MkdirTemp(h.scratch, "")
	if err != nil {
		return err
	}
	for _, name := range request.Saved {
		kept := filepath.Join(folder, name)
		if err := errors.Join(os.Rename(v.path(name), kept), os.Chown(kept, os.Geteuid(), os.Getegid()), os.Chmod(kept, 0o444)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(request.Into), 0o700); err != nil {
		return err
	}
	// Another client may have made the same one meanwhile.
	if err := os.Rename(folder, request.Into); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// writeInitrd makes a "newc" cpio archive of this program, as init, and the modules.
func writeInitrd(path, modules string) error {
	var archive []byte
	add := func(name string, mode uint32, major, minor int, content []byte) {
		pad := func() { archive = append(archive, make([]byte, -len(archive)&3)...) }
		archive = fmt.Appendf(archive, "070701%08x%08x%08x%08x%08x%08x%08x%08x%08x%08x%08x%08x%08x%s\x00",
			len(archive), mode, 0, 0, 1, 0, len(content), 0, 0, major, minor, len(name)+1, 0, name)
		pad()
		archive = append(archive, content...)
		pad()
	}
	add("dev", syscall.S_IFDIR|0o755, 0, 0, nil)
	add("dev/console", syscall.S_IFCHR|0o600, 5, 1, nil)
	add("modules", syscall.S_IFDIR|0o755, 0, 0, nil)
	files := map[string]string{"init": "/proc/self/exe"}
	entries, err := os.ReadDir(modules)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		files["modules/"+entry.Name()] = filepath.Join(modules, entry.Name())
	}
	for name, source := range files {
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		add(name, syscall.S_IFREG|0o755, 0, 0, content)
	}
	add("TRAILER!!!", 0, 0, 0, nil)
	return os.WriteFile(path, archive, 0o644)
}
