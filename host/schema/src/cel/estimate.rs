//! The worst-case cost of a call, in Kubernetes' units.
//!
//! Kubernetes refuses a schema whose rules could cost too much. Where its estimate is hard to
//! predict, this one is lower, so that we never refuse what it accepts.

use super::check::Typed;

/// What Kubernetes assumes of a size that it cannot bound.
pub(super) const UNBOUNDED: u64 = u64::MAX;

/// The cost of the call itself, and the largest size of its result.
pub(super) fn call(name: &str, args: &[Typed<'_>]) -> (u64, u64) {
    // Kubernetes charges one unit for every ten bytes or items that a call goes over.
    let scan = |size: u64| size.div_ceil(10);
    let is_text = |arg: &Typed<'_>| arg.of_type.is("string") || arg.of_type.is("bytes");
    match (name, args) {
        ("_&&_" | "_||_", _) => (0, 1),
        ("_?_:_", [_, then, otherwise]) => (0, then.size.max(otherwise.size)),
        ("_==_" | "_!=_", [a, b]) => (scan(a.size.min(b.size)), 1),
        ("_<_" | "_<=_" | "_>_" | "_>=_", [a, b]) if is_text(a) => (scan(a.size.min(b.size)), 1),
        ("_+_", [a, b]) if is_text(a) || a.of_type.is("list") => {
            let size = a.size.saturating_add(b.size);
            let cost = if is_text(a) { scan(size) } else { 1 };
            (cost, size)
        }
        ("@in", [_, list]) if list.of_type.is("list") => (list.size, 1),
        ("string", [value]) if value.of_type.is("bytes") => (scan(value.size), value.size),
        ("string", [_]) => (1, UNBOUNDED),
        ("dyn", [value]) => (1, value.size),
        ("startsWith" | "endsWith", [_, part]) => (scan(part.size), 1),
        ("contains", [text, part]) => (scan(text.size).saturating_mul(scan(part.size)), 1),
        ("matches" | "find" | "findAll", [text, pattern, ..]) => {
            let cost = scan(text.size.saturating_add(1)).saturating_mul(pattern.size.div_ceil(4));
            (cost, if name == "matches" { 1 } else { text.size })
        }
        ("lowerAscii" | "upperAscii" | "substring" | "trim" | "strings.quote", [text, ..]) => {
            (scan(text.size), text.size)
        }
        ("replace", [text, ..]) | ("split", [text, _]) => (text.size.div_ceil(5), text.size),
        ("split", [text, ..]) => (text.size.div_ceil(5), 1),
        ("isSorted" | "sum" | "min" | "max" | "indexOf" | "lastIndexOf", [list, ..])
            if list.of_type.is("list") =>
        {
            let has_text = matches!(list.of_type.parameters("list"), [item] if item.is("string") || item.is("bytes"));
            let item_cost = if has_text {
                1 + scan(list.item_size)
            } else {
                1
            };
            (list.size.saturating_mul(item_cost), 1)
        }
        ("join", [list, ..]) => {
            let size = list.size.saturating_mul(list.item_size);
            (scan(size), size)
        }
        ("indexOf" | "lastIndexOf" | "format", [text, ..]) => (scan(text.size), 1),
        (
            "url" | "isIP" | "ip" | "cidr" | "isCIDR" | "quantity" | "isQuantity" | "semver"
            | "isSemver",
            [text, ..],
        ) => (scan(text.size), 1),
        ("validate", [_, text]) => (scan(text.size).saturating_mul(32), 1),
        ("sets.contains" | "sets.intersects", [a, b]) => (a.size.saturating_mul(b.size), 1),
        ("sets.equivalent", [a, b]) => (a.size.saturating_mul(b.size).saturating_mul(2), 1),
        _ => (1, 1),
    }
}
