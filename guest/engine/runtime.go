package engine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bulkhead/guest/protocol"
)

// object is a part of one of runc's files. Fields that are not known here pass through as they are.
type object = map[string]any

// The part of a container's specification that says what runs. It has nothing to do with the tier of that name.
const processField = `process`

// standInForRunc makes each container trust the gateway. Changed at this depth, neither an image that is being built
// nor `docker inspect` keeps a trace of it.
func standInForRunc(args []string) error {
	os.Setenv("PATH", strings.ReplaceAll(os.Getenv("PATH"), standIns+":", ""))
	runc, err := exec.LookPath("runc")
	if err != nil {
		return err
	}
	state := ""
	if len(args) > 0 {
		state = filepath.Join(cmp.Or(valueOf(args, "--root"), "/run/runc"), args[len(args)-1])
	}
	if bundle := valueOf(args, "--bundle"); bundle != "" {
		config := filepath.Join(bundle, "config.json")
		err = rewrite(config, config, func(spec object) error {
			if !canJoinPidNamespace() {
				addAttendant(spec, state)
			}
			reportLimits(spec)
			return addTrust(spec)
		})
	} else if process := valueOf(args, "--process"); process != "" {
		if err = rewrite(process, process, addVariables); err == nil && isAttended(state) {
			err = execThroughAttendant(state, append([]string{runc}, args...))
		}
	}
	if err != nil {
		return errors.Join(err, logForEngine(valueOf(args, "--log"), err))
	}
	return syscall.Exec(runc, append([]string{runc}, args...), os.Environ())
}

// logForEngine leaves an error where the engine looks for runc's.
func logForEngine(path string, cause error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewEncoder(file).Encode(object{"level": "error", "msg": cause.Error()})
}

func addTrust(spec object) error {
	// On the container's own /dev, the mount point is in no layer.
	hasOwnDevices := slices.ContainsFunc(list(spec, "mounts"), func(each any) bool {
		mount, _ := each.(object)
		return mount["destination"] == filepath.Dir(protocol.ContainerTrustFolder) && mount["type"] == "tmpfs"
	})
	if !hasOwnDevices {
		return nil
	}
	spec["mounts"] = append(list(spec, "mounts"), object{
		"type": "bind", "source": protocol.EngineTrustFolder, "destination": protocol.ContainerTrustFolder,
		"options": []string{"bind", "ro"},
	})
	return addVariables(part(spec, processField))
}

func addVariables(process object) error {
	settings, err := readSettings()
	for _, variable := range settings.ContainerEnv {
		name, _, _ := strings.Cut(variable, "=")
		isSet := slices.ContainsFunc(list(process, "env"), func(each any) bool {
			own, _ := each.(string)
			return strings.HasPrefix(own, name+"=")
		})
		if !isSet {
			process["env"] = append(list(process, "env"), variable)
		}
	}
	return err
}

func reportLimits(spec object) {
	for controller, field := range map[string]string{"memory": "limit", "cpu": "quota", "pids": "limit"} {
		resources, _ := part(spec, "linux")["resources"].(object)
		limits, _ := resources[controller].(object)
		number, _ := limits[field].(json.Number)
		if limit, _ := number.Int64(); limit <= 0 {
			continue
		}
		if guest, err := net.Dial("unixgram", limitsSocket); err == nil {
			guest.Write([]byte{0})
			guest.Close()
		}
		return
	}
}

func rewrite(from, to string, change func(object) error) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	var content object
	decoder := json.NewDecoder(bytes.NewReader(text))
	// Limits go up to 2^64.
	decoder.UseNumber()
	if err := decoder.Decode(&content); err != nil {
		return err
	}
	if err := change(content); err != nil {
		return err
	}
	text, _ = json.Marshal(content)
	return os.WriteFile(to, text, 0o600)
}

// part gives a field that is an object, and makes it if it is missing.
func part(parent object, name string) object {
	found, ok := parent[name].(object)
	if !ok {
		found = object{}
		parent[name] = found
	}
	return found
}

func list(parent object, name string) []any {
	found, _ := parent[name].([]any)
	return found
}
