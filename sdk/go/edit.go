package capiwasm

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Editor changes one template. Values may be anything that encoding/json can marshal.
//
// A path is a JSON pointer such as /ntp/servers; write / in a key as ~1. Missing parents are created, but only when
// there is something to put in them. An edit that fails changes nothing, and its error names the template and the path.
type Editor struct {
	template *Template
	root     string
}

// Get returns the value at path, or nil if there is none.
func (e Editor) Get(path string) (any, error) {
	// Changes to what it returns count as edits.
	if _, err := e.template.Object(); err != nil {
		return nil, err
	}
	value, _, err := e.find(path, "read")
	return value, err
}

// Set replaces or adds the value at path. Nil removes it.
func (e Editor) Set(path string, value any) error {
	return e.change(path, value, func(_, value any) (any, error) { return value, nil })
}

// Remove removes the value at path, if there is one.
func (e Editor) Remove(path string) error {
	return e.Set(path, nil)
}

// Append adds the items of a slice to the end of a list. Run twice, it adds them twice: see [Editor.AppendMissing].
func (e Editor) Append(path string, items any) error {
	return e.changeList(path, items, func(list []any, items any) ([]any, error) {
		more, err := asList(items)
		return append(list, more...), err
	})
}

// AppendMissing adds to the end of a list those items of a slice that it does not hold yet.
func (e Editor) AppendMissing(path string, items any) error {
	return e.changeList(path, items, func(list []any, items any) ([]any, error) {
		more, err := asList(items)
		for _, item := range more {
			if !slices.ContainsFunc(list, func(other any) bool { return reflect.DeepEqual(other, item) }) {
				list = append(list, item)
			}
		}
		return list, err
	})
}

// Upsert makes item the only one in a list with its value of the field key: in place of the first, or else last.
func (e Editor) Upsert(path, key string, item any) error {
	return e.changeList(path, item, func(list []any, item any) ([]any, error) {
		fields, _ := item.(map[string]any)
		if fields[key] == nil {
			return nil, fmt.Errorf("the new item has no %s", key)
		}
		matches := hasField(key, fields[key])
		place := slices.IndexFunc(list, matches)
		if place < 0 {
			place = len(list)
		}
		return slices.Insert(slices.DeleteFunc(list, matches), place, item), nil
	})
}

// RemoveByKey removes the items of a list whose field key equals value.
//
// A list that this empties is removed too, because v1beta2 refuses empty lists. The exception is taints, where an
// empty list means none and no list means the default.
func (e Editor) RemoveByKey(path, key string, value any) error {
	return e.changeList(path, value, func(list []any, value any) ([]any, error) {
		return slices.DeleteFunc(list, hasField(key, value)), nil
	})
}

// Merge merges a map into the one at path, as RFC 7386 does: maps merge, nil removes, anything else replaces.
func (e Editor) Merge(path string, fields any) error {
	return e.change(path, fields, func(current, fields any) (any, error) {
		patch, ok := fields.(map[string]any)
		if !ok && fields != nil {
			return nil, fmt.Errorf("only a map can be merged, not %s", typeName(fields))
		}
		if _, ok := current.(map[string]any); !ok && current != nil {
			return nil, fmt.Errorf("found %s, not a map", typeName(current))
		}
		if result := merged(current, patch); current != nil || len(result) > 0 {
			return result, nil
		}
		return nil, nil
	})
}

// SetArg sets one flag in the extraArgs or kubeletExtraArgs at path, be it a map or a list of names and values.
// If there is neither, a kubeadm template gets the form of its API version, and any other is an error.
func (e Editor) SetArg(path, name, value string) error {
	current, _, err := e.find(path, "read")
	if err != nil {
		return err
	}
	_, isList := current.([]any)
	if current == nil {
		if !e.template.IsKubeadm() {
			return fmt.Errorf("%s: cannot tell whether %s is a map or a list: set it to {} or [] first", e.template, path)
		}
		isList = !isBeforeV1Beta2(e.template.APIVersion)
	}
	if isList {
		return e.Upsert(path, "name", map[string]any{"name": name, "value": value})
	}
	return e.Merge(path, map[string]any{name: value})
}

func isBeforeV1Beta2(apiVersion string) bool {
	return strings.HasSuffix(apiVersion, "/v1beta1") || strings.Contains(apiVersion, "/v1alpha")
}

func (e Editor) changeList(path string, argument any, edit func(list []any, argument any) ([]any, error)) error {
	return e.change(path, argument, func(current, argument any) (any, error) {
		before, err := asList(current)
		if err != nil {
			return nil, err
		}
		after, err := edit(slices.Clone(before), argument)
		switch {
		case len(after) > 0:
			return after, err
		case len(before) == 0:
			return current, err
		case strings.HasSuffix(path, "/taints"):
			return []any{}, err
		}
		return nil, err
	})
}

// change replaces the value at path with what edit makes of it and of a plain copy of argument.
func (e Editor) change(path string, argument any, edit func(current, argument any) (any, error)) error {
	current, keys, err := e.find(path, "edit")
	if err != nil {
		return err
	}
	value, err := plain(argument)
	if err == nil {
		value, err = edit(current, value)
	}
	if err == nil {
		err = e.store(keys, value)
	}
	if err != nil {
		return fmt.Errorf("%s: cannot edit %s: %w", e.template, e.root+path, err)
	}
	return nil
}

func (e Editor) store(keys []string, value any) error {
	if object, ok := value.(map[string]any); ok && len(keys) == 0 {
		e.template.edited = object
		return nil
	}
	if !e.template.isGiven {
		e.template.edited = unshared(e.template.edited, keys).(map[string]any)
	}
	return put(e.template.edited, keys, value)
}

// find also returns the keys that lead to the value.
func (e Editor) find(path, purpose string) (any, []string, error) {
	if path != "" && (!strings.HasPrefix(path, "/") || strings.HasSuffix(path, "/")) {
		return nil, nil, fmt.Errorf("%s: %q is not a path like /ntp/servers", e.template, path)
	}
	keys := splitPath(e.root + path)
	value, err := find(e.template.current(), keys)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: cannot %s %s: %w", e.template, purpose, e.root+path, err)
	}
	return value, keys, nil
}

func asList(value any) ([]any, error) {
	list, ok := value.([]any)
	if !ok && value != nil {
		return nil, fmt.Errorf("found %s, not a list", typeName(value))
	}
	return list, nil
}

func hasField(key string, value any) func(any) bool {
	return func(item any) bool {
		fields, _ := item.(map[string]any)
		actual, found := fields[key]
		return found && reflect.DeepEqual(actual, value)
	}
}
