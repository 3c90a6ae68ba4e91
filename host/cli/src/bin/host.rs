fn main() -> std::process::ExitCode {
    capi_wasm::main()
}
