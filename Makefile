# Every host build says --workspace. Naming one package would change the features, and compile wasmtime again.
CARGO ?= cargo
GO := scripts/with-toolchains go
# Debug information would add minutes to a cold build.
NO_DWARF := -gcflags=all=-dwarf=false
SHARED ?= ../shared
DIST := target/dist
GUESTS := target/wasm32-wasip2/guest
MODULES := azure-json kube-vip node-settings openstack-api-server policy
MODULE_FILES := $(patsubst %,$(GUESTS)/%.wasm,$(subst -,_,$(MODULES)))
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMAGE ?= registry.example.com/capi-wasm
ARCHIVE := capi-wasm-$(VERSION)-$(shell uname -sm | tr 'A-Z ' a-z-)

.PHONY: demo test test-shared lint dist image components modules wasm-target bench bench-call bench-fleet bench-rollout bench-hold bench-serve bench-controller

demo: modules
	$(CARGO) build --workspace --bin host
	target/debug/host run-patch $(GUESTS)/azure_json.wasm -f examples/azure

test: wasm-target
	$(CARGO) test --workspace

# Needs the recorded cases and Cluster API's real CRDs, which are not part of this repository.
# The faults have bounds on CPU time, which only a release build keeps.
FIXED_FAULTS := forecast review checks limits all-clear next-release gitops serving providers
test-shared: export CAPI_CRDS = $(abspath $(SHARED)/crds)
test-shared: export CAPI_CONFORMANCE = $(abspath $(SHARED)/conformance)
test-shared: dist
	$(CARGO) test --workspace -- --ignored
	$(SHARED)/tools/check-conformance --dist $(DIST)
	kustomize=$$(scripts/test-tool kustomize) && PATH="$${kustomize%/*}:$$PATH" \
		$(SHARED)/tools/check-faults --dist $(DIST) $(FIXED_FAULTS:%=$(SHARED)/faults/%)

.PHONY: e2e e2e-full e2e-extras management-cluster peer peer-modules

# Against the real controllers of one release. E2E takes the test runner's arguments, such as a test's name.
RELEASE ?= 1.14
ON_LOOPBACK = CAPI_RELEASE=$(RELEASE) scripts/on-loopback $(CARGO) --offline
e2e: management-cluster
	$(ON_LOOPBACK) test --workspace --test e2e -- --test-threads 1 --nocapture $(E2E)

management-cluster: wasm-target
	scripts/cluster-api $(RELEASE)
	for tool in etcd kube-apiserver kube-controller-manager registry; do scripts/test-tool $$tool || exit; done
	$(CARGO) fetch --locked

# What the long tests need besides. The typed project's test leaves its dependencies in Go's cache.
e2e-extras: image components peer peer-modules
	$(GO) -C tests/e2e/clusterctl build $(NO_DWARF) -o "$(CURDIR)/target/test-tools/" tool
	scripts/with-toolchains $(CARGO) test --workspace --test languages typed_go

# Holds what the tests have recorded of Flux's and clusterctl's Go packages against those packages.
.PHONY: test-gitops bench-reading
GITOPS_REFERENCE := $(CURDIR)/target/test-tools/gitops-reference
test-gitops:
	$(GO) -C tests/gitops/reference build $(NO_DWARF) -o "$(GITOPS_REFERENCE)"
	GITOPS_REFERENCE="$(GITOPS_REFERENCE)" $(CARGO) test --workspace --test gitops

