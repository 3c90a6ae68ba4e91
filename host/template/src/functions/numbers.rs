//! Sprig's conversions and arithmetic. What is not a number counts as zero, and integers wrap around.

use capi_go::strconv;

use super::Parameter::{Any, Float, Int, Str};
use super::decimal::Decimal;
use super::signature::{Call, Function, function, variadic};
use crate::context::check_list_size;
use crate::error::Fallible;
use crate::value::{ListType, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["int"], &[Any], |c| to_int(c.any(0)).map(Value::Int)),
    function(&["int64"], &[Any], |c| to_int(c.any(0)).map(Value::Int64)),
    function(&["float64"], &[Any], |c| {
        Ok(Value::Float(to_float(c.any(0))))
    }),
    function(&["atoi"], &[Str], |c| {
        Ok(Value::Int(
            strconv::parse_int(c.str(0), Some(10)).unwrap_or_else(|n| n),
        ))
    }),
    function(&["toDecimal"], &[Any], |c| {
        Ok(Value::Int64(
            strconv::parse_int(&c.show(c.any(0))?, Some(8)).unwrap_or(0),
        ))
    }),
    function(&["add1"], &[Any], |c| {
        Ok(Value::Int64(to_int(c.any(0))?.wrapping_add(1)))
    }),
    variadic(&["add"], &[Any], |c| fold_ints(c, i64::wrapping_add)),
    function(&["sub"], &[Any, Any], |c| fold_ints(c, i64::wrapping_sub)),
    variadic(&["mul"], &[Any, Any], |c| fold_ints(c, i64::wrapping_mul)),
    function(&["div"], &[Any, Any], |c| divide(c, i64::wrapping_div)),
    function(&["mod"], &[Any, Any], |c| divide(c, i64::wrapping_rem)),
    variadic(&["max", "biggest"], &[Any, Any], |c| fold_ints(c, i64::max)),
    variadic(&["min"], &[Any, Any], |c| fold_ints(c, i64::min)),
    function(&["add1f"], &[Any], |c| {
        fold_decimals(c, &Value::Int(1), c.from(0), Decimal::add)
    }),
    variadic(&["addf"], &[Any], |c| {
        fold_decimals(c, &Value::Int(0), c.from(0), Decimal::add)
    }),
    variadic(&["subf"], &[Any, Any], |c| {
        fold_decimals(c, c.any(0), c.from(1), Decimal::subtract)
    }),
    variadic(&["mulf"], &[Any, Any], |c| {
        fold_decimals(c, c.any(0), c.from(1), Decimal::multiply)
    }),
    variadic(&["divf"], &[Any, Any], |c| {
        fold_decimals(c, c.any(0), c.from(1), Decimal::divide)
    }),
    variadic(&["maxf"], &[Any, Any], |c| {
        Ok(Value::Float(largest(c.from(0).iter().map(to_float))))
    }),
    variadic(&["minf"], &[Any, Any], |c| {
        Ok(Value::Float(-largest(
            c.from(0).iter().map(|value| -to_float(value)),
        )))
    }),
    function(&["ceil"], &[Any], |c| {
        Ok(Value::Float(to_float(c.any(0)).ceil()))
    }),
    function(&["floor"], &[Any], |c| {
        Ok(Value::Float(to_float(c.any(0)).floor()))
    }),
    variadic(&["round"], &[Any, Int, Float], round),
    function(&["until"], &[Int], |c| {
        int_list(c, 0, c.int(0), if c.int(0) < 0 { -1 } else { 1 })
    }),
    function(&["untilStep"], &[Int, Int, Int], |c| {
        int_list(c, c.int(0), c.int(1), c.int(2))
    }),
    variadic(&["seq"], &[Int], sequence),
];

pub(super) fn to_int(value: &Value) -> Fallible<i64> {
    match value {
        Value::Float(number) => strconv::truncate(*number).ok_or_else(|| {
            format!("{number:e} does not fit an int64, and Go's result depends on the processor")
        }),
        Value::Bool(flag) => Ok((*flag).into()),
        Value::Text(text) => Ok(strconv::parse_int(without_fraction(text), None).unwrap_or(0)),
        other => Ok(other.integer().unwrap_or(0) as i64),
    }
}

