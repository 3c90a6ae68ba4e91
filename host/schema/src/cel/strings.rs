//! The string functions in which `kube-cel` departs from Go: `split`, `replace` and `format`.

use super::convert::to_text;
use super::{CostLimit, Fault, Val};

/// Evaluates a call, or returns `None` if this file has no such function for these arguments.
pub(super) fn apply<'a>(
    name: &str,
    args: &[Val<'a>],
    cost_limit: &mut CostLimit,
) -> Result<Option<Val<'a>>, Fault> {
    let limit = |rest: &[Val<'_>]| match rest {
        [Val::Int(limit)] => usize::try_from(*limit).unwrap_or(usize::MAX),
        _ => usize::MAX,
    };
    Ok(Some(match (name, args) {
        ("split", [Val::Text(text), Val::Text(separator), rest @ ..]) => {
            cost_limit.spend(text.matches(&**separator).count())?;
            let pieces = split(text, separator, limit(rest));
            Val::list(pieces.into_iter().map(Val::text).collect::<Vec<_>>())
        }
        ("replace", [Val::Text(text), Val::Text(old), Val::Text(new), rest @ ..]) => {
            let replacements = text.matches(&**old).take(limit(rest)).count();
            cost_limit.spend_bytes(replacements.saturating_mul(new.len() + 1))?;
            Val::text(&text.replacen(&**old, new, limit(rest)))
        }
        ("format", [Val::Text(template), list @ Val::List(values, _)]) => {
            cost_limit.spend_on(list)?;
            Val::text(&format(template, values)?)
        }
        _ => return Ok(None),
    }))
}

fn split<'t>(text: &'t str, separator: &str, limit: usize) -> Vec<&'t str> {
    if !separator.is_empty() {
        return text.splitn(limit, separator).collect();
    }
    // An empty separator splits the text into characters, and the last piece takes whatever the limit leaves over.
    let starts: Vec<_> = text
        .char_indices()
        .map(|(start, _)| start)
        .take(limit)
        .chain([text.len()])
        .collect();
    starts
        .windows(2)
        .map(|piece| &text[piece[0]..piece[1]])
        .collect()
}

/// A clause of a format string, such as `%.2f`, with the text before it.
pub(super) struct Clause {
    before: String,
    precision: Option<u8>,
    pub(super) verb: char,
}

/// The clauses of a format string and the text after the last.
pub(super) fn clauses(template: &str) -> Result<(Vec<Clause>, String), String> {
    let mut clauses = Vec::new();
    let mut text = String::new();
    let mut rest = template;
    while let Some((before, mut after)) = rest.split_once('%') {
        text += before;
        let mut precision = None;
        if let Some(digits) = after.strip_prefix('.') {
            after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
            precision = Some(
                digits[..digits.len() - after.len()]
                    .parse()
                    .map_err(|_| "format() has an invalid precision")?,
            );
        }
        match after.chars().next() {
            Some('%') if precision.is_none() => text.push('%'),
            Some(verb) if "sdfeboxX".contains(verb) => clauses.push(Clause {
                before: std::mem::take(&mut text),
                precision,
                verb,
            }),
            _ => return Err("format() knows only %s, %d, %f, %e, %b, %o, %x, %X and %%".to_owned()),
        }
        rest = &after[1..];
    }
    Ok((clauses, text + rest))
}

fn format(template: &str, values: &[Val<'_>]) -> Result<String, Fault> {
    let (clauses, tail) = clauses(template).map_err(Fault::Error)?;
    let mut out = String::new();
    for (index, clause) in clauses.iter().enumerate() {
        let value = values
            .get(index)
            .ok_or_else(|| Fault::error("format() has too few arguments"))?;
        if clause.verb == 'e' {
            return Err(Fault::Unsupported(
                "%e in format() is not supported".to_owned(),
            ));
        }
        let unfit = || {
            Fault::Error(format!(
                "%{} in format() does not take {}",
                clause.verb,
                value.type_name()
            ))
        };
        out += &clause.before;
        out += &render(clause, value).ok_or_else(unfit)?;
    }
    Ok(out + &tail)
}

fn render(clause: &Clause, value: &Val<'_>) -> Option<String> {
    let whole = |sign: &str, magnitude: u64| match clause.verb {
        'd' => Some(format!("{sign}{magnitude}")),
        'b' => Some(format!("{sign}{magnitude:b}")),
        'o' => Some(format!("{sign}{magnitude:o}")),
        'x' | 'X' => Some(format!("{sign}{magnitude:x}")),
        _ => None,
    };
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let text = match (clause.verb, value) {
        ('s', Val::List(..) | Val::Map(_) | Val::Null | Val::Type(_)) => literal(value)?,
        ('s', _) => to_text(value)?,
        ('f', Val::Double(value)) => {
            with_thousands(&format!("{value:.*}", clause.precision.unwrap_or(6).into()))
        }
        ('b', Val::Bool(value)) => u8::from(*value).to_string(),
        ('x' | 'X', Val::Text(text)) => hex(text.as_bytes()),
        ('x' | 'X', Val::Bytes(bytes)) => hex(bytes),
        (_, Val::Int(value)) => whole(if *value < 0 { "-" } else { "" }, value.unsigned_abs())?,
        (_, Val::Uint(value)) => whole("", *value)?,
        _ => return None,
    };
    Some(if clause.verb == 'X' {
        text.to_uppercase()
    } else {
        text
    })
}

/// `%f` writes numbers as in American English.
fn with_thousands(number: &str) -> String {
    let mut text = number.to_owned();
    let first_digit = usize::from(number.starts_with('-'));
    let mut group_end = number.find('.').unwrap_or(number.len());
    while group_end > first_digit + 3 {
        group_end -= 3;
        text.insert(group_end, ',');
    }
    text
}

/// A value as `%s` writes it inside a list or map.
fn literal(value: &Val<'_>) -> Option<String> {
    let quoted = || Some(serde_json::Value::from(to_text(value)?).to_string());
    Some(match value {
        Val::Null => "null".to_owned(),
        Val::Type(name) => (*name).to_owned(),
        Val::Double(value) => format!("{value:.6}"),
        Val::Text(_) => quoted()?,
        Val::Bytes(_) => format!("b{}", quoted()?),
        Val::Duration(_) => format!("duration({})", quoted()?),
        Val::Timestamp(_) => format!("timestamp({})", quoted()?),
        Val::List(items, _) => {
            let items = items.iter().map(literal).collect::<Option<Vec<_>>>()?;
            format!("[{}]", items.join(", "))
        }
        Val::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| {
                Some(format!("{}:{}", literal(&key.to_val())?, literal(value)?))
            });
            let mut entries = entries.collect::<Option<Vec<_>>>()?;
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        _ => to_text(value)?,
    })
}
