//go:build testextension

package main

import "sigs.k8s.io/cluster-api/test/extension/handlers/topologymutation"

var handlers = topologymutation.NewExtensionHandlers()
