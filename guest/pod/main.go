// Package pod turns a Kubernetes pod into a sandbox. Each step is the program of one container, or is run in one.
package pod

import (
	"encoding/json"
	"errors"
	"log"
	"os"

	"bulkhead/guest/protocol"
)

func Main(args []string) {
	if err := run(args); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("a step and its argument are needed")
	}
	if args[0] == protocol.PodStepRelay {
		return relay(args[1])
	}
	// Anywhere else, the first step would take a real machine off its network.
	if os.Getpid() != 1 {
		return errors.New("this runs only as the first process of a container")
	}
	switch args[0] {
	case protocol.PodStepSandbox:
		return awaitStream(args[1:])
	case protocol.PodStepPrepare:
		return withLayout(args[1], prepare)
	case protocol.PodStepDoor:
		return withLayout(args[1], keepDoor)
	}
	return errors.New("there is no such step")
}

func withLayout(encoded string, step func(protocol.PodLayout) error) error {
	var layout protocol.PodLayout
	if err := json.Unmarshal([]byte(encoded), &layout); err != nil {
		return err
	}
	return step(layout)
}
