module capi-wasm.example/capi-wasm.git/sdk/go

go 1.24
