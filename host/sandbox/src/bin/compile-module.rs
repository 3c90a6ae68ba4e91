//! The compiler alone, for this crate's tests and benchmark. `host` is its own compiler.

fn main() -> std::process::ExitCode {
    capi_sandbox::compile_if_asked().unwrap_or(std::process::ExitCode::FAILURE)
}
