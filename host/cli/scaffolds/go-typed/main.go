// This module writes /etc/motd on every machine.
package main

import (
	_ "embed"
	"errors"
	"slices"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	capiwasm "capi-wasm.example/capi-wasm.git/sdk/go"
	"capi-wasm.example/capi-wasm.git/sdk/go/typed"
)

//go:embed greeting.yaml
var greetingSchema []byte

func describe(capiwasm.Settings) (capiwasm.Description, error) {
	schema, err := typed.Schema(greetingSchema)
	variables := []capiwasm.Variable{{Name: "greeting", Schema: schema}}
	return capiwasm.Description{Name: "my-module", Version: "0.1.0", Kinds: capiwasm.KubeadmKinds(), Variables: variables}, err
}

func generate(request *capiwasm.Request) error {
	for _, template := range request.Templates {
		var err error
		if template.Role == capiwasm.RoleControlPlane {
			err = typed.Edit(template, func(object *controlplanev1.KubeadmControlPlaneTemplate) error {
				return greet(template, &object.Spec.Template.Spec.KubeadmConfigSpec)
			})
		} else {
			err = typed.Edit(template, func(object *bootstrapv1.KubeadmConfigTemplate) error {
				return greet(template, &object.Spec.Template.Spec)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func greet(template *capiwasm.Template, config *bootstrapv1.KubeadmConfigSpec) error {
	greeting, err := typed.Variable[string](template, "greeting")
	if greeting == nil {
		return errors.Join(err, errors.New("there is no greeting"))
	}
	builtins, err := template.Builtins()
	motd := bootstrapv1.File{Path: "/etc/motd", Content: builtins.Cluster.Name + ": " + *greeting}
	config.Files = slices.DeleteFunc(config.Files, func(file bootstrapv1.File) bool { return file.Path == motd.Path })
	config.Files = append(config.Files, motd)
	return err
}

func init() {
	capiwasm.Register(capiwasm.Module{Describe: describe, Generate: generate})
}

// The host calls the registered functions; main never runs.
func main() {}
