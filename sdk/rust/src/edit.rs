//! The edits that inline patches cannot make.

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json, to_value};

use crate::{
    Template,
    pointer::{delete, describe, find, put},
};

/// Changes one template.
///
/// A path is a JSON pointer such as `/ntp/servers`; write `/` in a key as `~1`. Missing parents are created, but only
/// when there is something to put in them. An edit that fails changes nothing, and its error names the template and
/// the path.
#[derive(Debug)]
#[must_use]
pub struct Editor<'a> {
    template: &'a mut Template,
    root: &'static str,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(template: &'a mut Template, root: &'static str) -> Self {
        Self { template, root }
    }

    /// The value at `path`, unless it is absent or null.
    pub fn get(&self, path: &str) -> Result<Option<&Value>> {
        let path = self.absolute(path)?;
        find(self.template.object()?, &path)
            .with_context(|| format!("{}: cannot read {path}", self.template))
    }

    /// Replaces or adds the value at `path`. Null, and so `None`, removes it.
    pub fn set(&mut self, path: &str, value: impl Serialize) -> Result<()> {
        self.change(path, |object, path| match to_value(value)? {
            Value::Null => delete(object, path),
            value => put(object, path, value),
        })
    }

    /// Removes the value at `path`, if there is one.
    pub fn remove(&mut self, path: &str) -> Result<()> {
        self.change(path, delete)
    }

    /// Adds items to the end of a list. Run twice, it adds them twice: see [`append_missing`](Self::append_missing).
    pub fn append(
        &mut self,
        path: &str,
        items: impl IntoIterator<Item = impl Serialize>,
    ) -> Result<()> {
        self.change_list(path, |list| {
            for item in items {
                list.push(to_value(item)?);
            }
            Ok(())
        })
    }

    /// Adds to the end of a list those items that it does not hold yet.
    pub fn append_missing(
        &mut self,
        path: &str,
        items: impl IntoIterator<Item = impl Serialize>,
    ) -> Result<()> {
        self.change_list(path, |list| {
            for item in items {
                let item = to_value(item)?;
                if !list.contains(&item) {
                    list.push(item);
                }
            }
            Ok(())
        })
    }

    /// Makes `item` the only one in a list with its value of the field `key`: in place of the first, or else last.
    pub fn upsert(&mut self, path: &str, key: &str, item: impl Serialize) -> Result<()> {
        self.change_list(path, |list| {
            let item = to_value(item)?;
            let id = &item[key];
            ensure!(!id.is_null(), "the new item has no {key}");
            let place = list
                .iter()
                .position(|other| other[key] == *id)
                .unwrap_or(list.len());
            list.retain(|other| other[key] != *id);
            list.insert(place, item);
            Ok(())
        })
    }

    /// Removes the items of a list whose field `key` equals `value`.
    ///
    /// A list that this empties is removed too, because v1beta2 refuses empty lists. The exception is `taints`, where
    /// an empty list means none and no list means the default.
    pub fn remove_by_key(&mut self, path: &str, key: &str, value: impl Serialize) -> Result<()> {
        self.change_list(path, |list| {
            let value = to_value(value)?;
            list.retain(|item| item.get(key) != Some(&value));
            Ok(())
        })
    }

    /// Merges a map into the one at `path`, as RFC 7386 does: maps merge, null removes, anything else replaces.
    pub fn merge(&mut self, path: &str, map: impl Serialize) -> Result<()> {
        self.change(path, |object, path| {
            let map = to_value(map)?;
            ensure!(
                map.is_object(),
                "only a map can be merged, not {}",
                describe(&map)
            );
            let current = find(object, path)?;
            let mut merged = current.cloned().unwrap_or_else(|| Map::new().into());
            ensure!(merged.is_object(), "found {}, not a map", describe(&merged));
            json_patch::merge(&mut merged, &map);
            if current.is_none() && merged == json!({}) {
                Ok(())
            } else {
                put(object, path, merged)
            }
        })
    }

    /// Sets one flag in the `extraArgs` or `kubeletExtraArgs` at `path`, be it a map or a list of names and values.
    ///
    /// If there is neither, a kubeadm template gets the form of its API version, and any other is an error.
    pub fn set_arg(&mut self, path: &str, name: &str, value: &str) -> Result<()> {
        let is_list = match self.get(path)? {
            Some(current) => current.is_array(),
            None if self.template.is_kubeadm() => !has_arg_maps(self.template.api_version()),
            None => {
                bail!(
                    "{}: cannot tell whether {path} is a map or a list: set it to {{}} or [] first",
                    self.template
                )
            }
        };
        if is_list {
            self.upsert(path, "name", json!({"name": name, "value": value}))
        } else {
            self.merge(path, json!({name: value}))
        }
    }

    fn change_list(
        &mut self,
        path: &str,
        edit: impl FnOnce(&mut Vec<Value>) -> Result<()>,
    ) -> Result<()> {
        self.change(path, |object, path| {
            let mut list = match find(object, path)? {
                None => Vec::new(),
                Some(Value::Array(list)) => list.clone(),
                Some(other) => bail!("found {}, not a list", describe(other)),
            };
            let was_empty = list.is_empty();
            edit(&mut list)?;
            match list.is_empty() {
                true if was_empty => Ok(()),
                true if !path.ends_with("/taints") => delete(object, path),
                _ => put(object, path, list.into()),
            }
        })
    }

    fn change(
        &mut self,
        path: &str,
        edit: impl FnOnce(&mut Value, &str) -> Result<()>,
    ) -> Result<()> {
        let path = self.absolute(path)?;
        edit(self.template.object_to_edit(&path)?, &path)
            .with_context(|| format!("{}: cannot edit {path}", self.template))
    }

    fn absolute(&self, path: &str) -> Result<String> {
        let is_pointer = path.is_empty() || (path.starts_with('/') && !path.ends_with('/'));
        ensure!(
            is_pointer,
            "{}: {path:?} is not a path like /ntp/servers",
            self.template
        );
        Ok([self.root, path].concat())
    }
}

fn has_arg_maps(api_version: &str) -> bool {
    api_version.ends_with("/v1beta1") || api_version.contains("/v1alpha")
}
