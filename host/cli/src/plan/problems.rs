//! The errors or warnings of a plan, with those that differ only in the deployment or pool that they name as one.

use std::collections::{BTreeSet, HashMap};

use capi_topology::{Code, Group, Key, Severity};

use super::names;
use crate::print::{Entry, Reporter};

pub(super) struct Problem<'a> {
    pub(super) code: Code,
    pub(super) place: Option<String>,
    pub(super) clusters: BTreeSet<&'a Key>,
    workers: BTreeSet<&'a Group>,
    /// The masked message, before and after the workers that it names.
    around_workers: [String; 2],
}

pub(super) fn of(reporter: &Reporter, severity: Severity) -> Vec<Problem<'_>> {
    let mut problems: Vec<Problem<'_>> = Vec::new();
    let mut positions = HashMap::new();
    for entry in reporter.all(severity) {
        let problem = Problem::of(entry, reporter);
        // A place in a Cluster is only that of the first Cluster with the problem.
        let location = entry.diagnostic.location.as_ref();
        let is_in_cluster = location.is_some_and(|location| location.object.is("Cluster"));
        let place = problem.place.clone().filter(|_| !is_in_cluster);
        let identity = (problem.code, place, problem.around_workers.clone());
        let position = *positions.entry(identity).or_insert(problems.len());
        match problems.get_mut(position) {
            Some(earlier) => {
                earlier.clusters.extend(problem.clusters);
                earlier.workers.extend(problem.workers);
            }
            None => problems.push(problem),
        }
    }
    problems
}

impl<'a> Problem<'a> {
    fn of(entry: &'a Entry, reporter: &Reporter) -> Self {
        let message = reporter.masked(&entry.diagnostic.message);
        let mut workers = BTreeSet::new();
        let mut around_workers = [message.as_str(), ""];
        if let Some(worker @ Group::Worker(..)) = &entry.diagnostic.part
            && let Some((before, after)) = message.split_once(&worker.to_string())
            && after.starts_with(' ')
        {
            workers.insert(worker);
            around_workers = [before, after];
        }
        let place = entry.place.as_ref().map(|place| match place.helm_source() {
            Some(template) => template.to_owned(),
            None => place.to_string(),
        });
        Self {
            code: entry.diagnostic.code,
            place,
            clusters: entry.clusters.iter().collect(),
            workers,
            around_workers: around_workers.map(str::to_owned),
        }
    }

    /// The names of deployments or pools take about `bytes` at most.
    pub(super) fn message(&self, bytes: usize) -> String {
        let [before, after] = &self.around_workers;
        let workers = names::groups(self.workers.iter().copied(), bytes);
        format!("{before}{workers}{after}")
    }
}
