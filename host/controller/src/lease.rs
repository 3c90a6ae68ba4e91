//! Leader election on a Lease. It compares no clocks, and a leader that cannot renew stops writing by itself.

use std::{
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use capi_management::{ApiError, LeaseGuard, within};
use k8s_openapi::{
    api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp,
};
use kube::{Client, api::PostParams};
use tokio::time::sleep;

/// How often within a lease's duration it is renewed, or looked at by those who wait.
const TRIES_PER_DURATION: u32 = 6;

#[derive(Clone, Debug)]
pub struct LeaseOptions {
    pub namespace: String,
    pub name: String,
    /// How long the others wait for a leader that has gone silent.
    pub duration: Duration,
}

pub(crate) struct Elector {
    leases: kube::Api<Lease>,
    options: LeaseOptions,
    identity: String,
    /// The revision last seen, and since when.
    observed: Option<(Option<String>, Instant)>,
}

impl Elector {
    pub(crate) fn new(client: Client, options: LeaseOptions) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "host".to_owned());
        let identity = format!(
            "{host}_{:x}",
            RandomState::new().hash_one(std::process::id())
        );
        Self {
            leases: kube::Api::namespaced(client, &options.namespace),
            options,
            identity,
            observed: None,
        }
    }

    /// Returns as the leader, or with an error that waiting will not cure.
    pub(crate) async fn campaign(&mut self) -> Result<LeaseGuard, ApiError> {
        tracing::info!(
            lease = self.options.name,
            identity = self.identity,
            "waiting for the lease"
        );
        let (lease_guard, mut is_first_try) = (LeaseGuard::default(), true);
        loop {
            match self.claim(&lease_guard, true).await {
                Ok(true) => return Ok(lease_guard),
                Err(error) if is_first_try && matches!(error.code(), Some(403 | 404 | 422)) => {
                    return Err(error);
                }
                Err(error) if error.code() != Some(409) => {
                    tracing::warn!(%error, "cannot take the lease")
                }
                _ => {}
            }
            is_first_try = false;
            sleep(self.options.duration / TRIES_PER_DURATION).await;
        }
    }

    /// Renews until the lease is someone else's. An outage only suspends the lease guard.
    pub(crate) async fn hold(&mut self, lease_guard: &LeaseGuard) {
        loop {
            sleep(self.options.duration / TRIES_PER_DURATION).await;
            match self.claim(lease_guard, false).await {
                Ok(true) => {}
                Ok(false) => return,
                Err(error) => tracing::warn!(%error, "cannot renew the lease"),
            }
        }
    }

    /// Lets the next leader start at once.
    pub(crate) async fn release(&self) {
        let released = self.within_time(async {
            let mut lease = self.leases.get(&self.options.name).await?;
            if lease
                .spec
                .get_or_insert_default()
                .holder_identity
                .take()
                .as_ref()
                == Some(&self.identity)
            {
                self.leases
                    .replace(&self.options.name, &PostParams::default(), &lease)
                    .await?;
            }
            Ok(())
        });
        if let Err(error) = released.await {
            tracing::warn!(%error, "cannot release the lease");
        }
    }

    /// Whether the lease is ours now. A resource version makes each write a compare-and-swap.
    async fn claim(
        &mut self,
        lease_guard: &LeaseGuard,
        may_take_over: bool,
    ) -> Result<bool, ApiError> {
        let (started, name) = (Instant::now(), self.options.name.clone());
        let mut lease = self
            .within_time(self.leases.get_opt(&name))
            .await?
            .unwrap_or_default();
        let revision = lease.metadata.resource_version.clone();
        self.observed.take_if(|(observed, _)| *observed != revision);
        let silence = self
            .observed
            .get_or_insert((revision.clone(), Instant::now()))
            .1
            .elapsed();

        let (spec, now) = (
            lease.spec.get_or_insert_default(),
            MicroTime(Timestamp::now()),
        );
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            let promised = Duration::from_secs(
                spec.lease_duration_seconds
                    .unwrap_or(0)
                    .unsigned_abs()
                    .into(),
            );
            let is_free =
                spec.holder_identity.as_deref().is_none_or(str::is_empty) || silence > promised;
            if !(may_take_over && is_free) {
                return Ok(false);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(self.options.duration.as_secs_f64().ceil() as i32);
        lease.metadata.name = Some(name.clone());
        match revision {
            Some(_) => {
                self.within_time(self.leases.replace(&name, &PostParams::default(), &lease))
                    .await?
            }
            None => {
                self.within_time(self.leases.create(&PostParams::default(), &lease))
                    .await?
            }
        };
        // The last third is for writes that are on their way.
        lease_guard.end_at(started + self.options.duration * 2 / 3);
        Ok(true)
    }

    async fn within_time<T>(
        &self,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ApiError> {
        within(self.options.duration / 2, request).await
    }
}
