package capiwasm

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// decodeInto keeps numbers as text, so that large integers survive.
func decodeInto(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(text, "{}")))
	decoder.UseNumber()
	return decoder.Decode(into)
}

func decode(text string) (value any, err error) {
	err = decodeInto(text, &value)
	return value, err
}

// plain copies any Go value into the maps, slices and scalars that decoding gives.
func plain(value any) (any, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return decode(string(text))
}

func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, child := range value {
			copied[key] = clone(child)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, child := range value {
			copied[i] = clone(child)
		}
		return copied
	}
	return value
}

func typeName(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case json.Number:
		return "a number"
	case []any:
		return "a list"
	case map[string]any:
		return "an object"
	}
	return "a Go " + reflect.TypeOf(value).String()
}

// merged returns target with an RFC 7386 merge patch applied, and changes neither.
func merged(target any, patch map[string]any) map[string]any {
	result := map[string]any{}
	if target, ok := target.(map[string]any); ok {
		maps.Copy(result, target)
	}
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case map[string]any:
			result[key] = merged(result[key], value)
		default:
			result[key] = value
		}
	}
	return result
}

type operation struct {
	Op   string `json:"op"`
	Path string `json:"path"`
	// Value is a pointer so that null can be told from no value.
	Value *any `json:"value,omitempty"`
}

// diff appends the RFC 6902 operations that turn before into after.
func diff(operations []operation, path string, before, after any) []operation {
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			return diffMaps(operations, path, before, after)
		}
	case []any:
		if after, ok := after.([]any); ok {
			return diffLists(operations, path, before, after)
		}
	default:
		if before == after {
			return operations
		}
	}
	replacement := after
	return append(operations, operation{"replace", path, &replacement})
}

func diffMaps(operations []operation, path string, before, after map[string]any) []operation {
	keys := slices.AppendSeq(make([]string, 0, len(before)+len(after)), maps.Keys(before))
	keys = slices.AppendSeq(keys, maps.Keys(after))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		child := path + "/" + escape(key)
		old, had := before[key]
		switch value, has := after[key]; {
		case !has:
			operations = append(operations, operation{Op: "remove", Path: child})
		case !had:
			added := value
			operations = append(operations, operation{"add", child, &added})
		default:
			operations = diff(operations, child, old, value)
		}
	}
	return operations
}

func diffLists(operations []operation, path string, before, after []any) []operation {
	for i := range after {
		if child := path + "/" + strconv.Itoa(i); i < len(before) {
			operations = diff(operations, child, before[i], after[i])
		} else {
			operations = append(operations, operation{"add", child, &after[i]})
		}
	}
	for i := len(before) - 1; i >= len(after); i-- {
		operations = append(operations, operation{Op: "remove", Path: path + "/" + strconv.Itoa(i)})
	}
	return operations
}
