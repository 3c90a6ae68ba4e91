//! One simulated Cluster: a deployment whose machines come and go, and the conditions that Cluster API would give it.

use std::collections::BTreeMap;

use capi_rollout::{Change, Member, Record};
use capi_topology::{
    Evidence, Group, GroupChange, GroupStatus, MachineState, MachineStatus, WorkerKind, keys,
};
use jiff::Timestamp;
use serde_json::json;

/// What machines are made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Content {
    /// Machines of a negative image never boot.
    pub(crate) image: i32,
    pub(crate) module: u32,
}

#[derive(Clone, Copy)]
struct Machine {
    content: Content,
    status: MachineStatus,
}

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) wave: Option<i64>,
    pub(crate) generation: u64,
    pub(crate) record: Option<Record>,
    /// What its deployment's spec says.
    pub(crate) content: Content,
    pub(crate) replicas: usize,
    pub(crate) is_paused: bool,
    /// Its API server cannot be reached, so no machine can join.
    pub(crate) has_outage: bool,
    /// Someone has made even a broken image boot here.
    pub(crate) boots_any_image: bool,
    /// Its last reconciliation failed.
    pub(crate) has_failed: bool,
    /// How often it has been given new content.
    pub(crate) rollouts: usize,
    machines: Vec<Machine>,
    /// Each condition's status, and since when it has had it.
    conditions: BTreeMap<&'static str, (bool, Timestamp)>,
}

pub(crate) fn deployment() -> Group {
    Group::Worker(WorkerKind::Deployment, "web".into())
}

pub(crate) fn replacing(groups: impl IntoIterator<Item = Group>, digest: &str) -> Change {
    let change = GroupChange {
        digest: digest.to_owned(),
        machines: Some(2),
        ..GroupChange::default()
    };
    Change {
        upgrade: None,
        groups: groups.into_iter().map(|it| (it, change.clone())).collect(),
    }
}

impl Cluster {
    pub(crate) fn new(wave: Option<i64>, content: Content, now: Timestamp) -> Self {
        let status = MachineStatus {
            created: now,
            state: MachineState::Available { since: now },
        };
        let mut cluster = Self {
            wave,
            generation: 1,
            record: None,
            content,
            replicas: 2,
            is_paused: false,
            has_outage: false,
            boots_any_image: false,
            has_failed: false,
            rollouts: 0,
            machines: vec![Machine { content, status }; 2],
            conditions: BTreeMap::new(),
        };
        cluster.update_conditions(now);
        cluster
    }

    pub(crate) fn outdated(&self) -> usize {
        let machines = self.machines.iter();
        machines.filter(|it| it.content != self.content).count()
    }

    fn available(&self) -> usize {
        self.machines.iter().filter(|it| it.is_available()).count()
    }

    /// What is really so, whatever its conditions say.
    pub(crate) fn is_ill(&self) -> bool {
        let is_failed = |machine: &Machine| machine.status.state == MachineState::Failed;
        self.has_outage || self.machines.iter().any(is_failed)
    }

    pub(crate) fn runs(&self, content: Content) -> bool {
        self.content == content && self.outdated() == 0
    }

    pub(crate) fn scale(&mut self, replicas: usize) {
        self.replicas = replicas;
        self.generation += 1;
    }

    pub(crate) fn set_paused(&mut self, is_paused: bool) {
        if self.is_paused != is_paused {
            self.is_paused = is_paused;
            self.generation += 1;
        }
    }

    pub(crate) fn fail_a_machine(&mut self) {
        self.machines[0].status.state = MachineState::Failed;
    }

    /// As a health check does.
    pub(crate) fn remove_failed_machines(&mut self) {
        self.machines
            .retain(|machine| machine.status.state != MachineState::Failed);
    }

