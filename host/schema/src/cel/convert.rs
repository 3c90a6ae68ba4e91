//! Conversions between types, and the parts of times and durations.

use chrono::{DateTime, Datelike, FixedOffset, Timelike};

use super::{CostLimit, Fault, Val};
use crate::wording::quote;

/// Evaluates a call, or returns `None` if this file has no such function for these arguments.
pub(super) fn apply<'a>(
    name: &str,
    args: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Result<Option<Val<'a>>, Fault> {
    use Val::{Bool, Bytes, Double, Duration, Int, Text, Timestamp, Uint};
    if let Some(text @ (Text(_) | Bytes(_))) = args.first() {
        cost_limit.spend_on(text)?;
    }
    let converted = match (name, args) {
        ("type", [value]) => Some(Val::Type(value.type_name())),
        ("dyn", [same])
        | ("bool", [same @ Bool(_)])
        | ("bytes", [same @ Bytes(_)])
        | ("double", [same @ Double(_)])
        | ("duration", [same @ Duration(_)])
        | ("int", [same @ Int(_)])
        | ("timestamp", [same @ Timestamp(_)])
        | ("uint", [same @ Uint(_)]) => Some(same.clone()),
        ("bool", [Text(text)]) => match &**text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(Bool(true)),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(Bool(false)),
            _ => None,
        },
        ("bytes", [Text(text)]) => Some(Bytes(text.as_bytes().into())),
        ("double", [Int(value)]) => Some(Double(*value as f64)),
        ("double", [Uint(value)]) => Some(Double(*value as f64)),
        ("double", [Text(text)]) => text.parse().ok().map(Double),
        ("duration", [Text(text)]) => capi_go::duration::parse(text.as_bytes()).map(Duration),
        ("int", [Uint(value)]) => (*value).try_into().ok().map(Int),
        ("int", [Double(value)]) if value.abs() < i64::MAX as f64 => Some(Int(*value as i64)),
        ("int", [Double(_)]) => None,
        ("int", [Text(text)]) => text.parse().ok().map(Int),
        ("int", [Duration(nanoseconds)]) => Some(Int(*nanoseconds)),
        ("int", [Timestamp(time)]) => Some(Int(time.timestamp())),
        ("uint", [Int(value)]) => (*value).try_into().ok().map(Uint),
        ("uint", [Double(value)]) if (0.0..u64::MAX as f64).contains(value) => {
            Some(Uint(*value as u64))
        }
        ("uint", [Double(_)]) => None,
        // Rust would take a plus sign, and Go does not.
        ("uint", [Text(text)]) if text.starts_with('+') => None,
        ("uint", [Text(text)]) => text.parse().ok().map(Uint),
        ("string", [Val::Foreign(_)]) => return Ok(None),
        ("string", [value]) => to_text(value).map(|text| Text(text.into())),
        ("timestamp", [Text(text)]) => timestamp(text),
        ("timestamp", [Int(seconds)]) => {
            DateTime::from_timestamp(*seconds, 0).and_then(|time| in_range(time.into()))
        }
        ("getHours", [Duration(span)]) => Some(Int(span / 3_600_000_000_000)),
        ("getMinutes", [Duration(span)]) => Some(Int(span / 60_000_000_000)),
        ("getSeconds", [Duration(span)]) => Some(Int(span / 1_000_000_000)),
        ("getMilliseconds", [Duration(span)]) => Some(Int(span / 1_000_000)),
        (_, [Timestamp(time)]) => return Ok(time_part(name, time.to_utc().into())),
        (_, [Timestamp(time), Text(zone)]) => {
            return Ok(time_part(name, time.with_timezone(&offset(zone)?)));
        }
        _ => return Ok(None),
    };
    if converted.is_some() {
        return Ok(converted);
    }
    match args.first().and_then(to_text) {
        Some(text) => Err(Fault::Error(format!(
            "{} cannot be converted to {name}",
            quote(&text)
        ))),
        None => Err(Fault::no_overload(name, args)),
    }
}

pub(super) fn timestamp<'a>(text: &str) -> Option<Val<'a>> {
    // chrono would also take a space or lower case, and Go does not.
    if text.contains([' ', 't', 'z']) {
        return None;
    }
    in_range(DateTime::parse_from_rfc3339(text).ok()?)
}

/// The time as a value, if it is within the years that CEL allows.
pub(super) fn in_range<'a>(time: DateTime<FixedOffset>) -> Option<Val<'a>> {
    match time.to_utc().year() {
        1..=9999 => Some(Val::Timestamp(time)),
        _ => None,
    }
}

fn offset(zone: &str) -> Result<FixedOffset, Fault> {
    let numeric = if zone == "UTC" { "+00:00" } else { zone };
    match numeric.parse() {
        Ok(offset) if numeric.contains(':') => Ok(offset),
        _ => Err(Fault::Unsupported(format!(
            "the time zone {} is not supported; use UTC or an offset such as +02:00",
            quote(zone)
        ))),
    }
}

fn time_part<'a>(name: &str, time: DateTime<FixedOffset>) -> Option<Val<'a>> {
    Some(Val::Int(match name {
        "getFullYear" => time.year().into(),
        "getMonth" => time.month0().into(),
        "getDayOfYear" => time.ordinal0().into(),
        "getDayOfMonth" => time.day0().into(),
        "getDate" => time.day().into(),
        "getDayOfWeek" => time.weekday().num_days_from_sunday().into(),
        "getHours" => time.hour().into(),
        "getMinutes" => time.minute().into(),
        "getSeconds" => time.second().into(),
        "getMilliseconds" => time.timestamp_subsec_millis().into(),
        _ => return None,
    }))
}

/// What `string()` gives.
pub(super) fn to_text(value: &Val<'_>) -> Option<String> {
    Some(match value {
        Val::Text(text) => text.to_string(),
        Val::Bytes(bytes) => str::from_utf8(bytes).ok()?.to_owned(),
        Val::Bool(value) => value.to_string(),
        Val::Int(value) => value.to_string(),
        Val::Uint(value) => value.to_string(),
        Val::Double(value) => double_text(*value),
        Val::Duration(nanoseconds) => format!("{}s", *nanoseconds as f64 / 1e9),
        Val::Timestamp(time) => {
            let fraction = format!(".{:09}", time.nanosecond());
            let zone = if time.offset().local_minus_utc() == 0 {
                "Z".to_owned()
            } else {
                time.offset().to_string()
            };
            format!(
                "{}{}{zone}",
                time.format("%Y-%m-%dT%H:%M:%S"),
                fraction.trim_end_matches('0').trim_end_matches('.')
            )
        }
        _ => return None,
    })
}

/// Go's `%g`.
fn double_text(value: f64) -> String {
    if value.is_infinite() {
        let sign = if value < 0.0 { '-' } else { '+' };
        return format!("{sign}Inf");
    }
    let scientific = format!("{value:e}");
    if let Some((digits, exponent)) = scientific.split_once('e')
        && let Ok(exponent) = exponent.parse::<i32>()
        && !(-4..6).contains(&exponent)
    {
        return format!("{digits}e{exponent:+03}");
    }
    value.to_string()
}