e2e-full: e2e-extras test-gitops
	for release in $(notdir $(wildcard tests/e2e/releases/*)); do \
		$(MAKE) e2e RELEASE=$$release E2E=--include-ignored || exit; \
	done

lint: wasm-target lint-languages
	$(CARGO) fmt --all --check
	deny=$$(scripts/test-tool cargo-deny) && "$$deny" --locked check licenses sources
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	$(CARGO) clippy --workspace --test languages --test e2e --bench '*' -- -D warnings
	$(CARGO) clippy --target wasm32-wasip2 $(MODULES:%=-p %) -- -D warnings

# scripts/release-modules lists the variables that sign and push the modules. RELEASED_MODULES=FOLDER takes what that
# script wrote on another machine, so that the archives of all platforms have the same pins.
dist: $(if $(RELEASED_MODULES),,modules)
	$(CARGO) build --release --workspace --bins
	rm -rf $(DIST) && mkdir -p $(DIST)
	cp target/release/host target/release/clusterctl-wasm $(DIST)
ifdef RELEASED_MODULES
	cp -R $(RELEASED_MODULES) $(DIST)/modules
else
	scripts/release-modules $(DIST)/host $(DIST)/modules $(MODULE_FILES)
endif
	scripts/archive $(DIST) $(ARCHIVE)

image:
	$(CARGO) build --release --workspace --bin host
	scripts/image target/release/host target/image $(VERSION)

components:
	scripts/components $(IMAGE):$(VERSION) target/components/runtime-extension-wasm/v$(VERSION)
	scripts/components $(IMAGE):$(VERSION) target/components/runtime-extension-wasm/v$(VERSION) controller
	scripts/components $(IMAGE):$(VERSION) target/components/runtime-extension-rollouts/v$(VERSION) rollouts

modules: wasm-target
	$(CARGO) build --profile guest --target wasm32-wasip2 $(MODULES:%=-p %)

wasm-target:
	@test -d "$$(rustc --print target-libdir --target wasm32-wasip2)" || rustup target add wasm32-wasip2

bench: bench-call bench-fleet bench-reading bench-rollout bench-hold bench-serve bench-controller bench-languages

# They replay recordings of Cluster API where there are any, and otherwise make up their input.
RECORDINGS := $(if $(wildcard $(SHARED)/conformance),CAPI_CONFORMANCE="$(abspath $(SHARED)/conformance)")
BENCH = $(RECORDINGS) $(CARGO) bench --workspace --bench

bench-call: wasm-target
	$(BENCH) call

# BASELINE=PATH compares with another build of host. ROWS=plan runs only the rows on secrets and on the baseline's plan.
bench-fleet: wasm-target
	$(BENCH) fleet

# PROGRAM=PATH measures another build of host.
bench-reading:
	$(BENCH) reading

bench-rollout:
	$(BENCH) rollout

# CLUSTERS=N sets the size of the fleet.
bench-hold: wasm-target
	$(BENCH) hold

# Each handler of tests/serve/peer, as a server and as a module.
PEER := $(CURDIR)/target/peer
peer:
	$(GO) -C tests/serve/peer build $(NO_DWARF) -o "$(PEER)"
	$(GO) -C tests/serve/peer build $(NO_DWARF) -o "$(PEER)-client" ./client

AS_MODULE := GOOS=wasip1 GOARCH=wasm $(GO) -C tests/serve/peer build $(NO_DWARF) -buildmode=c-shared -trimpath -buildvcs=false
peer-modules:
	$(GO) -C tests/serve/peer build $(NO_DWARF) -tags testextension -o "$(PEER)-test-extension"
	$(AS_MODULE) -o "$(PEER).wasm"
	$(AS_MODULE) -tags testextension -o "$(PEER)-test-extension.wasm"

# BASELINE=PATH adds another build of host to the same run.
bench-serve: language-modules peer
	PEER="$(PEER)" $(BENCH) serve-load

bench-controller: management-cluster peer
	PEER="$(PEER)" $(ON_LOOPBACK) bench --workspace --bench controller-load

.PHONY: test-languages lint-languages language-modules bench-languages

# One test at a time: compiling a JavaScript or Python module takes every core, and calls have a deadline.
test-languages: wasm-target
	$(GO) -C sdk/go test .
	$(GO) -C sdk/go/typed test .
	scripts/with-toolchains node --test sdk/js/sdk.test.js
	scripts/with-toolchains python3 -m unittest discover -s sdk/python
	scripts/with-toolchains $(CARGO) test --workspace --test languages -- --test-threads 1

lint-languages:
	scripts/with-toolchains scripts/lint-languages

language-modules: wasm-target
	scripts/with-toolchains $(MAKE) -f guest-examples/Makefile

bench-languages: language-modules peer-modules
	scripts/with-toolchains env $(BENCH) language-costs
