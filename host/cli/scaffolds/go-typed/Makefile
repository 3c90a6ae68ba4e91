export CGO_ENABLED := 0

.PHONY: build
build: go.sum
	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -trimpath -buildvcs=false -o my_module.wasm

go.sum: go.mod
	go mod tidy && touch $@
