package files

import (
	"errors"
	"os"
	"slices"
	"strings"

	"bulkhead/guest/protocol"
)

// setup names the host's own folders that are mounted in the copy. What is deleted there is gone for good.
var setup = &protocol.Setup{}

var errShared = errors.New("it holds a shared folder")

// removeAroundShared empties a folder of all but the shared folders in it, and says whether it has any.
func removeAroundShared(path string) bool {
	if slices.Contains(setup.Shared, path) {
		return true
	}
	if !slices.ContainsFunc(setup.Shared, func(mount string) bool { return strings.HasPrefix(mount, path+"/") }) {
		return false
	}
	children, _ := os.ReadDir(path)
	for _, child := range children {
		_ = removeAll(path + "/" + child.Name())
	}
	return true
}
