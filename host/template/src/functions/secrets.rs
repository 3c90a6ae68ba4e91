//! The two of Sprig's cryptographic functions that are repeatable.

use aes::Aes256;
use aes::cipher::BlockCipherDecrypt;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::Parameter::{Str, Uint32};
use super::encoding::decode_base64;
use super::signature::{Call, Function, function};
use crate::error::Fallible;
use crate::limits;
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["decryptAES"], &[Str, Str], decrypt),
    function(
        &["derivePassword"],
        &[Uint32, Str, Str, Str, Str],
        derive_password,
    ),
];

/// AES-256 in CBC mode, with the password itself as the key and the first block as the initialisation vector.
fn decrypt(call: &Call) -> Fallible<Value> {
    if call.str(1).is_empty() {
        return call.new_text("");
    }
    let sealed = decode_base64(call.str(1))
        .map_err(|offset| format!("illegal base64 data at input byte {offset}"))?;
    let (blocks, leftover) = sealed.as_chunks::<16>();
    if blocks.len() < 2 || !leftover.is_empty() {
        return Err("the encrypted text must be two or more whole blocks".into());
    }
    let key: [u8; 32] = std::array::from_fn(|at| call.str(0).get(at).copied().unwrap_or(0));
    let cipher = Aes256::new(&key.into());
    let mut plain = Vec::with_capacity(sealed.len());
    for [previous, block] in blocks.array_windows() {
        let mut block = (*block).into();
        cipher.decrypt_block(&mut block);
        plain.extend(block.iter().zip(previous).map(|(byte, mask)| byte ^ mask));
    }
    let length = plain
        .last()
        .and_then(|padding| plain.len().checked_sub((*padding).into()));
    call.new_text(&plain[..length.ok_or("the padding is invalid; the password may be wrong")?])
}

/// The Master Password algorithm.
fn derive_password(call: &Call) -> Fallible<Value> {
    let Some(shapes) = shapes(call.str(1)) else {
        return call.new_text([b"cannot find password template ", call.str(1)].concat());
    };
    // scrypt is slow on purpose.
    call.context.work(limits::STEPS / 10)?;
    let scoped = |name: &[u8]| {
        [
            b"com.lyndir.masterpassword",
            &(name.len() as u32).to_be_bytes()[..],
            name,
        ]
        .concat()
    };
    let mut key = [0; 64];
    let cost = scrypt::Params::new(15, 8, 2).map_err(|error| error.to_string())?;
    scrypt::scrypt(call.str(2), &scoped(call.str(3)), &cost, &mut key)
        .map_err(|error| error.to_string())?;
    let counter = (call.int(0) as u32).to_be_bytes();
    let seed = Hmac::<Sha256>::new(&key.into())
        .chain_update(scoped(call.str(4)))
        .chain_update(counter);
    let seed = seed.finalize().into_bytes();
    let shape = &shapes[usize::from(seed[0]) % shapes.len()];
    let mut password = Vec::new();
    for (class, &draw) in shape.chars().zip(&seed[1..]) {
        let choices = alphabet(class);
        password.push(choices[usize::from(draw) % choices.len()]);
    }
    call.new_text(password)
}

/// The shapes that a kind of password can take, with a letter for each character's alphabet.
fn shapes(kind: &[u8]) -> Option<Vec<String>> {
    let fixed: &[&str] = match kind {
        b"maximum" => &["anoxxxxxxxxxxxxxxxxx", "axxxxxxxxxxxxxxxxxno"],
        b"medium" => &["CvcnoCvc", "CvcCvcno"],
        b"basic" => &["aaanaaan", "aannaaan", "aaannaaa"],
        b"short" => &["Cvcn"],
        b"pin" => &["nnnn"],
        b"long" => return Some(long_shapes()),
        _ => return None,
    };
    Some(fixed.iter().map(|shape| (*shape).to_owned()).collect())
}

/// Three syllables, each open or closed but not all closed, with a digit and a symbol after one of them.
fn long_shapes() -> Vec<String> {
    const OPEN: &str = "Cvcv";
    const CLOSED: &str = "Cvcc";
    let mut shapes = Vec::new();
    for [first, second, third] in [
        [OPEN, OPEN, OPEN],
        [CLOSED, OPEN, OPEN],
        [OPEN, CLOSED, OPEN],
        [OPEN, OPEN, CLOSED],
        [CLOSED, CLOSED, OPEN],
        [OPEN, CLOSED, CLOSED],
        [CLOSED, OPEN, CLOSED],
    ] {
        shapes.push(format!("{first}no{second}{third}"));
        shapes.push(format!("{first}{second}no{third}"));
        shapes.push(format!("{first}{second}{third}no"));
    }
    shapes
}

fn alphabet(class: char) -> &'static [u8] {
    const MIXED: &[u8] =
        b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()";
    match class {
        'v' => &MIXED[5..10],
        'C' => &MIXED[10..31],
        'c' => &MIXED[31..52],
        'a' => &MIXED[..52],
        'n' => &MIXED[52..62],
        'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => MIXED,
    }
}
