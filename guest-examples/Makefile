# Builds azure-json in Go, JavaScript and Python. From the root: scripts/with-toolchains make -f guest-examples/Makefile
OUT := target/languages
WIT := wit/1.0.0

all: $(OUT)/azure_json_go.wasm $(OUT)/azure_json_js.wasm $(OUT)/azure_json_python.wasm

$(OUT)/azure_json_go.wasm: $(wildcard guest-examples/azure-json-go/* sdk/go/*.go) | $(OUT)
	GOOS=wasip1 GOARCH=wasm go -C guest-examples/azure-json-go build \
		-buildmode=c-shared -trimpath -buildvcs=false -o "$(CURDIR)/$@"

$(OUT)/azure_json_js.wasm: guest-examples/azure-json-js/module.js $(wildcard sdk/js/*.js) $(WIT)/patch.wit | $(OUT)
	componentize-js $< --wit $(WIT) --out $@ --disable http fetch-event

$(OUT)/azure_json_python.wasm: guest-examples/azure-json-python/module.py $(wildcard sdk/python/capi_*.py) $(WIT)/patch.wit | $(OUT)
	componentize-py --wit-path $(WIT) componentize capi_wasm_entry -p sdk/python -p $(<D) -o $@

$(OUT):
	mkdir -p $@

.PHONY: all
.DELETE_ON_ERROR:
