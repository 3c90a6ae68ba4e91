TARGET := wasm32-wasip2

.PHONY: build
build:
	@test -d "$$(rustc --print target-libdir --target $(TARGET))" || rustup target add $(TARGET)
	cargo build --release --target $(TARGET) --target-dir target
	cp target/$(TARGET)/release/module.wasm my_module.wasm
