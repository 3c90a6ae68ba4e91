//! Sprig's functions for durations.

use capi_go::{duration, strconv};

use super::Parameter::Any;
use super::signature::{Call, Function, function};
use crate::error::Fallible;
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["duration"], &[Any], format_seconds),
    function(&["durationRound"], &[Any], largest_unit),
];

/// Only a string or an `int64` counts; an `int` or a `float64` is zero.
fn format_seconds(call: &Call) -> Fallible<Value> {
    let seconds = match call.argument(0) {
        Value::Text(text) => strconv::parse_int(text, Some(10)).unwrap_or_else(|nearest| nearest),
        Value::Int64(seconds) => *seconds,
        _ => 0,
    };
    call.new_text(duration::format(
        seconds.wrapping_mul(duration::SECOND as i64),
    ))
}

fn largest_unit(call: &Call) -> Fallible<Value> {
    const DAY: u64 = 24 * 3600;
    let nanoseconds = match call.argument(0) {
        Value::Text(text) => duration::parse(text).unwrap_or(0),
        Value::Int64(nanoseconds) => *nanoseconds,
        _ => 0,
    };
    let length = nanoseconds.unsigned_abs();
    let units = [
        (365 * DAY, "y"),
        (30 * DAY, "mo"),
        (DAY, "d"),
        (3600, "h"),
        (60, "m"),
        (1, "s"),
    ];
    for (seconds, name) in units {
        let size = seconds * duration::SECOND;
        if length > size {
            return call.new_text(format!("{}{name}", length / size));
        }
    }
    call.new_text("0s")
}
