package capiwasm

import (
	"reflect"
	"slices"
	"strconv"
)

// differ writes the RFC 6902 operations that turn one value into another, each after a comma.
type differ struct {
	out  []byte
	path []byte
	err  error
}

// diff returns a JSON patch, or "" if the two are the same.
func diff(before, after any) (string, error) {
	d := differ{out: make([]byte, 0, 512), path: make([]byte, 0, 128)}
	if d.values(before, after); len(d.out) == 0 {
		return "", nil
	}
	d.out[0] = '['
	return string(append(d.out, ']')), d.err
}

func (d *differ) values(before, after any) {
	if isUntouched(before, after) {
		return
	}
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			d.maps(before, after)
			return
		}
	case []any:
		if after, ok := after.([]any); ok {
			d.lists(before, after)
			return
		}
	}
	d.write("replace", after)
}

func (d *differ) maps(before, after map[string]any) {
	keys, kept := make([]string, 0, 8), 0
	for key, value := range after {
		old, had := before[key]
		if had {
			kept++
		}
		if !had || !isUntouched(old, value) {
			keys = append(keys, key)
		}
	}
	if kept < len(before) {
		for key := range before {
			if _, has := after[key]; !has {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		old, had := before[key]
		value, has := after[key]
		d.child(escape(key), old, had, value, has)
	}
}

// isUntouched is quick to tell: what no edit has reached is still the very same map.
func isUntouched(before, after any) bool {
	switch before.(type) {
	case map[string]any:
		_, isMap := after.(map[string]any)
		return isMap && reflect.ValueOf(before).UnsafePointer() == reflect.ValueOf(after).UnsafePointer()
	case []any:
		return false
	}
	return before == after
}

func (d *differ) lists(before, after []any) {
	for i, value := range after {
		if i < len(before) {
			d.child(strconv.Itoa(i), before[i], true, value, true)
		} else {
			d.child(strconv.Itoa(i), nil, false, value, true)
		}
	}
	for i := len(before) - 1; i >= len(after); i-- {
		d.child(strconv.Itoa(i), before[i], true, nil, false)
	}
}

func (d *differ) child(token string, old any, had bool, value any, has bool) {
	parent := len(d.path)
	d.path = append(append(d.path, '/'), token...)
	switch {
	case !has:
		d.write("remove", nil)
	case !had:
		d.write("add", value)
	default:
		d.values(old, value)
	}
	d.path = d.path[:parent]
}

func (d *differ) write(op string, value any) {
	d.out = append(append(append(d.out, `,{"op":"`...), op...), `","path":`...)
	d.out, _ = encode(d.out, string(d.path))
	if op != "remove" && d.err == nil {
		d.out, d.err = encode(append(d.out, `,"value":`...), value)
	}
	d.out = append(d.out, '}')
}
