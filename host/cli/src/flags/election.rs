//! Leader election, for the commands that run as several replicas.

use std::time::Duration;

use capi_controller::LeaseOptions;

use super::duration;

const ELECTION: &str = "Leader election";

#[derive(clap::Args)]
pub(crate) struct ElectionFlags {
    /// Work at once, without a Lease. Only safe if no other replica runs
    #[arg(long, conflicts_with_all = ["lease_namespace", "lease_duration"], help_heading = ELECTION)]
    no_leader_election: bool,
    /// Where the Lease is kept [default: the pod's or the context's namespace]
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace, help_heading = ELECTION)]
    lease_namespace: Option<String>,
    /// How long the other replicas wait for a leader that has gone silent
    #[arg(long, value_name = "DURATION", value_parser = lease_duration, default_value = "15s", help_heading = ELECTION)]
    lease_duration: Duration,
}

impl ElectionFlags {
    pub(crate) fn lease(&self, name: String, default_namespace: &str) -> Option<LeaseOptions> {
        if self.no_leader_election {
            return None;
        }
        let namespace = self.lease_namespace.as_deref().unwrap_or(default_namespace);
        Some(LeaseOptions {
            namespace: namespace.to_owned(),
            name,
            duration: self.lease_duration,
        })
    }
}

pub(crate) fn namespace(text: &str) -> Result<String, String> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if (1..=63).contains(&text.len()) && text.bytes().all(is_allowed) {
        Ok(text.to_owned())
    } else {
        Err("write one namespace: up to 63 lower-case letters, digits and dashes".to_owned())
    }
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let length = duration(text)?;
    let allowed = Duration::from_secs(1)..=Duration::from_secs(3600);
    if allowed.contains(&length) {
        Ok(length)
    } else {
        Err("use 1s to 3600s".to_owned())
    }
}
