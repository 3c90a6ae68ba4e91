//! Rules of Go's standard library that Rust's libraries do not share.
//!
//! They decide what a template prints and which values a schema admits, so each is written once, here.
//!
//! # Data model
//!
//! Each module follows the Go package of the same name, and [`duration`] follows `time.Duration`.
//!
//! - A Go string is any bytes, so most functions take `&[u8]`. [`unicode::runes`] reads characters as Go does.
//! - A duration is a number of nanoseconds.
//! - A [`regexp::Regexp`] is a Go pattern that has been translated for the `regex` crate.
//! - A [`url::Url`] has the parts of a URL, without any normalising.

pub mod duration;
pub mod regexp;
pub mod strconv;
pub mod unicode;
pub mod url;
