module example.com/my-module

go 1.24

require capiwasm v0.0.0

replace capiwasm => ./capi-wasm/sdk/go
