//! The objects that one call reads. They come from the API server and never from a cache, because replaying a spec
//! that is out of date would roll the machines back to it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use capi_management::{Api, Collection};
use capi_topology::{Crd, Key, Objects, ReadError};
use moka::sync::Cache;
use parking_lot::Mutex;
use serde_json::Value;

/// A CRD only says at which API version to read a Machine's objects, and is too large to fetch for each call.
const CRD_LIFETIME: Duration = Duration::from_secs(60);

/// CRDs by their group and kind.
pub(super) struct Crds(Cache<(String, String), Option<Arc<Crd>>>);

impl Default for Crds {
    fn default() -> Self {
        Self(Cache::builder().time_to_live(CRD_LIFETIME).build())
    }
}

/// A collection, and a name in it.
type Place = (Collection, String);

/// It reads each object once, so that all steps of a call see the same.
pub(super) struct Fresh<'a> {
    api: &'a Api,
    crds: &'a Crds,
    objects: Mutex<HashMap<Place, Option<Arc<Value>>>>,
}

impl<'a> Fresh<'a> {
    pub(super) fn new(api: &'a Api, crds: &'a Crds) -> Self {
        Self {
            api,
            crds,
            objects: Mutex::default(),
        }
    }
}

impl Objects for Fresh<'_> {
    fn get(&self, key: &Key, version: Option<&str>) -> Result<Option<Arc<Value>>, ReadError> {
        let place = (Collection::holding(key, version, self)?, key.name.clone());
        if let Some(known) = self.objects.lock().get(&place) {
            return Ok(known.clone());
        }
        let object = self.api.get(&place.0, &key.name)?.map(Arc::new);
        self.objects.lock().insert(place, object.clone());
        Ok(object)
    }

    fn of_cluster(&self, kind: &str, cluster: &Key) -> Result<Vec<Arc<Value>>, ReadError> {
        let collection = Collection::core(kind, Some(&cluster.namespace));
        let (members, _) = self.api.members(&collection, &cluster.name)?;
        Ok(members.into_iter().map(Arc::new).collect())
    }

    fn crd(&self, group: &str, kind: &str) -> Result<Option<Arc<Crd>>, ReadError> {
        let key = (group.to_owned(), kind.to_owned());
        let found = self.crds.0.try_get_with(key, || self.api.crd(group, kind));
        found.map_err(|error| ReadError(error.to_string()))
    }
}
