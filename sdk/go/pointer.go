package capiwasm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// These functions walk the keys of a JSON pointer (RFC 6901). Null and absent are the same to them.

func escape(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

func splitPath(path string) []string {
	keys := strings.Split(path, "/")[1:]
	if strings.Contains(path, "~") {
		for i, key := range keys {
			keys[i] = strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")
		}
	}
	return keys
}

func listIndex(key string) (int, bool) {
	if key == "" || key[0] > '9' {
		return 0, false
	}
	index, err := strconv.Atoi(key)
	return index, err == nil && index >= 0 && strconv.Itoa(index) == key
}

func find(value any, keys []string) (any, error) {
	for _, key := range keys {
		switch parent := value.(type) {
		case nil:
			return nil, nil
		case map[string]any:
			value = parent[key]
		case []any:
			index, ok := listIndex(key)
			if !ok {
				return nil, fmt.Errorf("found a list, and %s is not an index: use append or upsert", key)
			}
			if index >= len(parent) {
				return nil, nil
			}
			value = parent[index]
		default:
			return nil, fmt.Errorf("found %s where an object should hold %s", typeName(parent), key)
		}
	}
	return value, nil
}

// unshared copies the maps and lists that lead to keys, and nothing beside them.
func unshared(value any, keys []string) any {
	if len(keys) == 0 {
		return value
	}
	switch parent := value.(type) {
	case map[string]any:
		copied := maps.Clone(parent)
		if child, has := parent[keys[0]]; has {
			copied[keys[0]] = unshared(child, keys[1:])
		}
		return copied
	case []any:
		copied := slices.Clone(parent)
		if index, ok := listIndex(keys[0]); ok && index < len(parent) {
			copied[index] = unshared(parent[index], keys[1:])
		}
		return copied
	}
	return value
}

// put sets the value at keys that find accepts, creating missing objects; nil removes it.
// On an error nothing has changed.
func put(root any, keys []string, value any) error {
	if len(keys) == 0 {
		return fmt.Errorf("a template cannot be replaced or removed")
	}
	above, key := keys[:len(keys)-1], keys[len(keys)-1]
	index, isIndex := listIndex(key)
	switch parent, _ := find(root, above); parent := parent.(type) {
	case map[string]any:
		if value == nil {
			delete(parent, key)
		} else {
			parent[key] = value
		}
	case []any:
		switch {
		case value == nil && index < len(parent):
			return put(root, above, slices.Delete(parent, index, index+1))
		case index < len(parent):
			parent[index] = value
		case value != nil:
			return fmt.Errorf("the list has no item %s", key)
		}
	default:
		if value == nil {
			return nil
		}
		// Whoever writes /files/0 means a list, never {"0": …}.
		if isIndex || key == "-" {
			return fmt.Errorf("there is no list to hold item %s: use append or upsert", key)
		}
		return put(root, above, map[string]any{key: value})
	}
	return nil
}
