package capiwasm

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
)

// sharedSetting lists the class's variables that the host declares on a module's behalf.
const sharedSetting = "capi-wasm/variables"

// scope is the variables and builtins of a request or a template, still as JSON text.
type scope struct {
	variables, builtins string
	validating          bool
	// call is nil in unit tests.
	call *call
}

// call is what the templates of one request share.
type call struct {
	module   Module
	settings Settings
	// objects holds each text as it was parsed: the workers of one class start from the same template.
	objects map[string]map[string]any
	// accountedFor are the variables that may be absent without a warning. It is nil until one is absent.
	accountedFor []string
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
	if !found && s.call != nil {
		s.call.warnIfUndeclared(name)
	}
	if !found || string(value) == "null" {
		return false, nil
	}
	if err := decodeInto(string(value), into); err != nil {
		return false, fmt.Errorf("variable %s: %w", name, err)
	}
	return true, nil
}

func (c *call) warnIfUndeclared(name string) {
	if c.accountedFor == nil {
		c.accountedFor = strings.Split(c.settings[sharedSetting], ",")
		description, _, _ := c.module.describe(c.settings)
		for _, variable := range description.Variables {
			c.accountedFor = append(c.accountedFor, variable.Name)
		}
	}
	if !slices.Contains(c.accountedFor, name) {
		c.accountedFor = append(c.accountedFor, name)
		fmt.Fprintf(os.Stderr, "warning: the variable %s is not declared, so it is never set: "+
			"add it to describe, or share the class's with `host share-variables`\n", name)
	}
}

// object returns a template that must not be changed.
func (s scope) object(text string) map[string]any {
	if s.call != nil && s.call.objects[text] != nil {
		return s.call.objects[text]
	}
	object, _ := parse(text).(map[string]any)
	if s.call != nil {
		s.call.objects[text] = object
	}
	return object
}
