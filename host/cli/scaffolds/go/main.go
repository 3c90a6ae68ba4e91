// This module writes /etc/motd on every machine.
package main

import capiwasm "capi-wasm.example/capi-wasm.git/sdk/go"

func describe(capiwasm.Settings) (capiwasm.Description, error) {
	return capiwasm.Description{
		Name:      "my-module",
		Version:   "0.1.0",
		Kinds:     capiwasm.KubeadmKinds(),
		Variables: []capiwasm.Variable{{Name: "greeting", Schema: `{"type": "string", "default": "Welcome"}`}},
	}, nil
}

func generate(request *capiwasm.Request) error {
	for _, template := range request.Templates {
		var greeting string
		if _, err := template.Variable("greeting", &greeting); err != nil {
			return err
		}
		builtins, err := template.Builtins()
		if err != nil {
			return err
		}
		kubeadm, err := template.EditKubeadm()
		if err != nil {
			return err
		}
		file := map[string]string{"path": "/etc/motd", "content": builtins.Cluster.Name + ": " + greeting}
		if err := kubeadm.Upsert("/files", "path", file); err != nil {
			return err
		}
	}
	return nil
}

func init() {
	capiwasm.Register(capiwasm.Module{Describe: describe, Generate: generate})
}

// The host calls the registered functions; main never runs.
func main() {}
