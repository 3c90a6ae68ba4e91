package typed

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	capiwasm "capi-wasm.example/capi-wasm.git/sdk/go"
)

type file struct {
	Path    string `json:"path"`
	Content string `json:"content,omitempty"`
}

type DemoTemplate struct {
	Spec struct {
		Files   []file  `json:"files,omitempty"`
		Big     int64   `json:"big,omitempty"`
		Created *string `json:"created"`
		Network struct {
			Host string `json:"host"`
			Port int    `json:"port"`
		} `json:"network"`
	} `json:"spec"`
}

const spec = `{"big":9007199254740993,"files":[{"newer":1,"path":"/a"},{"newer":2,"path":"/b"}],"unknown":{"x":null}}`

func demo(t *testing.T, kind string) *capiwasm.Template {
	t.Helper()
	object := fmt.Sprintf(`{"apiVersion":"a/v1","kind":%q,"spec":%s}`, kind, spec)
	template, err := capiwasm.NewTemplate(capiwasm.RoleControlPlane, object, `{"file": {"path": "/v"}}`, "")
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func specOf(template *capiwasm.Template) string {
	object, _ := template.Object()
	text, _ := json.Marshal(object["spec"])
	return string(text)
}

func TestOnlyWhatTheEditChangesIsChanged(t *testing.T) {
	const files = `{"newer":1,"path":"/a"},{"newer":2,"path":"/b"}`
	for name, c := range map[string]struct {
		edit     func(*DemoTemplate)
		old, new string
	}{
		"nothing":             {func(*DemoTemplate) {}, "", ""},
		"no zero is invented": {func(d *DemoTemplate) { d.Spec.Network.Port = 1 }, `"unknown"`, `"network":{"port":1},"unknown"`},
		"a field is cleared":  {func(d *DemoTemplate) { d.Spec.Big = 0 }, `"big":9007199254740993,`, ""},
		"an item is removed":  {func(d *DemoTemplate) { d.Spec.Files = d.Spec.Files[1:] }, files, `{"newer":2,"path":"/b"}`},
		"an item is replaced": {func(d *DemoTemplate) { d.Spec.Files[0] = file{Path: "/c"} }, `{"newer":1,"path":"/a"}`, `{"path":"/c"}`},
		"items move and change": {
			func(d *DemoTemplate) {
				d.Spec.Files[1].Content = "x"
				d.Spec.Files = slices.Insert(d.Spec.Files, 0, file{Path: "/c"})
			},
			files, `{"path":"/c"},{"newer":1,"path":"/a"},{"content":"x","newer":2,"path":"/b"}`,
		},
	} {
		template := demo(t, "DemoTemplate")
		err := Edit(template, func(d *DemoTemplate) error { c.edit(d); return nil })
		if got, want := specOf(template), strings.Replace(spec, c.old, c.new, 1); err != nil || got != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestAFailedEditOrAnotherKindChangesNothing(t *testing.T) {
	for kind, problem := range map[string]string{"DemoTemplate": "DemoTemplate: no", "OtherTemplate": "cannot be read as a typed.DemoTemplate"} {
		template := demo(t, kind)
		err := Edit(template, func(d *DemoTemplate) error { d.Spec.Big = 1; return errors.New("no") })
		if !strings.Contains(fmt.Sprint(err), problem) || specOf(template) != spec {
			t.Errorf("%s: got %s, %v", kind, specOf(template), err)
		}
	}
}

func TestVariablesDecodeIntoStructs(t *testing.T) {
	set, err := Variable[file](demo(t, "Demo"), "file")
	unset, _ := Variable[file](demo(t, "Demo"), "other")
	if err != nil || set.Path != "/v" || unset != nil {
		t.Errorf("got %v, %v, %v", set, unset, err)
	}
}

func TestASchemaComesFromYAMLOrFromTheSpecOfACRD(t *testing.T) {
	const crd = `---
spec:
  versions:
  - {name: v1, storage: false, schema: {openAPIV3Schema: {properties: {spec: {type: string}}}}}
  - {name: v2, storage: true, schema: {openAPIV3Schema: {properties: {spec: {type: object}}}}}
`
	plain, _ := Schema([]byte("\ufefftype: object\r\n"))
	inCRD, err := SpecSchema([]byte(crd))
	if plain != `{"type":"object"}` || inCRD != plain {
		t.Errorf("got %s, %s, %v", plain, inCRD, err)
	}
	if _, err := SpecSchema([]byte("type: object")); err == nil {
		t.Error("a schema passed for a CRD")
	}
}
