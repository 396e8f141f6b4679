package warm

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"

	"bulkhead/guest/protocol"
)

func packed(t *testing.T, room int64, entries map[string]string, parts ...string) *bytes.Buffer {
	var archive bytes.Buffer
	home := tree(t, entries)
	if err := pack(home, protocol.WarmParts{Room: room, Parts: parts}, &archive); err != nil {
		t.Fatal(err)
	}
	expect(t, home, entries)
	return &archive
}

func TestOnlyPartsThatBothSidesNameCross(t *testing.T) {
	theirs := map[string]string{"cache/a": "a", "cache/b": "-> a", "cache/c": "theirs", "profile": "run", "token": "secret"}
	archive := packed(t, 1<<20, theirs, "99:cache", "0:profile")
	if strings.Contains(archive.String(), "secret") {
		t.Fatal("a login was packed")
	}
	home := tree(t, map[string]string{"cache/c": "ours"})
	if _, err := unpack(home, protocol.WarmParts{Room: 1 << 20, Parts: []string{"99:cache"}}, archive); err != nil {
		t.Fatal(err)
	}
	expect(t, home, map[string]string{"cache/a": "a", "cache/b": "-> a", "cache/c": "ours"})
}

func TestTheReceiverLearnsWhatDidNotFit(t *testing.T) {
	request := protocol.WarmParts{Room: 8 * blockBytes, Parts: []string{"0:large"}}
	archive := packed(t, request.Room, map[string]string{"large": strings.Repeat("x", 9*blockBytes)}, request.Parts...)
	if short, err := unpack(t.TempDir(), request, archive); short != "large" || err != nil {
		t.Fatalf("named %q, %v", short, err)
	}
}

func TestABadArchiveLeavesNothing(t *testing.T) {
	outside := t.TempDir()
	for name, headers := range map[string][]tar.Header{
		"a path above":   {{Name: "../../../../planted"}},
		"through a link": {{Name: "cache", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "cache/planted"}},
		"too large":      {{Name: "cache", Size: 1 << 40}},
		"cut off":        {{Name: "cache", Size: 10}},
	} {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for _, header := range headers {
			if err := writer.WriteHeader(&header); err != nil {
				t.Fatal(err)
			}
		}
		home := t.TempDir()
		if _, err := unpack(home, protocol.WarmParts{Room: 1 << 20, Parts: []string{"99:cache"}}, &archive); err == nil {
			t.Errorf("%s was taken", name)
		}
		expect(t, home, nil)
		expect(t, outside, nil)
	}
}
