package capiwasm

import (
	"encoding/json"
	"slices"
	"strconv"
	"unicode/utf8"
)

// In a fresh instance, encoding/json's reflection costs more than all else that a usual module does. So the maps,
// slices and scalars of templates are read and written here, and every other value is left to it.

// parse reads valid JSON as [decode] does. Strings share the text's memory.
func parse(text string) any {
	value, _ := parseValue(text, 0)
	return value
}

// parseValue also returns where the value ends.
func parseValue(text string, at int) (any, int) {
	at = skipSeparators(text, at)
	switch text[at] {
	case '{':
		fields := map[string]any{}
		for at = skipSeparators(text, at+1); text[at] != '}'; at = skipSeparators(text, at) {
			key, end := parseString(text, at)
			fields[key], at = parseValue(text, end)
		}
		return fields, at + 1
	case '[':
		items := []any{}
		for at = skipSeparators(text, at+1); text[at] != ']'; at = skipSeparators(text, at) {
			var item any
			item, at = parseValue(text, at)
			items = append(items, item)
		}
		return items, at + 1
	case '"':
		return parseString(text, at)
	case 't':
		return true, at + len("true")
	case 'f':
		return false, at + len("false")
	case 'n':
		return nil, at + len("null")
	}
	end := at
	for end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != ']' && text[end] != '}' {
		end++
	}
	return json.Number(text[at:end]), end
}

func skipSeparators(text string, at int) int {
	for text[at] <= ' ' || text[at] == ',' || text[at] == ':' {
		at++
	}
	return at
}

func parseString(text string, start int) (string, int) {
	end, isEscaped := nextQuoteOrBackslash(text, start+1), false
	for text[end] == '\\' {
		end, isEscaped = nextQuoteOrBackslash(text, end+2), true
	}
	if !isEscaped {
		return text[start+1 : end], end + 1
	}
	var unescaped string
	_ = json.Unmarshal([]byte(text[start:end+1]), &unescaped)
	return unescaped, end + 1
}

// nextQuoteOrBackslash is only called inside a string of valid JSON, so it always finds one.
func nextQuoteOrBackslash(text string, at int) int {
	for text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

// encode appends what json.Marshal would give.
func encode(out []byte, value any) ([]byte, error) {
	var err error
	switch value := value.(type) {
	case bool:
		return strconv.AppendBool(out, value), nil
	case string:
		if isPlain(value) {
			return append(append(append(out, '"'), value...), '"'), nil
		}
	case []any:
		if len(value) > 0 {
			for i := 0; i < len(value) && err == nil; i++ {
				out, err = encode(append(out, "[,"[min(i, 1)]), value[i])
			}
			return append(out, ']'), err
		}
	case map[string]any:
		if len(value) > 0 {
			keys := sortedKeys(value)
			for i := 0; i < len(keys) && err == nil; i++ {
				out, _ = encode(append(out, "{,"[min(i, 1)]), keys[i])
				out, err = encode(append(out, ':'), value[keys[i]])
			}
			return append(out, '}'), err
		}
	}
	text, err := json.Marshal(value)
	return append(out, text...), err
}

// isPlain reports whether JSON holds the text as it is.
func isPlain(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			return false
		}
	}
	return true
}

func sortedKeys[V any](fields map[string]V) []string {
	keys := make([]string, 0, len(fields))
	for key := range fields {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// plain copies any Go value into the maps, slices and scalars that decoding gives.
func plain(value any) (any, error) {
	var err error
	switch typed := value.(type) {
	case nil, bool:
		return value, nil
	case string:
		if utf8.ValidString(typed) {
			return value, nil
		}
	case []any:
		if len(typed) > 0 {
			items := make([]any, len(typed))
			for i := 0; i < len(typed) && err == nil; i++ {
				items[i], err = plain(typed[i])
			}
			return items, err
		}
	case map[string]any:
		if len(typed) > 0 {
			fields := make(map[string]any, len(typed))
			for key, field := range typed {
				if fields[key], err = plain(field); err != nil {
					break
				}
			}
			return fields, err
		}
	}
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return parse(string(text)), nil
}
