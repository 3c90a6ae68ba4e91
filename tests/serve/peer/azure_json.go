//go:build !testextension

package main

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/exp/runtime/topologymutation"
)

const path = "/etc/kubernetes/azure.json"

type variables = map[string]apiextensionsv1.JSON

func addSecret(_ context.Context, template runtime.Object, values variables, _ hooks.HolderReference) error {
	var builtins hooks.Builtins
	if err := topologymutation.GetObjectVariableInto(values, "builtin", &builtins); err != nil {
		return err
	}
	switch template := template.(type) {
	case *controlplanev1.KubeadmControlPlaneTemplate:
		machine := builtins.ControlPlane.MachineTemplate.InfrastructureRef.Name
		upsert(&template.Spec.Template.Spec.KubeadmConfigSpec, machine, "control-plane-azure.json")
	case *bootstrapv1.KubeadmConfigTemplate:
		if builtins.MachinePool != nil {
			upsert(&template.Spec.Template.Spec, builtins.MachinePool.InfrastructureRef.Name, "worker-node-azure.json")
		} else {
			upsert(&template.Spec.Template.Spec, builtins.MachineDeployment.InfrastructureRef.Name, "worker-node-azure.json")
		}
	}
	return nil
}

func upsert(config *bootstrapv1.KubeadmConfigSpec, machine, key string) {
	file := bootstrapv1.File{Path: path, Owner: "root:root", Permissions: "0644"}
	file.ContentFrom.Secret = bootstrapv1.SecretFileSource{Name: machine + "-azure-json", Key: key}
	if at := slices.IndexFunc(config.Files, func(old bootstrapv1.File) bool { return old.Path == path }); at >= 0 {
		config.Files[at] = file
	} else {
		config.Files = append(config.Files, file)
	}
}

type azureJSON struct{ decoder runtime.Decoder }

var handlers = func() azureJSON {
	scheme := runtime.NewScheme()
	utilruntime.Must(bootstrapv1.AddToScheme(scheme))
	utilruntime.Must(controlplanev1.AddToScheme(scheme))
	return azureJSON{serializer.NewCodecFactory(scheme).UniversalDecoder(bootstrapv1.GroupVersion, controlplanev1.GroupVersion)}
}()

func (h azureJSON) GeneratePatches(ctx context.Context, request *hooks.GeneratePatchesRequest, response *hooks.GeneratePatchesResponse) {
	topologymutation.WalkTemplates(ctx, h.decoder, request, response, addSecret)
}

func (azureJSON) ValidateTopology(_ context.Context, _ *hooks.ValidateTopologyRequest, response *hooks.ValidateTopologyResponse) {
	response.Status = hooks.ResponseStatusSuccess
}

func (azureJSON) DiscoverVariables(_ context.Context, _ *hooks.DiscoverVariablesRequest, response *hooks.DiscoverVariablesResponse) {
	response.Status = hooks.ResponseStatusSuccess
}
