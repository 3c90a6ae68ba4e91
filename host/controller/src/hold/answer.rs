//! Answers stock's two calls. It decides nothing about turns: it lets through what the stored record has released.

use std::collections::BTreeSet;

use capi_hooks::{Holder, LifecycleResponse, Patch, TopologyRequest};
use capi_management::{Api, Collection, view::metadata};
use capi_rollout::{
    CallSummary, ClassGeneration, Clearance, HoldPatch, Malformed, Member, Policy, Record,
};
use capi_topology::{CannotHold, Group, Key, StockCall, class_of, keys};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    class_generations::ClassGenerations,
    fresh::{Crds, Fresh},
    wanted::Wanted,
};
use crate::{
    failure::Failure,
    view::{ClassView, ClusterView},
};

/// A Cluster's status is written several times a second while its machines come and go.
const PATCH_TRIES: usize = 10;
const MAX_FAILURE_BYTES: usize = 2000;
/// Stock asks about an upgrade again only after the time that we give, whatever happens meanwhile. It reconciles the
/// whole Cluster each time, so one that is far from its turn is asked to wait longer.
const RETRY_SOON_SECONDS: i32 = 5;
const RETRY_LATER_SECONDS: i32 = 30;

pub(super) struct Answerer {
    api: Api,
    crds: Crds,
    class_generations: ClassGenerations,
}

/// The part of a call that must wait.
#[derive(Default)]
struct Held {
    groups: BTreeSet<Group>,
    upgrade: bool,
}

impl Holder for Answerer {
    fn hold(&self, request: &TopologyRequest) -> Result<Vec<Patch>, capi_hooks::Failure> {
        let call = StockCall::parse(request).map_err(failure)?;
        if let Some(class) = self.class_generations.get(&call.class)
            && CallSummary::is_settled(&call, &class)
        {
            return Ok(Vec::new());
        }
        let cluster = self.read_cluster_of(&call).map_err(failure)?;
        let answer = self.judge(&call, &cluster).map_err(failure);
        let why = answer
            .as_ref()
            .err()
            .map(|failure| failure.message.as_str());
        if let Err(error) = self.note_failure(&call, &cluster, why) {
            tracing::warn!(cluster = %call.cluster, %error, "cannot note how the call ended");
        }
        answer
    }

    fn hold_upgrade(&self, cluster: &Value) -> Result<LifecycleResponse, capi_hooks::Failure> {
        let version = ClusterView(cluster).topology_version();
        self.judge_upgrade(&Key::of(cluster), version)
            .map_err(failure)
    }
}

impl Answerer {
    pub(super) fn new(api: Api) -> Self {
        Self {
            class_generations: ClassGenerations::watch(api.clone()),
            crds: Crds::default(),
            api,
        }
    }

    fn judge(&self, call: &StockCall, cluster: &Value) -> Result<Vec<Patch>, Failure> {
        let class = self.read(&call.class)?;
        let policy = Policy::of_cluster(cluster, &class);
        // A later patch would edit our replay as if that were the class's template.
        if let Some(problem) = HoldPatch::of(&class).problem() {
            if policy.is_some() {
                return Err(Failure::HoldPatch(Box::new(call.cluster.clone()), problem));
            }
            return Ok(Vec::new());
        }
        if !ClassView(&class).is_reconciled() {
            return Err(CannotHold::StockIsBehind(Box::new(call.class.clone())).into());
        }

        let objects = Fresh::new(&self.api, &self.crds);
        let record = Member::record_of(cluster);
        let is_open = policy
            .as_ref()
            .is_none_or(|policy| Clearance::is_open(record.as_ref(), policy, Timestamp::now()));
        let mut wanted = Wanted::find(call, cluster, &class, is_open, &self.api, &objects)?;
        let held = self.store_summary(call, cluster, &wanted, policy.as_ref())?;
        if held.upgrade {
            let why = "Cluster API is already past the hook BeforeClusterUpgrade".to_owned();
            return Err(CannotHold::Unpatchable(Group::ControlPlane.main(), why).into());
        }
        wanted
            .replays
            .retain(|group, _| held.groups.contains(group));
        let mut patches = Vec::new();
        for replay in wanted.replays.into_values() {
            patches.extend(replay?);
        }

        // The summary that has just been stored brings another call, which will not fail here.
        let may_hide_an_edit =
            CallSummary::may_hide_an_undone_edit(call, &ClassGeneration::of(&class));
        if may_hide_an_edit && policy.is_some() && !wanted.summary.is_new() {
            return Err(CannotHold::StockIsBehind(Box::new(call.cluster.clone())).into());
        }
        Ok(patches)
    }

