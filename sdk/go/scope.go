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
	// parsed holds the templates so far: the workers of one class start from the same one.
	parsed []parsedText
	// accountedFor are the variables that may be absent without a warning. It is nil until one is absent.
	accountedFor []string
}

type parsedText struct {
	text   string
	object map[string]any
}

// neighbours is how far back to look for a template with the same text.
const neighbours = 8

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
	shared := s.call
	if shared == nil {
		shared = &call{}
	}
	for _, known := range shared.parsed[max(0, len(shared.parsed)-neighbours):] {
		if known.text == text {
			return known.object
		}
	}
	object, _ := parse(text).(map[string]any)
	shared.parsed = append(shared.parsed, parsedText{text, object})
	return object
}
