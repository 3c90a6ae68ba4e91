module azure-json

go 1.24

require capi-wasm.example/capi-wasm.git/sdk/go v0.1.0

replace capi-wasm.example/capi-wasm.git/sdk/go => ../../sdk/go
