COMPILER := node_modules/.bin/componentize-js

.PHONY: build
build: node_modules/.package-lock.json
	$(COMPILER) module.js --wit capi-wasm/wit/1.0.0 --out my_module.wasm --disable http fetch-event

# package.json pins preview2-shim because componentize-js uses whichever is installed, and cannot read files through
# newer ones.
node_modules/.package-lock.json: package.json
	npm install --include=dev --no-audit --no-fund
	@touch $@
