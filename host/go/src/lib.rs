//! Rules of Go's standard library that Rust's libraries do not share.
//!
//! They decide what a template prints and which values a schema admits, so each is written once, here. A Go string is
//! any bytes, and so is the text that most of these functions take.

pub mod duration;
pub mod regexp;
pub mod strconv;
pub mod unicode;
pub mod url;