    /// The summary is stored before the answer is sent, and only if the record is still the one that it follows from.
    /// So the leader cannot end a turn without knowing of a write that was let through.
    fn store_summary(
        &self,
        call: &StockCall,
        judged: &Value,
        wanted: &Wanted,
        policy: Option<&Result<Policy, Malformed>>,
    ) -> Result<Held, Failure> {
        for _ in 0..PATCH_TRIES {
            let cluster = self.read_cluster_of(call)?;
            let stored = CallSummary::of(&cluster);
            // Stock has given up on this call, and a later one has been answered.
            if stored != CallSummary::of(judged) {
                break;
            }
            let mut held = Held::default();
            if let Some(policy) = policy {
                let clearance = Clearance::of(
                    Member::record_of(&cluster).as_ref(),
                    policy,
                    Timestamp::now(),
                );
                held.groups = clearance.held_groups(&wanted.change);
                held.upgrade = wanted.starts_upgrade && !clearance.may_upgrade_to(&call.version);
            }
            let mut summary = wanted.summary.clone();
            for group in &held.groups {
                summary.hold(group, wanted.change.groups[group].clone());
            }
            if held.upgrade {
                summary.hold_upgrade();
            }
            if stored.as_ref() == Some(&summary) {
                return Ok(held);
            }
            let patch = json!({"metadata": {"annotations": {keys::ROLLOUT_CALL: summary.text()}}});
            match self.api.patch(&cluster, patch) {
                Ok(_) => return Ok(held),
                Err(error) if error.code() == Some(409) => {}
                Err(error) => {
                    return Err(Failure::from(error).in_write("patch", &call.cluster, None));
                }
            }
        }
        Err(Failure::Contended.in_write("patch", &call.cluster, None))
    }

    /// Keeps the reason for a failure on the Cluster, because Cluster API 1.13 tells it only to its own log.
    fn note_failure(
        &self,
        call: &StockCall,
        judged: &Value,
        why: Option<&str>,
    ) -> Result<(), Failure> {
        let why = why.map(|why| &why[..why.floor_char_boundary(MAX_FAILURE_BYTES)]);
        if metadata(judged).annotation(keys::ROLLOUT_FAILURE) == why {
            return Ok(());
        }
        // A conflict is not tried again, because the write that causes it also causes another call.
        let patch = json!({"metadata": {"annotations": {keys::ROLLOUT_FAILURE: why}}});
        self.api.patch(&self.read_cluster_of(call)?, patch)?;
        Ok(())
    }

    fn judge_upgrade(&self, key: &Key, version: &str) -> Result<LifecycleResponse, Failure> {
        let cluster = self.read(key)?;
        let class = self.read(&class_of(&cluster))?;
        let Some(policy) = Policy::of_cluster(&cluster, &class) else {
            return Ok(LifecycleResponse::default());
        };
        let record = Member::record_of(&cluster);
        if Clearance::of(record.as_ref(), &policy, Timestamp::now()).may_upgrade_to(version) {
            return Ok(LifecycleResponse::default());
        }

        let hold = record.as_ref().and_then(Record::waits_for);
        let message = match (HoldPatch::of(&class).problem(), hold) {
            (Some(problem), _) => {
                format!("the upgrade cannot get its turn, because the class {problem}")
            }
            (None, Some(hold)) => format!("the Cluster {hold}"),
            (None, None) => "the upgrade waits for its turn".to_owned(),
        };
        let retry_after_seconds = match hold {
            None => RETRY_SOON_SECONDS,
            Some(_) => RETRY_LATER_SECONDS,
        };
        Ok(LifecycleResponse {
            message,
            retry_after_seconds,
            ..LifecycleResponse::default()
        })
    }

    fn read_cluster_of(&self, call: &StockCall) -> Result<Value, Failure> {
        let cluster = self.read(&call.cluster)?;
        let is_same =
            metadata(&cluster).uid() == Some(&call.cluster_uid) && class_of(&cluster) == call.class;
        if !is_same {
            return Err(CannotHold::StockIsBehind(Box::new(call.cluster.clone())).into());
        }
        Ok(cluster)
    }

    /// Reads a Cluster or a class that stock has just seen.
    fn read(&self, key: &Key) -> Result<Value, Failure> {
        let collection = Collection::core(&key.kind, Some(&key.namespace));
        match self.api.get(&collection, &key.name)? {
            Some(object) => Ok(object),
            None => Err(CannotHold::StockIsBehind(Box::new(key.clone())).into()),
        }
    }
}

fn failure(error: impl ToString) -> capi_hooks::Failure {
    capi_hooks::Failure::new(error.to_string())
}
