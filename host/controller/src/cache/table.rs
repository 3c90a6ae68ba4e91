//! The objects of one collection, as its watch and the answers to our own requests have reported them.
//!
//! Those two sources can overtake each other, so resource versions decide which report is the newer.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use capi_management::view::metadata;
use capi_topology::{Key, keys};
use serde_json::Value;

use super::essentials::essentials;

/// Says that an object was created, changed or deleted.
#[derive(Debug, PartialEq)]
pub(crate) struct Notice {
    pub(crate) key: Key,
    /// The names of the Clusters that it belonged or belongs to.
    pub(crate) clusters: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Table {
    entries: BTreeMap<NamespacedName, Entry>,
    /// An index of the entries by their Cluster's name label.
    by_cluster: BTreeSet<Membership>,
    /// The watch has reported everything up to this resource version.
    watched_up_to: u64,
    /// While the watch lists afresh, these are the entries that it has not come across yet.
    unlisted: HashSet<NamespacedName>,
    /// The changes that have not been passed on yet.
    pub(super) notices: Vec<Notice>,
}

pub(super) struct Entry {
    pub(super) key: Key,
    pub(super) resource_version: u64,
    cluster: Option<String>,
    /// The object as JSON text, which takes a tenth of the memory of a tree. It lacks the resource version, so equal
    /// text means that nothing of interest has changed.
    text: Box<str>,
}

/// It sorts by namespace first, so the objects of one namespace are next to each other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct NamespacedName {
    namespace: String,
    name: String,
}

/// It sorts in the order of its fields, so the objects of one Cluster are next to each other.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Membership {
    namespace: String,
    cluster: String,
    name: String,
}

impl NamespacedName {
    fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    fn of(key: &Key) -> Self {
        Self::new(&key.namespace, &key.name)
    }
}

impl Entry {
    fn new(key: Key, object: Value) -> Self {
        let resource_version = metadata(&object).resource_version();
        let cluster = metadata(&object)
            .label(keys::CLUSTER_NAME)
            .map(str::to_owned);
        let text = essentials(&key, object).to_string().into();
        Self {
            key,
            resource_version,
            cluster,
            text,
        }
    }

    pub(super) fn object(&self) -> Value {
        let mut object: Value =
            serde_json::from_str(&self.text).expect("the table wrote this text");
        object["metadata"]["resourceVersion"] = self.resource_version.to_string().into();
        object
    }

