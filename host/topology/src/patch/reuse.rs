//! Lets one Cluster's topology be computed again without redoing the groups whose names and version are the same.
//!
//! Inline patches see one group at a time, so they would do the same again. An external patch sees every template, so
//! it is always asked again, and its answer for those groups must be what it was.

use std::collections::BTreeSet;

use capi_hooks::{Item, Patch};

use crate::{Desired, Group};

/// One call to an external patch.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    pub(super) items: Vec<Item>,
    pub(super) patches: Vec<Patch>,
}

pub(crate) struct Reuse<'a> {
    /// From the same blueprint and Cluster, at the same upgrade step.
    pub(crate) earlier: &'a Desired,
    pub(crate) groups: BTreeSet<Group>,
}

impl Reuse<'_> {
    pub(crate) fn keeps(reuse: Option<&Self>, group: &Group) -> bool {
        reuse.is_some_and(|reuse| reuse.groups.contains(group))
    }
}
