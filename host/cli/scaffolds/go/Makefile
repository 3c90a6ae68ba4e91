export CGO_ENABLED := 0

.PHONY: build
build:
	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -trimpath -buildvcs=false -o my_module.wasm
