// Package capiwasm is for writing a capi-wasm patch module in Go.
//
// A [Module] is given a [Request]: the patch's [Settings] and one Cluster's templates. Each [Template] has a [Role],
// its own variables and [Builtins], and a JSON object that the module changes in place through an [Editor]. The SDK
// turns the changes into JSON patches. Nothing is parsed until it is asked for.
//
// Call [Register] from init, leave main empty, and build with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared
package capiwasm

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Module is a patch module. Every call runs in a fresh instance, so it has no state.
// An error stops the Cluster's reconciliation, and its text is shown to the Cluster's owner.
type Module struct {
	// Describe says what the module is called, which variables it defines and which templates it wants.
	Describe func(Settings) (Description, error)
	// Generate, if set, edits the templates.
	Generate func(*Request) error
	// Validate, if set, accepts or rejects the topology after every patch has run. It is given no variables.
	Validate func(*Request) error
}

// Settings are the settings of the patch in its ClusterClass.
type Settings map[string]string

// Description is what a module says about itself.
type Description struct {
	Name    string
	Version string
	// Kinds are the kinds of template to send to the module. Empty means all.
	Kinds     []string
	Variables []Variable
}

// Variable defines a variable that Clusters can set.
type Variable struct {
	Name     string
	Required bool
	// Schema is the variable's openAPIV3Schema, as JSON text.
	Schema string
}

// Request is one Cluster's templates and the settings of the patch that names the module.
type Request struct {
	Settings Settings
	// Templates are those of the wanted kinds: the infrastructure cluster, the control plane and its machine, then
	// deployments and pools by topology name.
	Templates []*Template
	scope     scope
}

// Variable decodes the Cluster's value of a variable, without overrides, and reports whether it is set.
// To patch a template, use [Template.Variable].
func (r *Request) Variable(name string, into any) (bool, error) {
	return r.scope.variable(name, into)
}

// Builtins returns the builtins that belong to no template: only Cluster.
func (r *Request) Builtins() (Builtins, error) {
	return r.scope.typedBuiltins()
}

var registered Module

// Register makes module the one that the program exports. Call it from init: main never runs.
func Register(module Module) {
	registered = module
}

var errNotRegistered = errors.New("no module with a Describe function is registered: call capiwasm.Register from init")

// describe also returns the variables as JSON text.
func (m Module) describe(settings Settings) (Description, string, error) {
	if m.Describe == nil {
		return Description{}, "", errNotRegistered
	}
	description, err := m.Describe(settings)
	if err != nil {
		return Description{}, "", err
	}
	definitions := []any{}
	for _, variable := range description.Variables {
		schema, err := decode(variable.Schema)
		if err != nil {
			return Description{}, "", fmt.Errorf("the schema of variable %s: %w", variable.Name, err)
		}
		definitions = append(definitions, map[string]any{
			"name": variable.Name, "required": variable.Required, "schema": map[string]any{"openAPIV3Schema": schema},
		})
	}
	variables, err := json.Marshal(definitions)
	return description, string(variables), err
}

// generate returns a JSON patch for each template of the request, or "" for one that did not change.
func (m Module) generate(request *Request) ([]string, error) {
	// The module may reorder or filter its own slice.
	templates := append([]*Template(nil), request.Templates...)
	if m.Generate != nil {
		if err := m.Generate(request); err != nil {
			return nil, err
		}
	}
	patches := make([]string, len(templates))
	for i, template := range templates {
		var err error
		if patches[i], err = template.patch(); err != nil {
			return nil, fmt.Errorf("%s: %w", template, err)
		}
	}
	return patches, nil
}

// scope is the variables and builtins of a request or a template, still as JSON text.
type scope struct {
	variables, builtins string
	validating          bool
}

func (s scope) variable(name string, into any) (bool, error) {
	// "Not set" would let a check pass without having looked.
	if s.validating {
		return false, fmt.Errorf("validate is given no variables: check %s in generate or its schema", name)
	}
	var all map[string]json.RawMessage
	if err := decodeInto(s.variables, &all); err != nil {
		return false, fmt.Errorf("reading variables: %w", err)
	}
	value, found := all[name]
	if !found || string(value) == "null" {
		return false, nil
	}
	if err := decodeInto(string(value), into); err != nil {
		return false, fmt.Errorf("variable %s: %w", name, err)
	}
	return true, nil
}

func (s scope) typedBuiltins() (Builtins, error) {
	var builtins Builtins
	if err := decodeInto(s.builtins, &builtins); err != nil {
		return Builtins{}, fmt.Errorf("reading builtins: %w", err)
	}
	return builtins, nil
}
