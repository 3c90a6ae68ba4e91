// Package capiwasm is for writing a capi-wasm patch module in Go.
//
// A [Module] is given a [Request]: the patch's [Settings] and one Cluster's templates. Each [Template] has a [Role],
// its own variables and [Builtins], and a JSON object that the module changes in place through an [Editor]. The SDK
// turns the changes into JSON patches. Nothing is parsed until it is asked for.
//
// Package typed edits templates as structs, and an [Extension] runs handlers written for Cluster API's own Go SDK.
//
// Call [Register] from init, leave main empty, and build with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared
package capiwasm

import (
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
	// definitions, if set, stands for Variables, as Cluster API writes them.
	definitions string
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
	// patches are those of an [Extension].
	patches []patch
}

type patch struct {
	template int
	isMerge  bool
	body     string
}

// Variable decodes the Cluster's value of a variable, without overrides, and reports whether it is set.
// To patch a template, use [Template.Variable].
func (r *Request) Variable(name string, into any) (bool, error) {
	return r.scope.variable(name, into)
}

// Builtins returns the builtins that belong to no template: only Cluster.
func (r *Request) Builtins() (Builtins, error) {
	return parseBuiltins(r.scope.builtins), nil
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
	if description.definitions != "" && description.definitions != "null" {
		return description, description.definitions, nil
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
	variables, err := encode(nil, definitions)
	return description, string(variables), err
}

func (m Module) generate(request *Request) ([]patch, error) {
	// The module may reorder or filter its own slice.
	templates := append([]*Template(nil), request.Templates...)
	if m.Generate != nil {
		if err := m.Generate(request); err != nil {
			return nil, err
		}
	}
	patches := request.patches
	for i, template := range templates {
		if body, err := diff(template.original, template.edited); err != nil {
			return nil, fmt.Errorf("%s: %w", template, err)
		} else if body != "" {
			patches = append(patches, patch{template: i, body: body})
		}
	}
	return patches, nil
}
