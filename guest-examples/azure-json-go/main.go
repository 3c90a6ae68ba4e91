// CAPZ generates a secret named <machine template>-azure-json. This module puts it on every machine.
package main

import (
	"fmt"

	capiwasm "capi-wasm.example/capi-wasm.git/sdk/go"
)

func describe(capiwasm.Settings) (capiwasm.Description, error) {
	return capiwasm.Description{Name: "azure-json", Version: "0.1.0", Kinds: capiwasm.KubeadmKinds()}, nil
}

func generate(request *capiwasm.Request) error {
	for _, template := range request.Templates {
		builtins, err := template.Builtins()
		if err != nil {
			return err
		}
		machine := builtins.InfrastructureName()
		if machine == "" {
			return fmt.Errorf("%s has no machine template", template)
		}
		key := "worker-node-azure.json"
		if template.Role == capiwasm.RoleControlPlane {
			key = "control-plane-azure.json"
		}
		kubeadm, err := template.EditKubeadm()
		if err != nil {
			return err
		}
		err = kubeadm.Upsert("/files", "path", map[string]any{
			"path":        "/etc/kubernetes/azure.json",
			"owner":       "root:root",
			"permissions": "0644",
			"contentFrom": map[string]any{"secret": map[string]any{"name": machine + "-azure-json", "key": key}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func init() {
	capiwasm.Register(capiwasm.Module{Describe: describe, Generate: generate})
}

func main() {}
