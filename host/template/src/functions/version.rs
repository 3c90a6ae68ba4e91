//! `semver`, `semverCompare`, and the methods of a version.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Parameter::{Semver, Str};
use super::signature::{Call, Function, function, refuse};
use crate::error::{Fallible, excerpt};
use crate::go::semver::{self, Version};
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["semver"], &[Str], |c| {
        keep(c, Version::parse(c.str(0))?).map(Value::VersionPointer)
    }),
    function(&["semverCompare"], &[Str, Str], |c| {
        c.context
            .work(c.str(0).len() * (1 + c.str(1).len() / 256))?;
        semver::satisfies(c.str(0), c.str(1)).map(Value::Bool)
    }),
];

/// A method's first argument is its receiver, which the signature leaves out.
const METHODS: &[Function] = &[
    function(&["Major"], &[], |c| {
        Ok(Value::Uint64(version(c, 0)?.numbers[0]))
    }),
    function(&["Minor"], &[], |c| {
        Ok(Value::Uint64(version(c, 0)?.numbers[1]))
    }),
    function(&["Patch"], &[], |c| {
        Ok(Value::Uint64(version(c, 0)?.numbers[2]))
    }),
    function(&["Prerelease"], &[], |c| {
        c.new_text(&version(c, 0)?.prerelease)
    }),
    function(&["Metadata"], &[], |c| c.new_text(&version(c, 0)?.metadata)),
    function(&["String", "Value"], &[], |c| {
        c.new_text(version(c, 0)?.to_string())
    }),
    function(&["IncMajor"], &[], |c| increment(c, 0)),
    function(&["IncMinor"], &[], |c| increment(c, 1)),
    function(&["IncPatch"], &[], |c| increment(c, 2)),
    function(&["SetPrerelease"], &[Str], |c| {
        set(c, semver::is_prerelease, |version| &mut version.prerelease)
    }),
    function(&["SetMetadata"], &[Str], |c| {
        set(c, semver::is_metadata, |version| &mut version.metadata)
    }),
    refuse(
        &["MarshalJSON", "MarshalText"],
        "it gives a list of bytes; use `String`",
    ),
];

const POINTER_METHODS: &[Function] = &[
    function(&["Original"], &[], |c| c.new_text(&version(c, 0)?.original)),
    function(&["Compare"], &[Semver], |c| {
        Ok(Value::Int(compare(c)? as i64))
    }),
    function(&["Equal"], &[Semver], |c| {
        Ok(Value::Bool(compare(c).is_ok_and(Ordering::is_eq)))
    }),
    function(&["LessThan"], &[Semver], |c| {
        Ok(Value::Bool(compare(c)?.is_lt()))
    }),
    function(&["LessThanEqual"], &[Semver], |c| {
        Ok(Value::Bool(compare(c)?.is_le()))
    }),
    function(&["GreaterThan"], &[Semver], |c| {
        Ok(Value::Bool(compare(c)?.is_gt()))
    }),
    function(&["GreaterThanEqual"], &[Semver], |c| {
        Ok(Value::Bool(compare(c)?.is_ge()))
    }),
    refuse(
        &["Scan", "UnmarshalJSON", "UnmarshalText"],
        "it changes a version in place; use `semver`",
    ),
];

pub(crate) fn method(receiver: &Value, name: &str) -> Option<&'static Function> {
    let more = match receiver {
        Value::VersionPointer(_) => POINTER_METHODS,
        Value::Version(_) => &[],
        _ => return None,
    };
    METHODS
        .iter()
        .chain(more)
        .find(|method| method.names.contains(&name))
}

fn version<'a>(call: &'a Call, index: usize) -> Fallible<&'a Version> {
    match call.any(index) {
        Value::VersionPointer(version) | Value::Version(version) => Ok(version),
        _ => Err("the other version is missing".into()),
    }
}

fn keep(call: &Call, version: Version) -> Fallible<Rc<Version>> {
    call.context
        .allocate(size_of::<Version>() + 2 * version.original.len())?;
    Ok(Rc::new(version))
}

fn compare(call: &Call) -> Fallible<Ordering> {
    Ok(version(call, 0)?.compare(version(call, 1)?))
}

fn increment(call: &Call, place: usize) -> Fallible<Value> {
    let next = version(call, 0)?.changed(|next| {
        // The patch release after a prerelease is that release itself.
        if place < 2 || next.prerelease.is_empty() {
            next.numbers[place] = next.numbers[place].wrapping_add(1);
        }
        next.numbers[place + 1..].fill(0);
        next.prerelease.clear();
        next.metadata.clear();
    });
    keep(call, next).map(Value::Version)
}

fn set(
    call: &Call,
    is_valid: fn(&str) -> bool,
    part: fn(&mut Version) -> &mut String,
) -> Fallible<Value> {
    let text = str::from_utf8(call.str(1))
        .ok()
        .filter(|text| text.is_empty() || is_valid(text));
    let text =
        text.ok_or_else(|| format!("\"{}\" cannot be part of a version", excerpt(call.str(1))))?;
    keep(
        call,
        version(call, 0)?.changed(|next| text.clone_into(part(next))),
    )
    .map(Value::Version)
}
