package capiwasm

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

const deployment = `{"machineDeployment": {"topologyName": "md-0", "replicas": 0, "infrastructureRef": {"name": "m"}}}`

func newWorker(t *testing.T, apiVersion, kind string, spec []byte, variables string) *Template {
	t.Helper()
	object := fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "spec": {"template": {"spec": %s}}}`, apiVersion, kind, spec)
	template, err := NewTemplate(RoleDeploymentBootstrap, object, variables, deployment)
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func apply(editor Editor, edit []any) error {
	path := edit[1].(string)
	switch edit[0] {
	case "set":
		return editor.Set(path, edit[2])
	case "remove":
		return editor.Remove(path)
	case "append":
		return editor.Append(path, edit[2])
	case "appendMissing":
		return editor.AppendMissing(path, edit[2])
	case "upsert":
		return editor.Upsert(path, edit[2].(string), edit[3])
	case "removeByKey":
		return editor.RemoveByKey(path, edit[2].(string), edit[3])
	case "merge":
		return editor.Merge(path, edit[2])
	case "setArg":
		return editor.SetArg(path, edit[2].(string), edit[3].(string))
	}
	panic(edit[0])
}

func TestEditsGiveTheResultsThatAllSDKsShare(t *testing.T) {
	text, err := os.ReadFile("../edit-cases.json")
	if err != nil {
		t.Fatal(err)
	}
	var cases []json.RawMessage
	if err := json.Unmarshal(text, &cases); err != nil {
		t.Fatal(err)
	}
	for _, text := range cases {
		c := struct {
			Name, APIVersion, Kind, Error string
			Before, After                 json.RawMessage
			Edit                          []any
		}{APIVersion: "bootstrap.cluster.x-k8s.io/v1beta2", Kind: kubeadmConfig}
		if err := json.Unmarshal(text, &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Name, func(t *testing.T) {
			editor := newWorker(t, c.APIVersion, c.Kind, c.Before, "").EditSpec()
			err := apply(editor, c.Edit)
			if c.Error != "" {
				c.After = c.Before
			}
			if (err == nil) != (c.Error == "") || !strings.Contains(fmt.Sprint(err), c.Error) {
				t.Errorf("error is %v, want %q", err, c.Error)
			}
			want, _ := decode(string(c.After))
			if got, _ := editor.Get(""); !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestThePatchHoldsOnlyWhatChanged(t *testing.T) {
	spec := `{"a/b": 1, "big": 18446744073709551615, "gone": 1, "long": [1, 2, 3], "short": [1]}`
	templates := []*Template{{text: "never parsed"}, newWorker(t, "v1", "Demo", []byte(spec), "")}
	module := Module{Generate: func(request *Request) error {
		request.Templates[0] = request.Templates[1]
		changes := `{"a/b": true, "gone": null, "long": [1], "short": [1, null]}`
		return request.Templates[0].EditSpec().Merge("", json.RawMessage(changes))
	}}
	got, err := module.generate(&Request{Templates: templates})
	want := strings.ReplaceAll(`[{"op":"replace","path":"@/a~1b","value":true},{"op":"remove","path":"@/gone"},`+
		`{"op":"remove","path":"@/long/2"},{"op":"remove","path":"@/long/1"},`+
		`{"op":"add","path":"@/short/1","value":null}]`, "@", specPath)
	if err != nil || !reflect.DeepEqual(got, []patch{{template: 1, body: want}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestVariablesAreDecodedOrNamedInTheError(t *testing.T) {
	template := newWorker(t, "v1", "Demo", []byte("{}"), `{"size": 2, "text": "x"}`)
	var size int
	if found, err := template.Variable("size", &size); !found || err != nil || size != 2 {
		t.Errorf("size: %v, %v, %v", size, found, err)
	}
	if found, err := template.Variable("absent", &size); found || err != nil {
		t.Errorf("absent: %v, %v", found, err)
	}
	if _, err := template.Variable("text", &size); !strings.HasPrefix(fmt.Sprint(err), "Demo of deployment md-0: variable text") {
		t.Errorf("text: %v", err)
	}
	template.scope.validating = true
	if _, err := template.Variable("size", &size); err == nil {
		t.Error("validate read a variable")
	}
}

func TestBuiltinsTellZeroReplicasFromNone(t *testing.T) {
	builtins, err := newWorker(t, "v1", "Demo", []byte("{}"), "").Builtins()
	if err != nil || *builtins.Worker().Replicas != 0 || builtins.InfrastructureName() != "m" {
		t.Errorf("got %+v, %v", builtins, err)
	}
}

func TestABrokenSchemaNamesItsVariable(t *testing.T) {
	module := Module{Describe: func(Settings) (Description, error) {
		return Description{Variables: []Variable{{Name: "size", Schema: "type: integer"}}}, nil
	}}
	if _, _, err := module.describe(nil); !strings.HasPrefix(fmt.Sprint(err), "the schema of variable size") {
		t.Errorf("got %v", err)
	}
}

func TestTemplatesWithTheSameTextDoNotSeeEachOthersEdits(t *testing.T) {
	const object = `{"spec":{"template":{"spec":{"list":[{"a":1},{"a":2}],"map":{"a":1}}}}}`
	shared := scope{call: &call{}}
	first, second := &Template{text: object, scope: shared}, &Template{text: object, scope: shared}
	editor := first.EditSpec()
	err := errors.Join(editor.Set("/list/1/a", 3), editor.Remove("/list/0"), editor.Merge("/map", map[string]int{"b": 2}))
	read, _ := first.Edit().Get("/spec/template")
	read.(map[string]any)["x"] = true
	got, _ := first.MarshalJSON()
	if err != nil || string(got) != `{"spec":{"template":{"spec":{"list":[{"a":3}],"map":{"a":1,"b":2}},"x":true}}}` {
		t.Errorf("got %s, %v", got, err)
	}
	if got, _ := encode(nil, second.current()); string(got) != object {
		t.Errorf("the other became %s", got)
	}
}
