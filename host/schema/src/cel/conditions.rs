//! The methods that Cluster API gives to `machine` and `node` in the expressions of a health check.

use super::Type;
use super::check::Typed;
use super::syntax::{Call, Expr};
use crate::wording::quote;

/// Each variable, with the name of its type.
pub(super) const VARIABLES: [(&str, &str); 2] = [("machine", "Machine"), ("node", "Node")];
const STATUSES: [&str; 3] = ["True", "False", "Unknown"];

pub(super) fn is_method(call: &Call) -> bool {
    call.is_method && matches!(call.name.as_str(), "has_condition" | "has_condition_since")
}

/// Checks a call of such a method. `args` starts with its receiver.
pub(super) fn check(call: &Call, args: &[Typed<'_>]) -> Result<(), String> {
    let name = &call.name;
    let has_duration = name == "has_condition_since";
    let fewest = if has_duration { 4 } else { 3 };
    let fits = |arg: &Typed<'_>, wanted: &Type<'static>| arg.of_type.join(wanted).is_some();
    let has_receiver = VARIABLES
        .iter()
        .any(|&(_, of_type)| fits(&args[0], &Type::Named(of_type)));
    let has_texts = args[1..].iter().all(|arg| fits(arg, &Type::STRING));
    if !has_receiver || !has_texts || !(fewest..=fewest + 1).contains(&args.len()) {
        let duration = if has_duration {
            ", and then a duration"
        } else {
            ""
        };
        return Err(format!(
            "{name}() is a method of machine and node, and takes a type, a status and perhaps a reason{duration}, all as strings"
        ));
    }

    if let Expr::Text(status) = &call.args[2]
        && !STATUSES.contains(&status.source())
    {
        let status = quote(status.source());
        return Err(format!(
            "{status} is not a status; use True, False or Unknown"
        ));
    }
    if has_duration
        && let Some(Expr::Text(duration)) = call.args.last()
        && capi_go::duration::parse(duration.source()).is_none()
    {
        return Err(format!("{} is not a duration", quote(duration.source())));
    }
    Ok(())
}
