//! Go durations, such as `1h30m`, which v1beta1 has where v1beta2 has seconds.

const SECOND: u128 = 1_000_000_000;

/// The whole seconds in a duration, capped to 32 bits as Cluster API caps them.
pub(crate) fn seconds(duration: &str) -> Option<i32> {
    let mut rest = duration.strip_prefix(['+', '-']).unwrap_or(duration);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = 0_u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total += nanoseconds(number, unit)?;
        rest = tail;
        if rest.is_empty() {
            break;
        }
    }
    let seconds = i64::try_from(total).ok()? / SECOND as i64;
    let signed = if duration.starts_with('-') { -seconds } else { seconds };
    Some(signed.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
}

fn nanoseconds(number: &str, unit: &str) -> Option<u128> {
    let unit = match unit {
        "ns" => 1,
        "us" | "µs" | "μs" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let digits = |text: &str| if text.is_empty() { Some(0) } else { text.parse::<u64>().ok().map(u128::from) };
    let fraction = &fraction[..fraction.len().min(18)];
    Some(digits(whole)? * unit + digits(fraction)? * unit / 10_u128.pow(fraction.len() as u32))
}
