package files

import (
	"errors"
	"os"
	"slices"
	"strings"
)

// shared lists the host's own folders that are mounted in the copy. What is deleted there is gone for good.
var shared []string

var errShared = errors.New("it holds a shared folder")

// removeAroundShared empties a folder of all but the shared folders in it, and says whether it has any.
func removeAroundShared(path string) bool {
	if slices.Contains(shared, path) {
		return true
	}
	if !slices.ContainsFunc(shared, func(mount string) bool { return strings.HasPrefix(mount, path+"/") }) {
		return false
	}
	children, _ := os.ReadDir(path)
	for _, child := range children {
		_ = removeAll(path + "/" + child.Name())
	}
	return true
}
