// The azure-json patch as a native Runtime Extension on Cluster API's Go SDK, for `make bench-serve` to compare with.
package main

import (
	"context"
	"flag"
	"log"
	"slices"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/exp/runtime/catalog"
	"sigs.k8s.io/cluster-api/exp/runtime/server"
	"sigs.k8s.io/cluster-api/exp/runtime/topologymutation"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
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

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	options := server.Options{Catalog: catalog.New(), Host: "127.0.0.1"}
	flag.IntVar(&options.Port, "port", 9443, "where to listen, on loopback")
	flag.StringVar(&options.CertDir, "cert-dir", ".", "the folder of tls.crt and tls.key")
	flag.Parse()
	ctrllog.SetLogger(logr.Discard())

	scheme := runtime.NewScheme()
	must(bootstrapv1.AddToScheme(scheme))
	must(controlplanev1.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme).UniversalDecoder(bootstrapv1.GroupVersion, controlplanev1.GroupVersion)
	generate := func(ctx context.Context, request *hooks.GeneratePatchesRequest, response *hooks.GeneratePatchesResponse) {
		topologymutation.WalkTemplates(ctx, decoder, request, response, addSecret)
	}

	must(hooks.AddToCatalog(options.Catalog))
	extension, err := server.New(options)
	must(err)
	must(extension.AddExtensionHandler(server.ExtensionHandler{Hook: hooks.GeneratePatches, Name: "generate", HandlerFunc: generate}))
	must(extension.Start(context.Background()))
}
