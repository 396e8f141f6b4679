package host

import (
	"bytes"
	"compress/gzip"
	"debug/pe"
	"encoding/binary"
	"math/rand"
	"os"
	"path/filepath"
	"testing"
)

func TestUnpackKernelFromUnifiedImage(t *testing.T) {
	plain := make([]byte, 4096)
	rand.New(rand.NewSource(1)).Read(plain)
	copy(plain[0x38:], "ARM\x64")
	var packed, unified, out bytes.Buffer
	packer := gzip.NewWriter(&packed)
	packer.Write(plain)
	packer.Close()

	zboot := binary.LittleEndian.AppendUint32([]byte("MZ\x00\x00zimg\x10\x00\x00\x00"), uint32(packed.Len()))
	zboot = append(zboot, packed.Bytes()...)
	dos := make([]byte, 0x80)
	copy(dos, "MZ")
	dos[0x3c] = 0x80
	const start, padding = 0x80 + 4 + 20 + 40, 100
	section := pe.SectionHeader32{VirtualSize: uint32(len(zboot)), SizeOfRawData: uint32(len(zboot) + padding), PointerToRawData: start}
	copy(section.Name[:], ".linux")
	header := pe.FileHeader{Machine: pe.IMAGE_FILE_MACHINE_ARM64, NumberOfSections: 1}
	for _, part := range []any{dos, []byte("PE\x00\x00"), header, section, zboot, make([]byte, padding)} {
		binary.Write(&unified, binary.LittleEndian, part)
	}

	path := filepath.Join(t.TempDir(), "vmlinuz")
	os.WriteFile(path, unified.Bytes(), 0o600)
	if err := UnpackKernel(path, &out); err != nil || !bytes.Equal(out.Bytes(), plain) {
		t.Fatalf("got %d bytes and the error %v", out.Len(), err)
	}
}
