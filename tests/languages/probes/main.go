// Writes what the SDK gives it into each template.
package main

import (
	"errors"
	"fmt"
	"runtime"

	capiwasm "capi-wasm.example/capi-wasm.git/sdk/go"
)

var garbage []byte

func describe(capiwasm.Settings) (capiwasm.Description, error) {
	greeting := capiwasm.Variable{Name: "greeting", Required: true, Schema: `{"type": "string"}`}
	return capiwasm.Description{Name: "probe", Version: "1", Variables: []capiwasm.Variable{greeting}}, nil
}

func generate(request *capiwasm.Request) error {
	if request.Settings["crash"] != "" {
		panic("as asked")
	}
	// The arguments must outlive collections, and the runtime's polling of its timers must not count as a sleep.
	for range 8 {
		garbage = make([]byte, 6<<20)
		runtime.GC()
	}
	for _, template := range request.Templates {
		var global, own string
		_, globalErr := request.Variable("greeting", &global)
		_, ownErr := template.Variable("greeting", &own)
		seen := []any{template.Role, template.APIVersion, request.Settings["note"], global, own}
		if err := errors.Join(globalErr, ownErr, template.EditSpec().Set("/seen", seen)); err != nil {
			return err
		}
	}
	return nil
}

func validate(request *capiwasm.Request) error {
	builtins, err := request.Builtins()
	return errors.Join(err, fmt.Errorf("%s has %d templates", builtins.Cluster.Name, len(request.Templates)))
}

func init() {
	capiwasm.Register(capiwasm.Module{Describe: describe, Generate: generate, Validate: validate})
}

func main() {}
