// Package typed lets a module work on its own structs, such as those of Cluster API's api module.
//
// It is a Go module of its own, so that the SDK needs nothing outside the standard library.
package typed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"strings"

	capiwasm "capi-wasm.example/capi-wasm.git/sdk/go"
)

var apiVersion = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

// Edit decodes the template into a T, and keeps what edit changes in it. Fields that T does not know stay, and so do
// those that edit leaves alone, even if T would write them differently. After an error nothing has changed.
//
// A T whose name ends in Template must be the template's kind, and one from a package such as v1beta2 its version.
func Edit[T any](template *capiwasm.Template, edit func(*T) error) error {
	object, err := Get[T](template)
	if err != nil {
		return err
	}
	before, err := asJSON(object)
	if err == nil {
		err = edit(object)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", template, err)
	}
	after, err := asJSON(object)
	if err != nil {
		return fmt.Errorf("%s: %w", template, err)
	}
	raw, err := template.Object()
	carry(raw, before, after)
	return err
}

// Get decodes the template, with the edits made so far, into a T. Changes to that are not kept.
func Get[T any](template *capiwasm.Template) (*T, error) {
	wanted := reflect.TypeFor[T]()
	version := path.Base(wanted.PkgPath())
	if strings.HasSuffix(wanted.Name(), "Template") && wanted.Name() != template.Kind ||
		apiVersion.MatchString(version) && version != path.Base(template.APIVersion) {
		return nil, fmt.Errorf("%s is %s, and cannot be read as a %s", template, template.APIVersion, wanted)
	}
	object := new(T)
	text, err := template.MarshalJSON()
	if err == nil {
		err = decode(text, object)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", template, err)
	}
	return object, nil
}

// Scope is a template or a request.
type Scope interface {
	Variable(name string, into any) (bool, error)
}

// Variable decodes a variable into a T. It returns nil if the variable is not set.
func Variable[T any](scope Scope, name string) (*T, error) {
	value := new(T)
	if isSet, err := scope.Variable(name, value); !isSet {
		return nil, err
	}
	return value, nil
}

func asJSON(object any) (fields map[string]any, err error) {
	text, err := json.Marshal(object)
	if err == nil && decode(text, &fields) != nil {
		err = errors.New("its type is not written as a JSON object")
	}
	return fields, err
}

// decode keeps numbers as text, so that large integers survive.
func decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
