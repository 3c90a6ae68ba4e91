//! The objects of one collection, as its watch and our own requests have reported them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use capi_management::revision;
use capi_topology::{Key, keys};
use serde_json::Value;

use super::essentials::essentials;

/// A namespace and a name.
pub(super) type Id = (String, String);

/// An object that came, changed or went.
#[derive(Debug, PartialEq)]
pub(crate) struct Notice {
    pub(crate) key: Key,
    /// The names of the Clusters that it belonged or belongs to.
    pub(crate) clusters: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Table {
    entries: BTreeMap<Id, Entry>,
    /// Namespace, Cluster and name.
    members: BTreeSet<(String, String, String)>,
    /// The watch has reported everything up to this revision.
    watched: u64,
    /// While the watch lists afresh: what it has not come across yet.
    unlisted: HashSet<Id>,
    pub(super) notices: Vec<Notice>,
}

pub(super) struct Entry {
    pub(super) key: Key,
    pub(super) revision: u64,
    cluster: Option<String>,
    /// JSON text takes a tenth of the memory of a tree. It lacks the revision, so equal text means no news.
    text: Box<str>,
}

impl Entry {
    pub(super) fn object(&self) -> Value {
        let mut object: Value =
            serde_json::from_str(&self.text).expect("the table wrote this text");
        object["metadata"]["resourceVersion"] = self.revision.to_string().into();
        object
    }

