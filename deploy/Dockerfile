# Build from the project's root: docker build -f deploy/Dockerfile -t capi-wasm .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package capi-wasm --bin host

# Holds the C library and the public CAs that registries use, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/host /host
USER 65532:65532
ENTRYPOINT ["/host"]
