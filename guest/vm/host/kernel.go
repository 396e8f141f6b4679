package host

import (
	"bytes"
	"compress/gzip"
	"debug/pe"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"

	"github.com/pierrec/lz4/v4"
)

// UnpackKernel writes the plain kernel that Firecracker loads, given that or a distribution's vmlinuz.
func UnpackKernel(path string, out io.Writer) error {
	image, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	image = unwrapped(image)
	has := func(offset int, magic string) bool {
		return bytes.HasPrefix(image[min(offset, len(image)):], []byte(magic))
	}
	number := func(offset int) int { return int(binary.LittleEndian.Uint32(image[offset:])) }
	cut := func(start, length int) { image = image[min(start, len(image)):min(start+length, len(image))] }
	switch {
	case len(image) < 1024:
	// x86's boot protocol. The payload ends with four bytes of its unpacked size, which only gzip takes as its own.
	case has(0x202, "HdrS"):
		cut((int(image[0x1f1])+1)*512+number(0x248), number(0x24c))
		if !has(0, "\x1f\x8b") {
			cut(0, max(0, len(image)-4))
		}
	// The EFI wrapper of some arm64 kernels.
	case has(4, "zimg"):
		cut(number(8), number(12))
	}

	var plain io.Reader
	switch {
	case has(0, "\x7fELF"), has(0x38, "ARM\x64"):
		plain = bytes.NewReader(image)
	case has(0, "\x1f\x8b"):
		if plain, err = gzip.NewReader(bytes.NewReader(image)); err != nil {
			return err
		}
	// Debian packs its cloud kernel with LZ4, and does not install the tool.
	case has(0, "\x02\x21\x4c\x18"):
		plain = lz4.NewReader(bytes.NewReader(image))
	case has(0, "\xfd7zXZ"):
		return unpackWith("xz", image, out)
	case has(0, "\x28\xb5\x2f\xfd"):
		return unpackWith("zstd", image, out)
	default:
		return errors.New(path + " is not a Linux kernel in a known format")
	}
	_, err = io.Copy(out, plain)
	return err
}

// unwrapped takes the kernel out of a unified image, as Ubuntu's for arm64 is from 25.10 on. Any other stays as it is.
func unwrapped(image []byte) []byte {
	file, err := pe.NewFile(bytes.NewReader(image))
	if err != nil || file.Section(".linux") == nil {
		return image
	}
	section := file.Section(".linux")
	kernel, err := section.Data()
	if err != nil {
		return image
	}
	// The file pads a section, and its size in memory may be the larger.
	return kernel[:min(len(kernel), int(section.VirtualSize))]
}

func unpackWith(tool string, packed []byte, out io.Writer) error {
	unpack := exec.Command(tool, "-dc")
	unpack.Stdin, unpack.Stdout, unpack.Stderr = bytes.NewReader(packed), out, os.Stderr
	return unpack.Run()
}
