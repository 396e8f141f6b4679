package warm

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"bulkhead/guest/protocol"
	"bulkhead/guest/system"
	"bulkhead/guest/wire"
)

const (
	scratch = ".local/bulkhead/transfers"
	// In an archive, the file that names the parts that did not fit.
	shortList = "short"
)

var clearScratch sync.Once

// Register adds the routes for homes that only their own sandboxes can read. One packs, and a new one unpacks.
func Register(server *wire.Server) {
	wire.Stream(server, protocol.WarmPack, func(request protocol.WarmParts, stream *wire.Duplex) error {
		buffered := bufio.NewWriterSize(stream, protocol.FileChunkBytes)
		if err := pack(server.Setup.Home, request, buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
	wire.Stream(server, protocol.WarmUnpack, func(request protocol.WarmParts, stream *wire.Duplex) error {
		short, err := unpack(server.Setup.Home, request, stream)
		if err == nil {
			_, err = io.WriteString(stream, short+"\n")
		}
		return err
	})
}

// pack copies first, so that what is being written is left out whole.
func pack(home string, request protocol.WarmParts, to io.Writer) error {
	return inScratch(home, func(folder string) error {
		short, err := fill(request.Room, folder, []string{home}, request.Parts)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, shortList), []byte(strings.Join(short, "\n")), 0o600); err != nil {
			return err
		}
		return system.Archive(to, folder, nil)
	})
}

// unpack takes only the parts that were asked for, whatever the other sandbox has sent.
func unpack(home string, request protocol.WarmParts, from io.Reader) (short string, err error) {
	err = inScratch(home, func(folder string) error {
		root, err := os.OpenRoot(folder)
		if err != nil {
			return err
		}
		defer root.Close()
		// The folders above each part count here, and did not for the sender.
		if err := extract(root, tar.NewReader(from), &copier{room: 2 * request.Room}); err != nil {
			return err
		}
		theirs, _ := root.ReadFile(shortList)
		ours, err := fill(request.Room, home, []string{folder}, request.Parts)
		short = strings.Join(append(ours, string(theirs[:min(len(theirs), blockBytes)])), "\n")
		return err
	})
	return short, err
}

func extract(root *os.Root, archive *tar.Reader, room *copier) error {
	for {
		header, err := archive.Next()
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return err
		}
		if !room.take(blockBytes) || !room.take(header.Size/blockBytes*blockBytes) {
			return errNoRoom
		}
		switch header.Typeflag {
		case tar.TypeDir:
			err = root.Mkdir(header.Name, 0o755)
		case tar.TypeSymlink:
			err = root.Symlink(header.Linkname, header.Name)
		case tar.TypeReg:
			err = extractFile(root, header, archive)
		}
		if err != nil {
			return err
		}
	}
}

func extractFile(root *os.Root, header *tar.Header, content io.Reader) error {
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close(), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}

func inScratch(home string, use func(folder string) error) error {
	top := filepath.Join(home, scratch)
	// An earlier sandbox may have been cut off in a transfer.
	clearScratch.Do(func() { _ = os.RemoveAll(top) })
	if err := os.MkdirAll(top, 0o755); err != nil {
		return err
	}
	folder, err := os.MkdirTemp(top, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	return use(folder)
}
