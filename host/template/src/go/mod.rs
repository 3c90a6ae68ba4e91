//! Behaviour of Go's libraries that shows in a template's output and that Rust's libraries do not share.

pub(crate) mod duration;
pub(crate) mod float;
pub(crate) mod json;
pub(crate) mod print;
pub(crate) mod printf;
pub(crate) mod regexp;
mod scalar;
pub(crate) mod semver;
pub(crate) mod strconv;
pub(crate) mod unicode;
pub(crate) mod url;
