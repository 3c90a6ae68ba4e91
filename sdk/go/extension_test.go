package capiwasm

import (
	"context"
	"fmt"
	"reflect"
	"testing"
)

type anyJSON = map[string]any

func answering(response anyJSON, seen *anyJSON) Handler {
	return Handle(func(_ context.Context, request, into *anyJSON) { *seen, *into = *request, response })
}

func TestAHandlerGetsClusterAPIsRequestAndItsPatchesPassUnchanged(t *testing.T) {
	const cluster, plane = `"cluster":{"name":"c","namespace":"n"}`, `"controlPlane":{"name":"cp"}`
	template := func(role Role, kind, variables string) *Template {
		template, _ := NewTemplate(role, `{"apiVersion":"x/v1beta1","kind":"`+kind+`"}`, variables, "{"+cluster+","+plane+"}")
		return template
	}
	request := &Request{Settings: Settings{"s": "t"}, scope: scope{variables: `{"a":1,"b":1}`, builtins: "{" + cluster + "}"}}
	request.Templates = []*Template{
		template(RoleControlPlane, "PlaneTemplate", `{"a":1,"b":1}`), template(RoleControlPlaneMachine, "M", `{"a":1,"b":2}`),
	}
	var seen anyJSON
	items := []anyJSON{{"uid": "1", "patchType": "JSONMergePatch", "patch": []byte(`{"x":1}`)}}
	patches, err := Extension{GeneratePatches: answering(anyJSON{"status": "Success", "items": items}, &seen)}.Module().generate(request)

	if want := []patch{{1, true, `{"x":1}`}}; err != nil || !reflect.DeepEqual(patches, want) {
		t.Errorf("got %v, %v", patches, err)
	}
	want := `map[holderReference:map[apiVersion:x/v1beta1 fieldPath:spec.machineTemplate.infrastructureRef kind:Plane name:cp namespace:n] ` +
		`object:map[apiVersion:x/v1beta1 kind:M] uid:1 variables:[map[name:b value:2] map[name:builtin value:map[controlPlane:map[name:cp]]]]]`
	if got := fmt.Sprint(seen["items"].([]any)[1]); got != want || len(seen["variables"].([]any)) != 3 {
		t.Errorf("got %s\nin %v", got, seen)
	}
}

func TestAFailureOrAMissingStatusIsAnError(t *testing.T) {
	for want, response := range map[string]anyJSON{
		"too big": {"status": "Failure", "message": "too big"},
		`ValidateTopology set the status "", not Success or Failure`: {},
	} {
		err := Extension{ValidateTopology: answering(response, new(anyJSON))}.Module().Validate(&Request{})
		if fmt.Sprint(err) != want {
			t.Errorf("got %v", err)
		}
	}
}