    /// One step of a rolling update with a surge of one and none unavailable. Says whether anything changed.
    pub(crate) fn run_machines(&mut self, now: Timestamp) -> bool {
        let is_at_rest = self.machines.len() == self.replicas
            && self.available() == self.replicas
            && self.outdated() == 0;
        if self.is_paused || is_at_rest {
            return false;
        }
        for machine in &mut self.machines {
            let is_sound = machine.content.image >= 0 || self.boots_any_image;
            let can_boot = is_sound && !self.has_outage;
            if machine.status.state == MachineState::Booting && can_boot {
                machine.status.state = MachineState::Available { since: now };
            }
        }
        let content = self.content;
        self.machines
            .retain(|machine| machine.content == content || machine.is_available());
        if self.available() > self.replicas {
            let outdated = self.machines.iter().position(|it| it.content != content);
            self.machines.remove(outdated.unwrap_or(0));
        }
        let up_to_date = self.machines.len() - self.outdated();
        if up_to_date > self.replicas {
            self.machines.pop();
        } else if up_to_date < self.replicas && self.machines.len() <= self.replicas {
            let status = MachineStatus {
                created: now,
                state: MachineState::Booting,
            };
            self.machines.push(Machine { content, status });
        }
        true
    }

    /// By the rules of Cluster API's `cluster_controller_status.go`. Says whether any has changed.
    pub(crate) fn update_conditions(&mut self, now: Timestamp) -> bool {
        let are_workers_available = self.available() >= self.replicas;
        let is_available = !self.has_outage && are_workers_available && !self.has_failed;
        let mut has_changed = false;
        for (type_, status) in [
            ("Available", is_available),
            ("ControlPlaneAvailable", true),
            ("InfrastructureReady", true),
            ("Paused", self.is_paused),
            ("RemoteConnectionProbe", !self.has_outage),
            ("RollingOut", self.outdated() > 0),
            ("TopologyReconciled", !self.has_failed),
            ("WorkersAvailable", are_workers_available),
        ] {
            if self.conditions.get(type_).is_none_or(|old| old.0 != status) {
                self.conditions.insert(type_, (status, now));
                has_changed = true;
            }
        }
        has_changed
    }

    /// An upgrade keeps `TopologyReconciled` false, so a failure in the middle of one leaves the condition's time alone.
    pub(crate) fn fail_in_upgrade_that_began(&mut self, began: Timestamp) {
        self.has_failed = true;
        self.conditions.insert("TopologyReconciled", (false, began));
    }

    /// As a controller reads it from the API server.
    pub(crate) fn member(&self) -> Member {
        let mut conditions = Vec::new();
        for (type_, (status, since)) in &self.conditions {
            let is_failure = *type_ == "TopologyReconciled" && !status;
            conditions.push(json!({
                "type": type_,
                "status": if *status { "True" } else { "False" },
                "reason": if is_failure { "ReconcileFailed" } else { "" },
                "message": if is_failure { "a patch failed" } else { "" },
                "lastTransitionTime": since,
                "observedGeneration": self.generation,
            }));
        }
        let mut cluster = json!({
            "metadata": {"namespace": "fleet", "generation": self.generation},
            "spec": {"paused": self.is_paused, "controlPlaneRef": {}, "topology": {"classRef": {"name": "class"}}},
            "status": {"conditions": conditions},
        });
        if let Some(wave) = self.wave {
            cluster["metadata"]["labels"] = json!({keys::WAVE: wave.to_string()});
        }
        let mut member = Member::of(&cluster, &json!({})).unwrap();
        member.record = self.record.clone();
        member
    }

    pub(crate) fn groups(&self) -> BTreeMap<Group, GroupStatus> {
        let status = GroupStatus {
            wanted: self.replicas as u64,
            available: Some(self.available() as u64),
            outdated: self.outdated() as u64,
            evidence: Evidence::Counted,
            machines: self.machines.iter().map(|it| it.status).collect(),
            ..GroupStatus::default()
        };
        BTreeMap::from([(deployment(), status)])
    }
}

impl Machine {
    fn is_available(&self) -> bool {
        matches!(self.status.state, MachineState::Available { .. })
    }
}