    pub(super) fn mentions(&self, word: &str) -> bool {
        self.text.contains(word)
    }
}

pub(super) fn id(key: &Key) -> Id {
    (key.namespace.clone(), key.name.clone())
}

impl Table {
    pub(super) fn get(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(&id(key))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub(super) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Entry> {
        let from = self.entries.range((namespace.to_owned(), String::new())..);
        from.map(|(_, entry)| entry)
            .take_while(move |entry| entry.key.namespace == namespace)
    }

    pub(super) fn of_cluster(&self, cluster: &Key) -> impl Iterator<Item = &Entry> {
        let from = self.members.range(
            (
                cluster.namespace.clone(),
                cluster.name.clone(),
                String::new(),
            )..,
        );
        from.take_while(|(namespace, owner, _)| {
            *namespace == cluster.namespace && *owner == cluster.name
        })
        .map(|(namespace, _, name)| &self.entries[&(namespace.clone(), name.clone())])
    }

    pub(super) fn start_listing(&mut self) {
        self.unlisted = self.entries.keys().cloned().collect();
    }

    /// A list overrules all that was known before it began: after a restore of etcd, revisions go back.
    pub(super) fn list_held(&mut self, object: Value) {
        let id = id(&Key::of(&object));
        if let Some(known) = self
            .entries
            .get_mut(&id)
            .filter(|_| self.unlisted.contains(&id))
        {
            known.revision = 0;
        }
        self.put(object);
    }

    /// `newest` is the highest revision in the list.
    pub(super) fn finish_listing(&mut self, newest: u64) {
        std::mem::take(&mut self.unlisted)
            .iter()
            .for_each(|id| self.remove(id));
        self.watched = newest;
    }

    pub(super) fn watch_saw(&mut self, object: Value) {
        self.watched = revision(&object);
        self.put(object);
    }

    pub(super) fn watch_saw_deletion(&mut self, object: &Value) {
        self.watched = revision(object);
        self.remove_unless_newer(&Key::of(object), self.watched);
    }

    /// An answer to a request of ours. If the watch is past it, the object may be gone by now.
    pub(super) fn learn(&mut self, object: Value) {
        if revision(&object) > self.watched {
            self.put(object);
        }
    }

    /// Takes in a list, made at `revision`, that would have held `expected` if they existed.
    pub(super) fn learn_list(&mut self, expected: Vec<Key>, listed: Vec<Value>, revision: u64) {
        for key in expected
            .iter()
            .filter(|key| !listed.iter().any(|object| Key::of(object) == **key))
        {
            self.remove_unless_newer(key, revision);
        }
        listed.into_iter().for_each(|object| self.learn(object));
    }

    pub(super) fn remove_unless_newer(&mut self, key: &Key, revision: u64) {
        if self
            .get(key)
            .is_some_and(|entry| entry.revision <= revision)
        {
            self.remove(&id(key));
        }
    }

    fn put(&mut self, object: Value) {
        let (key, revision) = (Key::of(&object), revision(&object));
        self.unlisted.remove(&id(&key));
        if self
            .get(&key)
            .is_some_and(|known| known.revision > revision)
        {
            return;
        }
        let cluster = object["metadata"]["labels"][keys::CLUSTER_NAME]
            .as_str()
            .map(str::to_owned);
        let entry = Entry {
            text: essentials(&key, object).to_string().into(),
            key,
            revision,
            cluster,
        };
        let old = self.take(&id(&entry.key));
        if old.as_ref().is_none_or(|old| old.text != entry.text) {
            let clusters = old
                .and_then(|old| old.cluster)
                .into_iter()
                .chain(entry.cluster.clone())
                .collect();
            self.notices.push(Notice {
                key: entry.key.clone(),
                clusters,
            });
        }
        self.members.extend(entry.membership());
        self.entries.insert(id(&entry.key), entry);
    }

    fn remove(&mut self, id: &Id) {
        if let Some(Entry { key, cluster, .. }) = self.take(id) {
            self.notices.push(Notice {
                key,
                clusters: cluster.into_iter().collect(),
            });
        }
    }

    fn take(&mut self, id: &Id) -> Option<Entry> {
        let entry = self.entries.remove(id)?;
        entry
            .membership()
            .map(|membership| self.members.remove(&membership));
        Some(entry)
    }
}

impl Entry {
    fn membership(&self) -> Option<(String, String, String)> {
        Some((
            self.key.namespace.clone(),
            self.cluster.clone()?,
            self.key.name.clone(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployment(revision: u64, replicas: u64) -> Value {
        json!({
            "apiVersion": keys::API_VERSION, "kind": "MachineDeployment", "spec": {"replicas": replicas},
            "metadata": {"namespace": "a", "name": "md", "resourceVersion": revision.to_string(), "labels": {keys::CLUSTER_NAME: "c"}},
        })
    }

    fn held(table: &Table) -> Vec<Value> {
        table
            .of_cluster(&Key::new(keys::GROUP, "Cluster", "a", "c"))
            .map(Entry::object)
            .collect()
    }

    #[test]
    fn a_lagging_watch_does_not_undo_our_write() {
        let mut table = Table::default();
        table.learn(deployment(9, 2));
        table.watch_saw(deployment(5, 1));
        table.watch_saw_deletion(&deployment(7, 1));
        assert_eq!(held(&table), [deployment(9, 2)]);
    }

    #[test]
    fn a_late_answer_does_not_bring_a_deleted_object_back() {
        let mut table = Table::default();
        table.watch_saw_deletion(&deployment(7, 1));
        table.learn(deployment(5, 1));
        assert!(held(&table).is_empty());
    }

    #[test]
    fn a_new_list_drops_what_it_lacks_unless_we_wrote_it_meanwhile() {
        for (is_written, left) in [(false, 0), (true, 1)] {
            let mut table = Table::default();
            table.watch_saw(deployment(5, 1));
            table.start_listing();
            if is_written {
                table.learn(deployment(9, 2));
            }
            table.finish_listing(8);
            assert_eq!(held(&table).len(), left);
        }
    }

    #[test]
    fn a_new_list_is_believed_even_if_revisions_went_back() {
        let mut table = Table::default();
        table.watch_saw(deployment(9, 2));
        table.start_listing();
        table.list_held(deployment(5, 1));
        table.finish_listing(5);
        table.learn(deployment(6, 3));
        assert_eq!(held(&table), [deployment(6, 3)]);
    }

    #[test]
    fn an_older_list_does_not_drop_a_newer_object() {
        let (mut table, key) = (Table::default(), Key::of(&deployment(9, 1)));
        table.watch_saw(deployment(9, 1));
        table.learn_list(vec![key.clone()], Vec::new(), 8);
        assert_eq!(held(&table).len(), 1);
        table.learn_list(vec![key], Vec::new(), 10);
        assert!(held(&table).is_empty());
    }

    #[test]
    fn a_new_revision_with_the_same_content_is_no_news() {
        let mut table = Table::default();
        for object in [deployment(1, 1), deployment(2, 1), deployment(3, 2)] {
            table.watch_saw(object);
        }
        assert_eq!(table.notices.len(), 2);
    }
}
