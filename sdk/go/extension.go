package capiwasm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Extension is a Runtime Extension that was written for Cluster API's Go SDK. Its handlers run unchanged:
//
//	capiwasm.Register(capiwasm.Extension{
//		Name:              "proxy",
//		Version:           "1.0.0",
//		DiscoverVariables: capiwasm.Handle(handlers.DiscoverVariables),
//		GeneratePatches:   capiwasm.Handle(handlers.GeneratePatches),
//	}.Module())
type Extension struct {
	Name    string
	Version string
	// Each handler is optional. ValidateTopology is given the builtins and no other variables.
	DiscoverVariables, GeneratePatches, ValidateTopology Handler
}

// Handler turns the body of a Runtime SDK request into that of its response.
type Handler func(request []byte) ([]byte, error)

// Handle takes a handler with the request and response types of any release of Cluster API.
func Handle[Request, Response any](handler func(context.Context, *Request, *Response)) Handler {
	return func(body []byte) ([]byte, error) {
		request, response := new(Request), new(Response)
		if err := json.Unmarshal(body, request); err != nil {
			return nil, fmt.Errorf("the request is no %T: %w", *request, err)
		}
		handler(context.Background(), request, response)
		return json.Marshal(response)
	}
}

// Module returns the module that calls the handlers.
func (e Extension) Module() Module {
	return Module{Describe: e.describe, Generate: e.generate, Validate: e.validate}
}

type wireResponse struct {
	Status, Message string
	Variables       json.RawMessage
	Items           []struct {
		UID, PatchType string
		Patch          []byte
	}
}

// call does nothing if there is no handler.
func (h Handler) call(hook string, settings Settings, addFields func(map[string]any) error) (wireResponse, error) {
	var response wireResponse
	if h == nil {
		return response, nil
	}
	request := map[string]any{"apiVersion": "hooks.runtime.cluster.x-k8s.io/v1alpha1", "kind": hook + "Request", "settings": settings}
	if err := addFields(request); err != nil {
		return response, err
	}
	body, err := encode(nil, request)
	if err == nil {
		body, err = h(body)
	}
	if err == nil {
		err = json.Unmarshal(body, &response)
	}
	switch {
	case err != nil || response.Status == "Success":
		return response, err
	case response.Status == "Failure":
		return response, errors.New(response.Message)
	}
	return response, fmt.Errorf("%s set the status %q, not Success or Failure", hook, response.Status)
}

func (e Extension) describe(settings Settings) (Description, error) {
	response, err := e.DiscoverVariables.call("DiscoverVariables", settings, func(map[string]any) error { return nil })
	return Description{Name: e.Name, Version: e.Version, definitions: string(response.Variables)}, err
}

func (e Extension) generate(request *Request) error {
	response, err := e.GeneratePatches.call("GeneratePatches", request.Settings, request.addTopology)
	if err != nil {
		return err
	}
	for _, item := range response.Items {
		index, err := strconv.Atoi(item.UID)
		if err != nil || index < 0 || index >= len(request.Templates) {
			return fmt.Errorf("GeneratePatches returned a patch for the unknown item %q", item.UID)
		}
		if item.PatchType != "JSONPatch" && item.PatchType != "JSONMergePatch" {
			return fmt.Errorf("GeneratePatches returned the unknown patch type %q", item.PatchType)
		}
		if body := string(item.Patch); body != "" && body != "null" {
			request.patches = append(request.patches, patch{index, item.PatchType == "JSONMergePatch", body})
		}
	}
	return nil
}

func (e Extension) validate(request *Request) error {
	_, err := e.ValidateTopology.call("ValidateTopology", request.Settings, request.addTopology)
	return err
}

// addTopology gives a request the variables and items that Cluster API would have sent.
func (r *Request) addTopology(request map[string]any) error {
	variables, global, err := r.scope.wireVariables(nil)
	items, controlPlane := []any{}, &Template{}
	for index, template := range r.Templates {
		if template.Role == RoleControlPlane {
			controlPlane = template
		}
		own, _, problem := template.scope.wireVariables(global)
		err = errors.Join(err, problem)
		items = append(items, map[string]any{
			"uid": strconv.Itoa(index), "holderReference": template.holder(controlPlane),
			"object": json.RawMessage(template.text), "variables": own,
		})
	}
	request["variables"], request["items"] = variables, items
	return err
}

// wireVariables lists those that differ from the Cluster's, and also returns all by name.
func (s scope) wireVariables(global map[string]json.RawMessage) ([]any, map[string]json.RawMessage, error) {
	var values, builtins map[string]json.RawMessage
	err := errors.Join(decodeInto(s.variables, &values), decodeInto(s.builtins, &builtins))
	list := []any{}
	for _, name := range sortedKeys(values) {
		if string(values[name]) != string(global[name]) {
			list = append(list, map[string]any{"name": name, "value": values[name]})
		}
	}
	if global != nil {
		delete(builtins, "cluster")
	}
	if len(builtins) > 0 {
		list = append(list, map[string]any{"name": "builtin", "value": builtins})
	}
	return list, values, err
}

// holder is worked out again, since the host does not pass it on.
func (t *Template) holder(controlPlane *Template) map[string]any {
	builtins, _ := t.Builtins()
	apiVersion, kind, name := "cluster.x-k8s.io/v1beta2", "Cluster", builtins.Cluster.Name
	field := "spec.template.spec.infrastructureRef"
	switch t.Role {
	case RoleInfrastructureCluster:
		field = "spec.infrastructureRef"
	case RoleControlPlane:
		field = "spec.controlPlaneRef"
	case RoleControlPlaneMachine:
		apiVersion, kind = controlPlane.APIVersion, strings.TrimSuffix(controlPlane.Kind, "Template")
		name, field = builtins.ControlPlane.Name, "spec.machineTemplate.spec.infrastructureRef"
		if isBeforeV1Beta2(apiVersion) {
			field = "spec.machineTemplate.infrastructureRef"
		}
	case RoleDeploymentBootstrap, RoleDeploymentInfrastructure:
		kind, name = "MachineDeployment", builtins.MachineDeployment.Name
	case RolePoolBootstrap, RolePoolInfrastructure:
		kind, name = "MachinePool", builtins.MachinePool.Name
	}
	if t.Role == RoleDeploymentBootstrap || t.Role == RolePoolBootstrap {
		field = "spec.template.spec.bootstrap.configRef"
	}
	return map[string]any{"apiVersion": apiVersion, "kind": kind, "namespace": builtins.Cluster.Namespace, "name": name, "fieldPath": field}
}
