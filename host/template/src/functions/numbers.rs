//! Sprig's conversions and arithmetic. What is not a number counts as zero, and integers wrap around.

use capi_go::strconv;

use super::Parameter::{Any, Float, Int, Str};
use super::decimal::Decimal;
use super::signature::{Call, Function, function, variadic};
use crate::context::check_list_size;
use crate::error::Fallible;
use crate::value::{ListType, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["int"], &[Any], |call| {
        to_int(call.argument(0)).map(Value::Int)
    }),
    function(&["int64"], &[Any], |call| {
        to_int(call.argument(0)).map(Value::Int64)
    }),
    function(&["float64"], &[Any], |call| {
        Ok(Value::Float(to_float(call.argument(0))))
    }),
    function(&["atoi"], &[Str], |call| {
        Ok(Value::Int(
            strconv::parse_int(call.str(0), Some(10)).unwrap_or_else(|n| n),
        ))
    }),
    function(&["toDecimal"], &[Any], |call| {
        Ok(Value::Int64(
            strconv::parse_int(&call.show(call.argument(0))?, Some(8)).unwrap_or(0),
        ))
    }),
    function(&["add1"], &[Any], |call| {
        Ok(Value::Int64(to_int(call.argument(0))?.wrapping_add(1)))
    }),
    variadic(&["add"], &[Any], |call| fold_ints(call, i64::wrapping_add)),
    function(&["sub"], &[Any, Any], |call| {
        fold_ints(call, i64::wrapping_sub)
    }),
    variadic(&["mul"], &[Any, Any], |call| {
        fold_ints(call, i64::wrapping_mul)
    }),
    function(&["div"], &[Any, Any], |call| {
        divide(call, i64::wrapping_div)
    }),
    function(&["mod"], &[Any, Any], |call| {
        divide(call, i64::wrapping_rem)
    }),
    variadic(&["max", "biggest"], &[Any, Any], |call| {
        fold_ints(call, i64::max)
    }),
    variadic(&["min"], &[Any, Any], |call| fold_ints(call, i64::min)),
    function(&["add1f"], &[Any], |call| {
        fold_decimals(call, &Value::Int(1), call.arguments_from(0), Decimal::add)
    }),
    variadic(&["addf"], &[Any], |call| {
        fold_decimals(call, &Value::Int(0), call.arguments_from(0), Decimal::add)
    }),
    variadic(&["subf"], &[Any, Any], |call| {
        fold_decimals(
            call,
            call.argument(0),
            call.arguments_from(1),
            Decimal::subtract,
        )
    }),
    variadic(&["mulf"], &[Any, Any], |call| {
        fold_decimals(
            call,
            call.argument(0),
            call.arguments_from(1),
            Decimal::multiply,
        )
    }),
    variadic(&["divf"], &[Any, Any], |call| {
        fold_decimals(
            call,
            call.argument(0),
            call.arguments_from(1),
            Decimal::divide,
        )
    }),
    variadic(&["maxf"], &[Any, Any], |call| {
        Ok(Value::Float(largest(
            call.arguments_from(0).iter().map(to_float),
        )))
    }),
    variadic(&["minf"], &[Any, Any], |call| {
        Ok(Value::Float(-largest(
            call.arguments_from(0).iter().map(|value| -to_float(value)),
        )))
    }),
    function(&["ceil"], &[Any], |call| {
        Ok(Value::Float(to_float(call.argument(0)).ceil()))
    }),
    function(&["floor"], &[Any], |call| {
        Ok(Value::Float(to_float(call.argument(0)).floor()))
    }),
    variadic(&["round"], &[Any, Int, Float], round),
    function(&["until"], &[Int], |call| {
        int_list(call, 0, call.int(0), if call.int(0) < 0 { -1 } else { 1 })
    }),
    function(&["untilStep"], &[Int, Int, Int], |call| {
        int_list(call, call.int(0), call.int(1), call.int(2))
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
    let Some((first, rest)) = call.arguments_from(0).split_first() else {
        return Ok(Value::Int64(0));
    };
    let mut total = to_int(first)?;
    for value in rest {
        total = combine(total, to_int(value)?);
    }
    Ok(Value::Int64(total))
}

fn divide(call: &Call, operation: fn(i64, i64) -> i64) -> Fallible<Value> {
    if to_int(call.argument(1))? == 0 {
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
    let power = power_of_ten(places.unsigned_abs());
    let scale = if places < 0 { 1.0 / power } else { power };
    let scaled = to_float(call.argument(0)) * scale;
    let threshold = call.arguments_from(2).first().map_or(0.5, to_float);
    let rounded = if scaled.fract() >= threshold {
        scaled.ceil()
    } else {
        scaled.floor()
    };
    Ok(Value::Float(rounded / scale))
}

/// Multiplies repeated squares as Go does, which rounds differently from `powi` and `powf`.
fn power_of_ten(mut exponent: u64) -> f64 {
    let mut power = 1.0;
    let mut square = 10.0;
    while exponent > 0 {
        if exponent % 2 == 1 {
            power *= square;
        }
        square *= square;
        exponent /= 2;
    }
    power
}

/// From `start` up to but without `stop`; nothing if `step` leads away.
fn int_range(start: i64, stop: i64, step: i64) -> Fallible<impl Iterator<Item = i64>> {
    let start = i128::from(start);
    let distance = i128::from(stop) - start;
    let step = i128::from(step);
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
        int_range(start, stop, step)?.map(Value::Int).collect(),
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
    let numbers = int_range(
        start,
        end.wrapping_add(direction),
        step.unwrap_or(direction),
    )?;
    let numbers: Vec<String> = numbers.map(|number| number.to_string()).collect();
    call.context.work(numbers.len())?;
    call.new_text(numbers.join(" "))
}
