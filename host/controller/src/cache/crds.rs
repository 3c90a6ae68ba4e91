//! Keeps each CRD from the first time that it is needed until a CRD of its API group changes.

use std::sync::Arc;

use capi_topology::{Crd, ReadError};
use moka::sync::Cache;

pub(super) type CrdRead = Result<Option<Arc<Crd>>, ReadError>;

/// Each API group has a cache of its own, by kind, and invalidating a group drops that cache. A read that is under way
/// may have seen the old CRD, and its result then goes into the dropped cache, where nobody finds it. In one flat cache,
/// moka would store that result after the invalidation.
pub(super) struct Crds {
    groups: Cache<String, Cache<String, Arc<Crd>>>,
}

/// A read that is not kept. Discovery lags behind a new CRD, so that one may seem absent even after its notice.
enum NotKept {
    Absent,
    Failed(ReadError),
}

impl Crds {
    pub(super) fn new() -> Self {
        Self {
            groups: Cache::builder().build(),
        }
    }

    /// However many threads ask at once, only one of them calls `read`.
    pub(super) fn get(&self, group: &str, kind: &str, read: impl FnOnce() -> CrdRead) -> CrdRead {
        let kinds = self
            .groups
            .get_with_by_ref(group, || Cache::builder().build());
        let found = kinds.try_get_with_by_ref(kind, || match read() {
            Ok(Some(crd)) => Ok(crd),
            Ok(None) => Err(NotKept::Absent),
            Err(error) => Err(NotKept::Failed(error)),
        });
        match found {
            Ok(crd) => Ok(Some(crd)),
            Err(not_kept) => match &*not_kept {
                NotKept::Absent => Ok(None),
                NotKept::Failed(error) => Err(error.clone()),
            },
        }
    }

    pub(super) fn invalidate(&self, group: &str) {
        self.groups.invalidate(group);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn present() -> CrdRead {
        Ok(Some(Arc::new(Crd::new(Arc::new(json!({}))))))
    }

    /// Whether the CRD is given without a new read.
    fn is_kept(crds: &Crds, group: &str) -> bool {
        crds.get(group, "Kind", || Ok(None)).unwrap().is_some()
    }

    #[test]
    fn a_crd_is_kept_until_its_own_group_is_invalidated() {
        let crds = Crds::new();
        crds.get("a", "Kind", present).unwrap();
        crds.get("b", "Kind", present).unwrap();
        crds.invalidate("a");
        assert!(!is_kept(&crds, "a"));
        assert!(is_kept(&crds, "b"));
    }

    #[test]
    fn a_read_that_is_under_way_is_forgotten_by_an_invalidation() {
        let crds = Crds::new();
        let overtaken = || {
            crds.invalidate("a");
            present()
        };
        assert!(crds.get("a", "Kind", overtaken).unwrap().is_some());
        assert!(!is_kept(&crds, "a"));
    }

    #[test]
    fn neither_absence_nor_failure_is_kept() {
        let crds = Crds::new();
        assert!(crds.get("a", "Kind", || Ok(None)).unwrap().is_none());
        let failing = || Err(ReadError("down".to_owned()));
        assert!(crds.get("a", "Kind", failing).is_err());
        assert!(crds.get("a", "Kind", present).unwrap().is_some());
    }
}
