.PHONY: build
build: .venv/installed
	.venv/bin/componentize-py --wit-path capi-wasm/wit/1.0.0 componentize capi_wasm_entry \
		-p . -p capi-wasm/sdk/python -o my_module.wasm

.venv/installed: requirements.txt
	python3 -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check -r requirements.txt
	@touch $@
