//! Where a Cluster's control plane endpoint comes from.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::{Group, State, json::text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Endpoint {
    pub host: String,
    pub port: u64,
    #[serde(skip)]
    pub source: Group,
    /// Whether the Cluster has it already, or may take it now because its provider reports ready.
    #[serde(skip)]
    pub is_ready: bool,
}

impl Endpoint {
    /// The Cluster's own, else the infrastructure cluster's, else that of a hosted control plane.
    pub fn find(cluster: &Value, objects: &State) -> Option<Self> {
        let offered = |source: Group, object: &Value, is_ready: bool| {
            let endpoint = &object["spec"]["controlPlaneEndpoint"];
            let (host, port) = (
                text(&endpoint["host"]),
                endpoint["port"].as_u64().unwrap_or(0),
            );
            (!host.is_empty() && port != 0).then(|| Self {
                host: host.to_owned(),
                port,
                source,
                is_ready,
            })
        };
        // Each provider's readiness, as the v1beta1 and the v1beta2 contract report it.
        let providers = [
            (Group::Infrastructure, "ready", "provisioned"),
            (
                Group::ControlPlane,
                "initialized",
                "controlPlaneInitialized",
            ),
        ];
        let mut offers: Vec<Self> = providers
            .into_iter()
            .filter_map(|(source, old, new)| {
                let object = objects.get(&source.main())?;
                offered(
                    source,
                    object,
                    object["status"][old] == true
                        || object["status"]["initialization"][new] == true,
                )
            })
            .collect();
        offers.sort_by_key(|offer| !offer.is_ready);

        let Some(own) = offered(Group::Cluster, cluster, true) else {
            return offers.into_iter().next();
        };
        let source = offers
            .into_iter()
            .find(|offer| (&offer.host, offer.port) == (&own.host, own.port));
        Some(Self {
            source: source.map_or(Group::Cluster, |offer| offer.source),
            ..own
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            host,
            port,
            source,
            is_ready,
        } = self;
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host.clone()
        };
        write!(
            f,
            "{host}:{port}, from the {source}{}",
            if *is_ready { "" } else { " once it is ready" }
        )
    }
}
