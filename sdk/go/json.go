package capiwasm

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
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
