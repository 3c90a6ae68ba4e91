module example.com/my-module

go 1.26.0

require (
	capi-wasm.example/capi-wasm.git/sdk/go v0.1.0
	capi-wasm.example/capi-wasm.git/sdk/go/typed v0.1.0
	sigs.k8s.io/cluster-api/api v1.14.0
)

replace (
	capi-wasm.example/capi-wasm.git/sdk/go => ./capi-wasm/sdk/go
	capi-wasm.example/capi-wasm.git/sdk/go/typed => ./capi-wasm/sdk/go/typed
)
