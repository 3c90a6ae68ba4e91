//! The leader's jobs, and when it must not run them.

use std::collections::HashMap;

use capi_management::{Api, Collection, follow, spawn};
use capi_rollout::class_revision;
use capi_topology::{Key, keys, templates_of};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::runtime::watcher::{Config, Event};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::observe;
use crate::{
    cache::{CRD, Cache},
    context::Context,
    dispatch::{self, Concerned, Reconcilers},
    execute::Pass,
    failure::Failure,
    job::{Job, Outcome},
    metrics::Metrics,
    reconcilers::rollout,
};

/// Its jobs read from the cache, and wait only for their own writes.
const CONCURRENCY: usize = 8;
/// `host controller` reconciles only while this is registered. Two schedulers would each give out every place.
const CONTROLLERS_WEBHOOK: &str = "capi-wasm-controller";

pub(super) async fn lead(api: Api, metrics: &Metrics, stop: &CancellationToken) {
    tracing::info!("leading");
    let (sender, mut is_our_job) = watch::channel(false);
    let _watching = AbortOnDropHandle::new(spawn(watch_for_controller(api.clone(), sender)));
    loop {
        let is_ours = async { is_our_job.wait_for(|is_ours| *is_ours).await.is_ok() };
        if stop.run_until_cancelled(is_ours).await != Some(true) {
            return;
        }
        // A child token is also cancelled when its parent is.
        let stop_scheduling = stop.child_token();
        let give_way = async {
            let is_taken_over = is_our_job.wait_for(|is_ours| !*is_ours);
            stop_scheduling.run_until_cancelled(is_taken_over).await;
            stop_scheduling.cancel();
        };
        tokio::join!(schedule(&api, metrics, &stop_scheduling), give_way);
        metrics.clear_leader_gauges();
    }
}

/// Until the first list has shown that there is no such webhook, the job is not ours.
async fn watch_for_controller(api: Api, is_our_job: watch::Sender<bool>) {
    let webhooks = kube::Api::<ValidatingWebhookConfiguration>::all(api.client);
    let config = Config::default().fields(&format!("metadata.name={CONTROLLERS_WEBHOOK}"));
    let mut is_registered = false;
    follow("the controller's webhook", webhooks, config, |event| {
        match event {
            Ok(Event::Init | Event::Delete(_)) => is_registered = false,
            Ok(Event::InitApply(_) | Event::Apply(_)) => is_registered = true,
            Ok(Event::InitDone) | Err(_) => {}
        }
        if matches!(
            event,
            Ok(Event::InitDone | Event::Apply(_) | Event::Delete(_))
        ) {
            if is_registered {
                tracing::info!("host controller is installed, and stages rollouts by itself");
            }
            is_our_job.send_replace(!is_registered);
        }
    })
    .await;
}

async fn schedule(api: &Api, metrics: &Metrics, stop: &CancellationToken) {
    tracing::info!("scheduling");
    let (sender, notices) = mpsc::unbounded_channel();
    let cache = Cache::new(api.clone(), None, false, sender);
    for kind in ["Cluster", "ClusterClass"] {
        cache.watch(Collection::core(kind, None));
    }
    let context = Context {
        api: api.clone(),
        cache,
        metrics: metrics.clone(),
        namespace: None,
    };
    dispatch::run(context, BesideStock::default(), CONCURRENCY, notices, stop).await;
}

#[derive(Default)]
struct BesideStock {
    /// The templates of each class whose revision has been asked for.
    templates: Mutex<HashMap<Key, Vec<Key>>>,
}

impl BesideStock {
    /// The templates are noted before they are read, so that no change to one can be missed.
    fn revision_of(&self, class: &Value, context: &Context) -> Result<String, Failure> {
        self.templates
            .lock()
            .insert(Key::of(class), templates_of(class));
        Ok(class_revision(class, &context.cache)?)
    }
}

impl Reconcilers for BesideStock {
    fn reconcile(
        &self,
        job: &Job,
        pass: &Pass<'_>,
        subscribe: &dyn Fn(Key),
    ) -> Result<Outcome, Failure> {
        let revision_of = |class: &Value| self.revision_of(class, pass.context);
        match job {
            Job::Cluster(_) => observe::reconcile(pass, subscribe, revision_of),
            Job::Rollout(_) => rollout::reconcile(pass, revision_of),
            // Stock reconciles classes.
            Job::Class(_) => Ok(Outcome::Gone),
        }
    }

    fn concerned_by(&self, changed: &Key, context: &Context) -> Concerned {
        let mut concerned = Concerned::default();
        if changed.is("ClusterClass") {
            concerned.classes.push(changed.clone());
        } else if changed.kind == CRD {
            context.cache.invalidate_crds(changed);
        } else if changed.group != keys::GROUP {
            for (class, templates) in self.templates.lock().iter() {
                if templates.contains(changed) {
                    concerned.classes.push(class.clone());
                }
            }
        }
        concerned
    }

    fn jobs_of_class(&self, class: Key) -> Vec<Job> {
        vec![Job::Rollout(class)]
    }

    /// The revision of a class is asked for as soon as it or one of its Clusters has stages.
    fn may_be_staged(&self, class: &Key) -> bool {
        self.templates.lock().contains_key(class)
    }
}
