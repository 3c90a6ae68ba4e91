//! Leader election on a Lease.
//!
//! No replica compares its clock with another's. One that waits only measures how long the Lease has stayed unchanged,
//! and a leader that cannot renew stops writing by itself before that time is up.

use std::{
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use capi_management::{Api, ApiError, LeaseGuard, within};
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{Client, api::PostParams};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;

/// How often within a lease's duration it is renewed, or looked at by those who wait.
const TRIES_PER_DURATION: u32 = 6;

#[derive(Clone, Debug)]
pub struct LeaseOptions {
    pub namespace: String,
    pub name: String,
    /// How long the others wait for a leader that has gone silent.
    pub duration: Duration,
}

/// Runs `lead` each time that this replica becomes the leader, until `stop` is cancelled. Without a Lease it leads at
/// once.
pub(crate) async fn while_leading(
    api: &Api,
    lease: Option<LeaseOptions>,
    metrics: &Metrics,
    stop: &CancellationToken,
    lead: impl AsyncFn(LeaseGuard),
) -> Result<(), ApiError> {
    let Some(lease) = lease else {
        metrics.leader.set(1);
        lead(LeaseGuard::default()).await;
        return Ok(());
    };
    let mut elector = Elector::new(api.client.clone(), lease);
    while !stop.is_cancelled() {
        let Some(lease_guard) = stop.run_until_cancelled(elector.acquire()).await else {
            break;
        };
        let lease_guard = lease_guard?;
        metrics.leader.set(1);
        tokio::select! {
            () = lead(lease_guard.clone()) => {}
            () = elector.renew_until_lost(&lease_guard) => tracing::warn!("the lease is lost"),
        }
        // Jobs run on threads, which cannot be cancelled, so the guard has to keep them from writing.
        lease_guard.end_at(Instant::now());
        metrics.leader.set(0);
        metrics.clear_leader_gauges();
    }
    elector.release().await;
    Ok(())
}

struct Elector {
    leases: kube::Api<Lease>,
    options: LeaseOptions,
    identity: String,
    /// The resource version that the Lease had when it was last read.
    seen_version: Option<String>,
    /// When that version was first read.
    seen_since: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Claim {
    /// Take the Lease if it is free or has expired.
    Acquire,
    /// Only extend a Lease that is still ours.
    Renew,
}

impl Elector {
    fn new(client: Client, options: LeaseOptions) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "host".to_owned());
        let random = RandomState::new().hash_one(std::process::id());
        Self {
            leases: kube::Api::namespaced(client, &options.namespace),
            options,
            identity: format!("{host}_{random:x}"),
            seen_version: None,
            seen_since: Instant::now(),
        }
    }

    /// Returns once this replica is the leader, or with an error that waiting will not cure.
    async fn acquire(&mut self) -> Result<LeaseGuard, ApiError> {
        tracing::info!(
            lease = self.options.name,
            identity = self.identity,
            "waiting for the lease"
        );
        let lease_guard = LeaseGuard::default();
        let mut is_first_try = true;
        loop {
            match self.claim(&lease_guard, Claim::Acquire).await {
                Ok(true) => return Ok(lease_guard),
                Ok(false) => {}
                Err(error) => match error.code() {
                    // The role, the namespace or the name is wrong.
                    Some(403 | 404 | 422) if is_first_try => return Err(error),
                    // Another replica was faster.
                    Some(409) => {}
                    _ => tracing::warn!(%error, "cannot take the lease"),
                },
            }
            is_first_try = false;
            sleep(self.options.duration / TRIES_PER_DURATION).await;
        }
    }

    /// Returns once the Lease is someone else's. During an outage the guard runs out, and the next renewal revives it.
    async fn renew_until_lost(&mut self, lease_guard: &LeaseGuard) {
        loop {
            sleep(self.options.duration / TRIES_PER_DURATION).await;
            match self.claim(lease_guard, Claim::Renew).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => tracing::warn!(%error, "cannot renew the lease"),
            }
        }
    }

    /// Gives the Lease up, so that the next leader can start at once.
    async fn release(&self) {
        if let Err(error) = self.with_timeout(self.clear_holder()).await {
            tracing::warn!(%error, "cannot release the lease");
        }
    }

    async fn clear_holder(&self) -> kube::Result<()> {
        let name = &self.options.name;
        let mut lease = self.leases.get(name).await?;
        let spec = lease.spec.get_or_insert_default();
        if self.is_holder(spec) {
            spec.holder_identity = None;
            self.leases
                .replace(name, &PostParams::default(), &lease)
                .await?;
        }
        Ok(())
    }

    /// Says whether the Lease is ours now, and extends the guard if it is.
    async fn claim(&mut self, lease_guard: &LeaseGuard, claim: Claim) -> Result<bool, ApiError> {
        let started = Instant::now();
        let found = self
            .with_timeout(self.leases.get_opt(&self.options.name))
            .await?;
        let mut lease = found.unwrap_or_default();
        if lease.metadata.resource_version != self.seen_version {
            self.seen_version = lease.metadata.resource_version.clone();
            self.seen_since = Instant::now();
        }

        let now = MicroTime(Timestamp::now());
        let spec = lease.spec.get_or_insert_default();
        if !self.is_holder(spec) {
            if claim == Claim::Renew || !self.is_free(spec) {
                return Ok(false);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = match spec.lease_transitions {
                Some(count) => Some(count.saturating_add(1)),
                None => Some(0),
            };
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(self.options.duration.as_secs_f64().ceil() as i32);
        self.store(lease).await?;

        // The last third of the duration is left for writes that are already on their way.
        lease_guard.end_at(started + self.options.duration * 2 / 3);
        Ok(true)
    }

    fn is_holder(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.identity)
    }

    /// Whether the Lease has no holder, or one that has not renewed it for as long as the Lease lasts.
    fn is_free(&self, spec: &LeaseSpec) -> bool {
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let seconds = spec.lease_duration_seconds.unwrap_or(0).unsigned_abs();
        holder.is_empty() || self.seen_since.elapsed() > Duration::from_secs(seconds.into())
    }

    /// It fails with a conflict if another replica has written the Lease since it was read.
    async fn store(&self, mut lease: Lease) -> Result<Lease, ApiError> {
        let name = &self.options.name;
        let params = PostParams::default();
        lease.metadata.name = Some(name.clone());
        if lease.metadata.resource_version.is_some() {
            self.with_timeout(self.leases.replace(name, &params, &lease))
                .await
        } else {
            self.with_timeout(self.leases.create(&params, &lease)).await
        }
    }

    async fn with_timeout<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        within(self.options.duration / 2, request).await
    }
}