    pub(super) fn mentions(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    fn membership(&self) -> Option<Membership> {
        Some(Membership {
            namespace: self.key.namespace.clone(),
            cluster: self.cluster.clone()?,
            name: self.key.name.clone(),
        })
    }
}

impl Table {
    pub(super) fn get(&self, key: &Key) -> Option<&Entry> {
        self.entries.get(&NamespacedName::of(key))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub(super) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Entry> {
        let first = NamespacedName::new(namespace, "");
        self.entries
            .range(first..)
            .map(|(_, entry)| entry)
            .take_while(move |entry| entry.key.namespace == namespace)
    }

    pub(super) fn of_cluster(&self, cluster: &Key) -> impl Iterator<Item = &Entry> {
        let first = Membership {
            namespace: cluster.namespace.clone(),
            cluster: cluster.name.clone(),
            name: String::new(),
        };
        self.by_cluster
            .range(first..)
            .take_while(|member| {
                member.namespace == cluster.namespace && member.cluster == cluster.name
            })
            .map(|member| &self.entries[&NamespacedName::new(&member.namespace, &member.name)])
    }

    pub(super) fn start_listing(&mut self) {
        self.unlisted = self.entries.keys().cloned().collect();
    }

    /// Takes in one object of the watch's list. It overrules whatever was known before the list began, because
    /// resource versions go back when etcd is restored.
    pub(super) fn watch_listed(&mut self, object: Value) {
        let name = NamespacedName::of(&Key::of(&object));
        if self.unlisted.contains(&name)
            && let Some(known) = self.entries.get_mut(&name)
        {
            known.resource_version = 0;
        }
        self.put(object);
    }

    /// Removes what the list did not hold. `newest` is the highest resource version in the list.
    pub(super) fn finish_listing(&mut self, newest: u64) {
        for name in std::mem::take(&mut self.unlisted) {
            self.remove(&name);
        }
        self.watched_up_to = newest;
    }

    pub(super) fn watch_saw(&mut self, object: Value) {
        self.watched_up_to = metadata(&object).resource_version();
        self.put(object);
    }

    pub(super) fn watch_saw_deletion(&mut self, object: &Value) {
        self.watched_up_to = metadata(object).resource_version();
        self.remove_unless_newer(&Key::of(object), self.watched_up_to);
    }

    /// Takes in the answer to a request of ours. It is ignored if the watch is already past it, because the watch may
    /// have reported the object's deletion since.
    pub(super) fn record_answer(&mut self, object: Value) {
        if metadata(&object).resource_version() > self.watched_up_to {
            self.put(object);
        }
    }

    /// Takes in a list that we made at `resource_version`. Any of the `expected` objects that it lacks has been deleted.
    pub(super) fn record_list(
        &mut self,
        expected: Vec<Key>,
        listed: Vec<Value>,
        resource_version: u64,
    ) {
        let present: BTreeSet<Key> = listed.iter().map(Key::of).collect();
        for key in expected {
            if !present.contains(&key) {
                self.remove_unless_newer(&key, resource_version);
            }
        }
        for object in listed {
            self.record_answer(object);
        }
    }

    pub(super) fn remove_unless_newer(&mut self, key: &Key, resource_version: u64) {
        if let Some(entry) = self.get(key)
            && entry.resource_version <= resource_version
        {
            self.remove(&NamespacedName::of(key));
        }
    }

    /// Stores an object unless a newer version is known, and notes a change if there is one.
    fn put(&mut self, object: Value) {
        let key = Key::of(&object);
        let name = NamespacedName::of(&key);
        self.unlisted.remove(&name);
        if let Some(known) = self.entries.get(&name)
            && known.resource_version > metadata(&object).resource_version()
        {
            return;
        }

        let new = Entry::new(key, object);
        match self.take(&name) {
            Some(old) if old.text == new.text => {}
            // If the label has changed, the Cluster that lost the object must be woken too.
            Some(old) => self.note_change(&new.key, &[&old, &new]),
            None => self.note_change(&new.key, &[&new]),
        }
        if let Some(membership) = new.membership() {
            self.by_cluster.insert(membership);
        }
        self.entries.insert(name, new);
    }

    fn remove(&mut self, name: &NamespacedName) {
        if let Some(old) = self.take(name) {
            self.note_change(&old.key, &[&old]);
        }
    }

    /// Takes an entry out of the table and its index, without a notice.
    fn take(&mut self, name: &NamespacedName) -> Option<Entry> {
        let entry = self.entries.remove(name)?;
        if let Some(membership) = entry.membership() {
            self.by_cluster.remove(&membership);
        }
        Some(entry)
    }

    fn note_change(&mut self, key: &Key, versions: &[&Entry]) {
        let clusters = versions.iter().filter_map(|entry| entry.cluster.clone());
        self.notices.push(Notice {
            key: key.clone(),
            clusters: clusters.collect(),
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployment(resource_version: u64, replicas: u64) -> Value {
        json!({
            "apiVersion": keys::API_VERSION, "kind": "MachineDeployment", "spec": {"replicas": replicas},
            "metadata": {"namespace": "a", "name": "md", "resourceVersion": resource_version.to_string(), "labels": {keys::CLUSTER_NAME: "c"}},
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
        table.record_answer(deployment(9, 2));
        table.watch_saw(deployment(5, 1));
        table.watch_saw_deletion(&deployment(7, 1));
        assert_eq!(held(&table), [deployment(9, 2)]);
    }

    #[test]
    fn a_late_answer_does_not_bring_a_deleted_object_back() {
        let mut table = Table::default();
        table.watch_saw_deletion(&deployment(7, 1));
        table.record_answer(deployment(5, 1));
        assert!(held(&table).is_empty());
    }

    #[test]
    fn a_new_list_drops_what_it_lacks_unless_we_wrote_it_meanwhile() {
        for (is_written, left) in [(false, 0), (true, 1)] {
            let mut table = Table::default();
            table.watch_saw(deployment(5, 1));
            table.start_listing();
            if is_written {
                table.record_answer(deployment(9, 2));
            }
            table.finish_listing(8);
            assert_eq!(held(&table).len(), left);
        }
    }

    #[test]
    fn a_new_list_is_believed_even_if_resource_versions_went_back() {
        let mut table = Table::default();
        table.watch_saw(deployment(9, 2));
        table.start_listing();
        table.watch_listed(deployment(5, 1));
        table.finish_listing(5);
        table.record_answer(deployment(6, 3));
        assert_eq!(held(&table), [deployment(6, 3)]);
    }

    #[test]
    fn an_older_list_does_not_drop_a_newer_object() {
        let mut table = Table::default();
        let key = Key::of(&deployment(9, 1));
        table.watch_saw(deployment(9, 1));
        table.record_list(vec![key.clone()], Vec::new(), 8);
        assert_eq!(held(&table).len(), 1);
        table.record_list(vec![key], Vec::new(), 10);
        assert!(held(&table).is_empty());
    }

    #[test]
    fn a_new_resource_version_with_the_same_content_gives_no_notice() {
        let mut table = Table::default();
        for object in [deployment(1, 1), deployment(2, 1), deployment(3, 2)] {
            table.watch_saw(object);
        }
        assert_eq!(table.notices.len(), 2);
    }
}