fn without_fraction(text: &[u8]) -> &[u8] {
    let Some(point) = text.iter().position(|byte| *byte == b'.') else {
        return text;
    };
    let (_, whole) = strconv::split_sign(&text[..point]);
    if whole
        .iter()
        .chain(&text[point + 1..])
        .all(u8::is_ascii_digit)
    {
        &text[..point]
    } else {
        text
    }
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Bool(flag) => u8::from(*flag).into(),
        Value::Text(text) => strconv::parse_float(text).unwrap_or(0.0),
        other => other.integer().unwrap_or(0) as f64,
    }
}

fn fold_ints(call: &Call, combine: fn(i64, i64) -> i64) -> Fallible<Value> {
    let total = call
        .from(0)
        .iter()
        .map(to_int)
        .reduce(|total, next| Ok(combine(total?, next?)));
    total.unwrap_or(Ok(0)).map(Value::Int64)
}

fn divide(call: &Call, operation: fn(i64, i64) -> i64) -> Fallible<Value> {
    if to_int(call.any(1))? == 0 {
        Err("integer divide by zero".into())
    } else {
        fold_ints(call, operation)
    }
}

fn fold_decimals(
    call: &Call,
    first: &Value,
    rest: &[Value],
    combine: fn(Decimal, Decimal) -> Fallible<Decimal>,
) -> Fallible<Value> {
    let mut total = Decimal::new(to_float(first))?;
    for value in rest {
        total = combine(total, Decimal::new(to_float(value))?)?;
        call.context.work(total.cost()?)?;
    }
    Ok(Value::Float(total.to_float()))
}

/// As Go's `math.Max`: infinity beats NaN, which beats the rest, and zero beats minus zero.
fn largest(numbers: impl Iterator<Item = f64>) -> f64 {
    let rank = |number: &f64| (*number == f64::INFINITY, number.is_nan());
    numbers
        .max_by(|a, b| rank(a).cmp(&rank(b)).then(a.total_cmp(b)))
        .unwrap_or_default()
}

fn round(call: &Call) -> Fallible<Value> {
    let places = call.int(1);
    if places.unsigned_abs() > 300 {
        return Err("rounding to more than 300 places is not supported".into());
    }
    // Go multiplies squares, which rounds differently from `powi` and `powf`.
    let squares = std::iter::successors(Some(10.0_f64), |square| Some(square * square))
        .take(9)
        .enumerate();
    let power: f64 = squares
        .filter(|(bit, _)| places.abs() >> bit & 1 == 1)
        .map(|(_, square)| square)
        .product();
    let scale = if places < 0 { 1.0 / power } else { power };
    let scaled = to_float(call.any(0)) * scale;
    let threshold = call.from(2).first().map_or(0.5, to_float);
    Ok(Value::Float(
        if scaled.fract() >= threshold {
            scaled.ceil()
        } else {
            scaled.floor()
        } / scale,
    ))
}

/// From `start` up to but without `stop`; nothing if `step` leads away.
fn steps(start: i64, stop: i64, step: i64) -> Fallible<impl Iterator<Item = i64>> {
    let (start, distance, step) = (
        i128::from(start),
        i128::from(stop) - i128::from(start),
        i128::from(step),
    );
    let count = if distance.signum() * step.signum() > 0 {
        (distance.abs() - 1) / step.abs() + 1
    } else {
        0
    };
    check_list_size(count.try_into().unwrap_or(usize::MAX))?;
    i64::try_from(start + count * step).map_err(|_| "the sequence overflows an int")?;
    Ok((0..count).map(move |index| (start + index * step) as i64))
}

fn int_list(call: &Call, start: i64, stop: i64, step: i64) -> Fallible<Value> {
    call.context.list(
        ListType::Int,
        steps(start, stop, step)?.map(Value::Int).collect(),
    )
}

fn sequence(call: &Call) -> Fallible<Value> {
    let (start, step, end) = match *call.arguments {
        [Value::Int(end)] => (1, None, end),
        [Value::Int(start), Value::Int(end)] => (start, None, end),
        [Value::Int(start), Value::Int(step), Value::Int(end)] => (start, Some(step), end),
        _ => return call.new_text(""),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(
        start,
        end.wrapping_add(direction),
        step.unwrap_or(direction),
    )?;
    let numbers: Vec<String> = numbers.map(|number| number.to_string()).collect();
    call.context.work(numbers.len())?;
    call.new_text(numbers.join(" "))
}
