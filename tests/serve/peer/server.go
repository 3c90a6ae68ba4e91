//go:build !wasip1

// A Runtime Extension on Cluster API's Go SDK, which builds from one source as a server and as a module. Its handlers
// are the azure-json patch or, with the tag testextension, those of Cluster API's own test extension.
package main

import (
	"context"
	"flag"
	"log"

	"github.com/go-logr/logr"
	"sigs.k8s.io/cluster-api/api/runtime/catalog"
	hooks "sigs.k8s.io/cluster-api/api/runtime/hooks/v1alpha1"
	"sigs.k8s.io/cluster-api/exp/runtime/server"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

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

	must(hooks.AddToCatalog(options.Catalog))
	extension, err := server.New(options)
	must(err)
	for _, handler := range []server.ExtensionHandler{
		{Hook: hooks.DiscoverVariables, Name: "discover", HandlerFunc: handlers.DiscoverVariables},
		{Hook: hooks.GeneratePatches, Name: "generate", HandlerFunc: handlers.GeneratePatches},
		{Hook: hooks.ValidateTopology, Name: "validate", HandlerFunc: handlers.ValidateTopology},
	} {
		must(extension.AddExtensionHandler(handler))
	}
	must(extension.Start(context.Background()))
}
