//! Go's notations for a finite number, without its sign.

/// Decimal digits `d.ddd` and the power of ten that they are multiplied by.
pub(crate) struct Digits {
    pub(crate) digits: String,
    pub(crate) exponent: i32,
}

impl Digits {
    /// The fewest digits that read back as `number`.
    pub(crate) fn shortest(number: f64) -> Digits {
        let shortest = Digits::from_scientific(&format!("{number:e}"));
        if shortest.digits.len() < 16 {
            return shortest;
        }
        // Between two candidates that are equally near, Go takes the even one and Rust the larger.
        let even = format!("{number:.*e}", shortest.digits.len() - 1);
        if even.parse() == Ok(number) {
            Digits::from_scientific(&even)
        } else {
            shortest
        }
    }

    fn rounded(number: f64, count: usize) -> Digits {
        Digits::from_scientific(&format!("{number:.*e}", count - 1))
    }

    fn from_scientific(text: &str) -> Digits {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        Digits {
            digits: mantissa.replace('.', ""),
            exponent: exponent.parse().unwrap_or_default(),
        }
    }

    pub(crate) fn scientific(&self, exponent_width: usize) -> String {
        let (first, rest) = self.digits.split_at(1);
        let point = if rest.is_empty() { "" } else { "." };
        format!(
            "{first}{point}{rest}e{:+0width$}",
            self.exponent,
            width = exponent_width + 1
        )
    }

    pub(crate) fn positional(&self) -> String {
        let whole = usize::try_from(self.exponent + 1).unwrap_or(0);
        match whole {
            0 => format!(
                "0.{}{}",
                "0".repeat(self.exponent.unsigned_abs() as usize - 1),
                self.digits
            ),
            _ if whole >= self.digits.len() => format!("{:0<whole$}", self.digits),
            _ => format!("{}.{}", &self.digits[..whole], &self.digits[whole..]),
        }
    }
}

/// `%e`.
pub(super) fn scientific(number: f64, decimals: usize) -> String {
    Digits::rounded(number, decimals + 1).scientific(2)
}

/// `%g`, which is also `%v`.
pub(super) fn general(number: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|count| count.max(1));
    let mut digits = match precision {
        Some(count) => Digits::rounded(number, count),
        None => Digits::shortest(number),
    };
    let significant = digits.digits.trim_end_matches('0').len().max(1);
    digits.digits.truncate(significant);
    if (-4..precision.unwrap_or(6) as i32).contains(&digits.exponent) {
        digits.positional()
    } else {
        digits.scientific(2)
    }
}

/// The integers for which `number` is `mantissa * 2^exponent`.
fn decompose(number: f64) -> (u64, i32) {
    let fraction = number.to_bits() & ((1 << 52) - 1);
    let biased = (number.to_bits() >> 52) as i32;
    if biased == 0 {
        (fraction, -1074)
    } else {
        (fraction | 1 << 52, biased - 1075)
    }
}

/// `%b`.
pub(super) fn binary(number: f64) -> String {
    let (mantissa, exponent) = decompose(number);
    format!("{mantissa}p{exponent:+}")
}

/// `%x`.
pub(super) fn hexadecimal(number: f64, precision: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = decompose(number);
    if mantissa == 0 {
        exponent = 0;
    } else {
        // The highest set bit moves to position 52, where it is the digit before the point.
        let shift = mantissa.leading_zeros() - 11;
        mantissa <<= shift;
        exponent += 52 - shift as i32;
    }
    if let Some(kept @ 0..13) = precision {
        let unit = (1_u64 << (52 - 4 * kept)) as f64;
        mantissa = ((mantissa as f64 / unit).round_ties_even() * unit) as u64;
        // Rounding up may have carried into a new digit.
        if mantissa >> 53 != 0 {
            mantissa >>= 1;
            exponent += 1;
        }
    }
    let digits = format!("{mantissa:014x}");
    let (whole, fraction) = digits.split_at(1);
    let width = precision.unwrap_or(0);
    let fraction = format!("{:0<width$}", fraction.trim_end_matches('0'));
    let point = if fraction.is_empty() { "" } else { "." };
    format!("0x{whole}{point}{fraction}p{exponent:+03}")
}
