package capiwasm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// Role says what a template is for.
type Role string

// The roles of templates.
const (
	RoleInfrastructureCluster    Role = "infrastructure-cluster"
	RoleControlPlane             Role = "control-plane"
	RoleControlPlaneMachine      Role = "control-plane-machine"
	RoleDeploymentBootstrap      Role = "deployment-bootstrap"
	RoleDeploymentInfrastructure Role = "deployment-infrastructure"
	RolePoolBootstrap            Role = "pool-bootstrap"
	RolePoolInfrastructure       Role = "pool-infrastructure"
)

const (
	kubeadmControlPlane = "KubeadmControlPlaneTemplate"
	kubeadmConfig       = "KubeadmConfigTemplate"
	specPath            = "/spec/template/spec"
)

// KubeadmKinds returns the kinds that hold a kubeadm spec, for [Description].
func KubeadmKinds() []string {
	return []string{kubeadmControlPlane, kubeadmConfig}
}

// Template is one use of a template in a Cluster's topology: two deployments of one class each get their own.
type Template struct {
	Role       Role
	APIVersion string
	Kind       string

	scope scope
	text  string
	// Until the module is given edited itself, that shares with original whatever no edit has reached.
	original, edited map[string]any
	isGiven          bool
}

// NewTemplate makes a template for a unit test. The last three arguments are JSON objects; "" is an empty one.
func NewTemplate(role Role, object, variables, builtins string) (*Template, error) {
	template := &Template{Role: role, text: cmp.Or(object, "{}"), scope: scope{variables: variables, builtins: builtins}}
	for _, text := range []string{object, variables, builtins} {
		if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), new(map[string]json.RawMessage)); err != nil {
			return nil, fmt.Errorf("reading a template: %w", err)
		}
	}
	parsed := template.current()
	template.APIVersion, _ = parsed["apiVersion"].(string)
	template.Kind, _ = parsed["kind"].(string)
	return template, nil
}

// String gives, for example, "KubeadmConfigTemplate of deployment md-0".
func (t *Template) String() string {
	builtins, _ := t.Builtins()
	switch {
	case t.Role == RoleControlPlaneMachine:
		return t.Kind + " of the control plane"
	case builtins.MachineDeployment != nil:
		return t.Kind + " of deployment " + builtins.MachineDeployment.TopologyName
	case builtins.MachinePool != nil:
		return t.Kind + " of pool " + builtins.MachinePool.TopologyName
	}
	return t.Kind
}

// IsKubeadm reports whether the template holds a kubeadm spec.
func (t *Template) IsKubeadm() bool {
	return slices.Contains(KubeadmKinds(), t.Kind)
}

// Variable decodes a variable that the module defines, with this template's override if it has one, and reports
// whether it is set.
func (t *Template) Variable(name string, into any) (bool, error) {
	found, err := t.scope.variable(name, into)
	if err != nil {
		return false, fmt.Errorf("%s: %w", t, err)
	}
	return found, nil
}

// Builtins returns the builtins of the Cluster and of this template's control plane, deployment or pool.
func (t *Template) Builtins() (Builtins, error) {
	return parseBuiltins(t.scope.builtins), nil
}

// RawBuiltins returns the builtins as JSON, for those that are newer than this SDK.
func (t *Template) RawBuiltins() json.RawMessage {
	return json.RawMessage(t.scope.builtins)
}

// Object returns the whole template, with the edits made so far. Changes to it count as edits.
// Its numbers are of type [json.Number].
func (t *Template) Object() (map[string]any, error) {
	if !t.isGiven {
		t.edited, t.isGiven = clone(t.current()).(map[string]any), true
	}
	return t.edited, nil
}

// MarshalJSON writes what [Template.Object] returns.
func (t *Template) MarshalJSON() ([]byte, error) {
	if t.edited == nil {
		return []byte(t.text), nil
	}
	return encode(nil, t.edited)
}

func (t *Template) current() map[string]any {
	if t.edited == nil {
		t.original = t.scope.object(t.text)
		t.edited = t.original
	}
	return t.edited
}

// Edit returns an editor whose paths start at the top of the template, as those of inline patches do.
func (t *Template) Edit() Editor {
	return Editor{t, ""}
}

// EditSpec returns an editor whose paths start at spec.template.spec.
func (t *Template) EditSpec() Editor {
	return Editor{t, specPath}
}

// EditKubeadm returns an editor whose paths start at the kubeadm spec of a control plane or bootstrap template.
// Other kinds are an error.
func (t *Template) EditKubeadm() (Editor, error) {
	switch t.Kind {
	case kubeadmControlPlane:
		return Editor{t, specPath + "/kubeadmConfigSpec"}, nil
	case kubeadmConfig:
		return t.EditSpec(), nil
	}
	return Editor{}, fmt.Errorf("%s has no kubeadm spec", t)
}
