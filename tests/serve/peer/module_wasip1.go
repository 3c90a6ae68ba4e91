package main

import (
	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	capiwasm "capi-wasm.example/capi-wasm.git/sdk/go"
)

func init() {
	ctrllog.SetLogger(logr.Discard())
	capiwasm.Register(capiwasm.Extension{
		Name:              "peer",
		Version:           "1.0.0",
		DiscoverVariables: capiwasm.Handle(handlers.DiscoverVariables),
		GeneratePatches:   capiwasm.Handle(handlers.GeneratePatches),
		ValidateTopology:  capiwasm.Handle(handlers.ValidateTopology),
	}.Module())
}

func main() {}
