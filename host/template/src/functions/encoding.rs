//! Sprig's JSON, base 64, base 32 and checksums.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::Parameter::{Any, Str};
use super::signature::{Call, Function, function};
use crate::error::Fallible;
use crate::go::json::{self, Style};
use crate::value::Value;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["toJson"], &[Any], |call| {
        to_json_or_nothing(call, Style::Compact)
    }),
    function(&["toPrettyJson"], &[Any], |call| {
        to_json_or_nothing(call, Style::Indented)
    }),
    function(&["mustToJson"], &[Any], |call| {
        to_json(call, Style::Compact)
    }),
    function(&["mustToPrettyJson"], &[Any], |call| {
        to_json(call, Style::Indented)
    }),
    function(&["toRawJson", "mustToRawJson"], &[Any], |call| {
        to_json(call, Style::Raw)
    }),
    function(&["fromJson"], &[Str], |call| {
        Ok(json::decode(call.context, call.str(0))?.unwrap_or(Value::Nil))
    }),
    function(&["mustFromJson"], &[Str], |call| {
        json::decode(call.context, call.str(0))?
    }),
    function(&["b64enc"], &[Str], |call| {
        call.new_text(BASE64.encode(call.str(0)))
    }),
    function(&["b32enc"], &[Str], |call| {
        call.new_text(data_encoding::BASE32.encode(call.str(0)))
    }),
    function(&["b64dec"], &[Str], |call| {
        decoded_or_error_text(call, 64, decode_base64(call.str(0)))
    }),
    function(&["b32dec"], &[Str], |call| {
        decoded_or_error_text(call, 32, decode_base32(call.str(0)))
    }),
    function(&["sha1sum"], &[Str], |call| {
        call.new_text(hex::encode(Sha1::digest(call.str(0))))
    }),
    function(&["sha256sum"], &[Str], |call| {
        call.new_text(hex::encode(Sha256::digest(call.str(0))))
    }),
    function(&["sha512sum"], &[Str], |call| {
        call.new_text(hex::encode(Sha512::digest(call.str(0))))
    }),
    function(&["adler32sum"], &[Str], |call| {
        call.new_text(adler2::adler32_slice(call.str(0)).to_string())
    }),
];

fn to_json(call: &Call, style: Style) -> Fallible<Value> {
    call.new_text(
        json::encode(call.context, call.argument(0), style)?
            .ok_or("JSON has no NaN or infinity")?,
    )
}

fn to_json_or_nothing(call: &Call, style: Style) -> Fallible<Value> {
    call.new_text(json::encode(call.context, call.argument(0), style)?.unwrap_or_default())
}

/// Sprig returns the error's text as the result, so even the offset in it has to be Go's.
fn decoded_or_error_text(
    call: &Call,
    base: u8,
    decoded: Result<Vec<u8>, usize>,
) -> Fallible<Value> {
    call.new_text(
        decoded.unwrap_or_else(|offset| {
            format!("illegal base{base} data at input byte {offset}").into()
        }),
    )
}

fn without_newlines(text: &[u8]) -> Vec<u8> {
    text.iter()
        .copied()
        .filter(|byte| !b"\r\n".contains(byte))
        .collect()
}

/// The error is the offset that Go reports for the first wrong byte.
pub(super) fn decode_base64(text: &[u8]) -> Result<Vec<u8>, usize> {
    let compact = without_newlines(text);
    BASE64.decode(&compact).map_err(|_| {
        let digits = compact
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte))
            .count();
        let offset = |skipped: usize| {
            let mut offsets = (0..text.len()).filter(|at| !b"\r\n".contains(&text[*at]));
            offsets.nth(digits + skipped).unwrap_or(text.len())
        };
        match (digits % 4, &compact[digits..]) {
            (leftover, []) => text.len() - leftover,
            (2, [b'=', b'=', ..]) => offset(2),
            (2, [b'=']) | (3, [b'=', ..]) => offset(1),
            (2, [b'=', ..]) => offset(1) - 1,
            _ => offset(0),
        }
    })
}

/// The error is the offset that Go reports for the first wrong byte.
fn decode_base32(text: &[u8]) -> Result<Vec<u8>, usize> {
    let text = without_newlines(text);
    let digits = text
        .iter()
        .take_while(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7'))
        .count();
    let leftover = digits % 8;
    let tail = &text[digits..];
    let padding = tail.iter().take_while(|byte| **byte == b'=').count();
    match leftover {
        0 if tail.is_empty() => {}
        _ if tail.is_empty() => return Err(digits - leftover),
        _ if padding == 0 || leftover < 2 || tail.len() > 8 => return Err(digits),
        _ if leftover + tail.len() < 8 => return Err(text.len()),
        _ if leftover + padding < 8 => return Err(digits + padding - 1),
        3 | 6 => return Err(digits),
        _ => {}
    }
    // Completing the last group with zeros lets it end in any bits, as Go does.
    let groups = [&text[..digits], &b"A".repeat((8 - leftover) % 8)].concat();
    let mut bytes = data_encoding::BASE32
        .decode(&groups)
        .map_err(|error| error.position)?;
    bytes.truncate(digits * 5 / 8);
    Ok(bytes)
}
