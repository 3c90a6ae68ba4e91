//! Dates, times and durations, as Go and kube-openapi read them.

use chrono::NaiveDate;

const SECOND: i64 = 1_000_000_000;

/// Each unit's abbreviations, the stem of its long name, and its nanoseconds.
const UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs", "μs"], "micro", 1_000),
    (&["ms"], "milli", 1_000_000),
    (&["s"], "sec", SECOND),
    (&["m"], "min", 60 * SECOND),
    (&["h", "hr"], "hour", 3_600 * SECOND),
    (&["d"], "day", 86_400 * SECOND),
    (&["w", "wk"], "week", 604_800 * SECOND),
];

pub(crate) fn date(text: &str) -> Option<NaiveDate> {
    if !is_match!("^[0-9]{4}-[0-9]{2}-[0-9]{2}$", text) {
        return None;
    }
    text.parse().ok()
}

pub(super) fn is_date_time(text: &str) -> bool {
    const TIME: &str = "^([01][0-9]|2[0-3])(:[0-5][0-9]){2}(.[0-9]+)?([zZ]|[+-][0-9]{2}:[0-9]{2})$";
    let mut parts = text.split(['t', 'T']);
    parts.next().and_then(date).is_some() && parts.next().is_some_and(|time| is_match!(TIME, time))
}

fn split_while(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()))
}

/// The `duration` format: Go's, or any text with a count and a unit in it, such as `3 days`.
pub(crate) fn loose_duration(text: &str) -> Option<i64> {
    if let Some(nanoseconds) = capi_go::duration::parse(text) {
        return Some(nanoseconds);
    }
    let mut total = None::<i64>;
    let mut rest = text;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (digits, after) = split_while(&rest[start..], |c| c.is_ascii_digit());
        let (word, after) = split_while(after.trim_ascii_start(), |c| {
            c.is_ascii_alphabetic() || c == 'µ'
        });
        rest = after;
        if word.is_empty() {
            continue;
        }
        let count: i64 = digits.parse().ok()?;
        let word = word.to_ascii_lowercase();
        let unit = UNITS.iter().find(|(abbreviations, stem, _)| {
            abbreviations.contains(&word.as_str()) || word.starts_with(stem)
        });
        if let Some((_, _, scale)) = unit {
            total = Some(total.unwrap_or(0).wrapping_add(count.wrapping_mul(*scale)));
        }
    }
    total
}
