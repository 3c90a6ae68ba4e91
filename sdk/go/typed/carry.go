package typed

import (
	"reflect"
	"slices"
)

// carry makes the changes from before to after in raw, of which before is a struct's view, and returns raw.
func carry(raw, before, after any) any {
	switch after := after.(type) {
	case map[string]any:
		fields, _ := raw.(map[string]any)
		if fields == nil {
			fields = map[string]any{}
		}
		old, _ := before.(map[string]any)
		for key, value := range after {
			if value != nil && !reflect.DeepEqual(old[key], value) {
				fields[key] = carry(fields[key], old[key], value)
			}
		}
		for key, value := range old {
			if value != nil && after[key] == nil {
				delete(fields, key)
			}
		}
		return fields
	case []any:
		items, _ := raw.([]any)
		old, _ := before.([]any)
		result := make([]any, len(after))
		for i, from := range origins(old, after) {
			switch {
			case from < 0 || len(items) != len(old):
				result[i] = carry(nil, nil, after[i])
			case reflect.DeepEqual(old[from], after[i]):
				result[i] = items[from]
			default:
				result[i] = carry(items[from], old[from], after[i])
			}
		}
		return result
	}
	return after
}

// origins finds the position that each item had before, or -1 for a new one. An item is the same if it is equal, or
// has the same name or path, or has neither and stands in the same place.
func origins(before, after []any) []int {
	found, isTaken := slices.Repeat([]int{-1}, len(after)), make([]bool, len(before))
	for _, isSame := range []func(from, to int) bool{
		func(from, to int) bool { return reflect.DeepEqual(before[from], after[to]) },
		func(from, to int) bool {
			name := identity(after[to])
			return name == identity(before[from]) && (name != "" || from == to)
		},
	} {
		for to := range after {
			for from := 0; from < len(before) && found[to] < 0; from++ {
				if !isTaken[from] && isSame(from, to) {
					found[to], isTaken[from] = from, true
				}
			}
		}
	}
	return found
}

func identity(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	path, _ := fields["path"].(string)
	return name + path
}
