package capiwasm

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
)

func randomValue(random *rand.Rand, depth int) any {
	texts := []string{"", "plain", `"`, `\`, "a\nb", "<&>", "ü😀", "\xff", "\x7f", ",:]}", "a longer text, with üü and a \" late"}
	scalars := []any{nil, true, false, 0, -1.5e300, uint64(1) << 63, []any(nil), map[string]any(nil), []string{"x"}}
	switch random.IntN(2 + min(depth, 1)*2) {
	case 0:
		return texts[random.IntN(len(texts))]
	case 1:
		return scalars[random.IntN(len(scalars))]
	case 2:
		items := []any{}
		for range random.IntN(4) {
			items = append(items, randomValue(random, depth-1))
		}
		return items
	}
	fields := map[string]any{}
	for range random.IntN(4) {
		fields[texts[random.IntN(len(texts))]] = randomValue(random, depth-1)
	}
	return fields
}

func TestTheCodecAgreesWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		value := randomValue(random, 4)
		want, _ := json.Marshal(value)
		if got, err := encode(nil, value); err != nil || string(got) != string(want) {
			t.Fatalf("encoded %s as %s, %v", want, got, err)
		}
		spaced, _ := json.MarshalIndent(value, " ", "\t")
		decoded, _ := decode(string(want))
		if !reflect.DeepEqual(parse(string(want)), decoded) || !reflect.DeepEqual(parse(string(spaced)), decoded) {
			t.Fatalf("parsed %s as %v", want, parse(string(want)))
		}
		copied, _ := plain(value)
		if again, _ := encode(nil, copied); !reflect.DeepEqual(parse(string(again)), decoded) {
			t.Fatalf("copied %s as %s", want, again)
		}
	}
}

func TestBuiltinsAreReadAsTheirTagsSay(t *testing.T) {
	var want Builtins
	count := 0
	var fill func(reflect.Value)
	fill = func(value reflect.Value) {
		count++
		text := string(rune('A' + count))
		switch value.Kind() {
		case reflect.Struct:
			for i := range value.NumField() {
				fill(value.Field(i))
			}
		case reflect.Pointer:
			value.Set(reflect.New(value.Type().Elem()))
			fill(value.Elem())
		case reflect.String:
			value.SetString(text)
		case reflect.Slice:
			value.Set(reflect.ValueOf([]string{text}))
		case reflect.Map:
			value.Set(reflect.ValueOf(map[string]string{text: text}))
		default:
			value.SetInt(int64(count))
		}
	}
	fill(reflect.ValueOf(&want).Elem())
	text, _ := json.Marshal(want)
	if got := parseBuiltins(string(text)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %s", got, text)
	}
	if got := parseBuiltins("{}"); !reflect.DeepEqual(got, Builtins{}) {
		t.Errorf("got %+v from nothing", got)
	}
}
