//! Modules in Go, JavaScript and Python, built with their real toolchains. `make test-languages` runs this.

mod azure_json;
mod go_module;
mod project;
mod scaffolds;
