module capi-wasm.example/capi-wasm.git/sdk/go/typed

go 1.24

require (
	capi-wasm.example/capi-wasm.git/sdk/go v0.1.0
	sigs.k8s.io/yaml v1.6.0
)

require go.yaml.in/yaml/v2 v2.4.2 // indirect

replace capi-wasm.example/capi-wasm.git/sdk/go => ../
