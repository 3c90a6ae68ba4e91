//! `semver`, `semverCompare`, and the methods of a version.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Parameter::{Semver, Str};
use super::signature::{Call, Function, function, refuse};
use crate::error::{Fallible, excerpt};
use crate::go::semver::{self, Version};
use crate::value::Value;

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["semver"], &[Str], |call| {
        allocate(call, Version::parse(call.str(0))?).map(Value::VersionPointer)
    }),
    function(&["semverCompare"], &[Str, Str], |call| {
        call.context
            .work(call.str(0).len() * (1 + call.str(1).len() / 256))?;
        semver::satisfies(call.str(0), call.str(1)).map(Value::Bool)
    }),
];

/// A method's first argument is its receiver, which the signature leaves out.
const METHODS: &[Function] = &[
    function(&["Major"], &[], |call| {
        Ok(Value::Uint64(version(call, 0)?.numbers[0]))
    }),
    function(&["Minor"], &[], |call| {
        Ok(Value::Uint64(version(call, 0)?.numbers[1]))
    }),
    function(&["Patch"], &[], |call| {
        Ok(Value::Uint64(version(call, 0)?.numbers[2]))
    }),
    function(&["Prerelease"], &[], |call| {
        call.new_text(&version(call, 0)?.prerelease)
    }),
    function(&["Metadata"], &[], |call| {
        call.new_text(&version(call, 0)?.metadata)
    }),
    function(&["String", "Value"], &[], |call| {
        call.new_text(version(call, 0)?.to_string())
    }),
    function(&["IncMajor"], &[], |call| increment(call, 0)),
    function(&["IncMinor"], &[], |call| increment(call, 1)),
    function(&["IncPatch"], &[], |call| increment(call, 2)),
    function(&["SetPrerelease"], &[Str], |call| {
        set(call, semver::is_prerelease, |version| {
            &mut version.prerelease
        })
    }),
    function(&["SetMetadata"], &[Str], |call| {
        set(call, semver::is_metadata, |version| &mut version.metadata)
    }),
    refuse(
        &["MarshalJSON", "MarshalText"],
        "it gives a list of bytes; use `String`",
    ),
];

const POINTER_METHODS: &[Function] = &[
    function(&["Original"], &[], |call| {
        call.new_text(&version(call, 0)?.original)
    }),
    function(&["Compare"], &[Semver], |call| {
        Ok(Value::Int(compare(call)? as i64))
    }),
    function(&["Equal"], &[Semver], |call| {
        Ok(Value::Bool(compare(call).is_ok_and(Ordering::is_eq)))
    }),
    function(&["LessThan"], &[Semver], |call| {
        Ok(Value::Bool(compare(call)?.is_lt()))
    }),
    function(&["LessThanEqual"], &[Semver], |call| {
        Ok(Value::Bool(compare(call)?.is_le()))
    }),
    function(&["GreaterThan"], &[Semver], |call| {
        Ok(Value::Bool(compare(call)?.is_gt()))
    }),
    function(&["GreaterThanEqual"], &[Semver], |call| {
        Ok(Value::Bool(compare(call)?.is_ge()))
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
    match call.argument(index) {
        Value::VersionPointer(version) | Value::Version(version) => Ok(version),
        _ => Err("the other version is missing".into()),
    }
}

fn allocate(call: &Call, version: Version) -> Fallible<Rc<Version>> {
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
    allocate(call, next).map(Value::Version)
}

fn set(
    call: &Call,
    is_valid: fn(&str) -> bool,
    part: fn(&mut Version) -> &mut String,
) -> Fallible<Value> {
    let text = match str::from_utf8(call.str(1)) {
        Ok(text) if text.is_empty() || is_valid(text) => text,
        _ => {
            return Err(format!(
                "\"{}\" cannot be part of a version",
                excerpt(call.str(1))
            ));
        }
    };
    let next = version(call, 0)?.changed(|next| *part(next) = text.to_owned());
    allocate(call, next).map(Value::Version)
}
