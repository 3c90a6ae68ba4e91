//! Where a Cluster's control plane endpoint comes from.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::{Group, State, json::text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Endpoint {
    pub host: String,
    pub port: u64,
    /// The group whose main object has this endpoint.
    #[serde(skip)]
    pub source: Group,
    /// Whether the Cluster has it already, or may take it now because its provider reports ready.
    #[serde(skip)]
    pub is_ready: bool,
}

impl Endpoint {
    /// The Cluster's own endpoint, or else the one that it will take from its infrastructure cluster or from a hosted
    /// control plane.
    pub fn find(cluster: &Value, objects: &State) -> Option<Self> {
        let mut offers = Vec::new();
        for source in [Group::Infrastructure, Group::ControlPlane] {
            if let Some(object) = objects.get(&source.main())
                && let Some(offer) = Self::in_spec(object, source)
            {
                offers.push(offer);
            }
        }
        // The Cluster takes the endpoint of the provider that is ready first.
        offers.sort_by_key(|offer| !offer.is_ready);

        let Some(mut own) = Self::in_spec(cluster, Group::Cluster) else {
            return offers.into_iter().next();
        };
        let is_same = |offer: &Self| offer.host == own.host && offer.port == own.port;
        if let Some(offer) = offers.into_iter().find(is_same) {
            own.source = offer.source;
        }
        Some(own)
    }

    fn in_spec(object: &Value, source: Group) -> Option<Self> {
        let endpoint = &object["spec"]["controlPlaneEndpoint"];
        let host = text(&endpoint["host"]);
        let port = endpoint["port"].as_u64().unwrap_or(0);
        if host.is_empty() || port == 0 {
            return None;
        }
        Some(Self {
            host: host.to_owned(),
            port,
            is_ready: is_ready(object, &source),
            source,
        })
    }
}

/// Each provider reports this in one field under the v1beta1 contract, and in another under v1beta2.
fn is_ready(object: &Value, source: &Group) -> bool {
    let status = &object["status"];
    let initialization = &status["initialization"];
    match source {
        Group::Infrastructure => status["ready"] == true || initialization["provisioned"] == true,
        Group::ControlPlane => {
            status["initialized"] == true || initialization["controlPlaneInitialized"] == true
        }
        Group::Cluster | Group::Worker(..) => true,
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_ipv6 = self.host.contains(':');
        if is_ipv6 {
            write!(f, "[{}]", self.host)?;
        } else {
            f.write_str(&self.host)?;
        }
        write!(f, ":{}, from the {}", self.port, self.source)?;
        if !self.is_ready {
            f.write_str(" once it is ready")?;
        }
        Ok(())
    }
}
