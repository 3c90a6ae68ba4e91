//! What the API server's audit log says of the controller.

use serde_json::Value;

use super::{Site, text};

pub(crate) fn is_apply(event: &Value) -> bool {
    text(&event["requestURI"]).contains("fieldManager=capi-topology")
}

pub(crate) fn is_dry_run(event: &Value) -> bool {
    text(&event["requestURI"]).contains("dryRun=All")
}

impl Site<'_> {
    /// Dry runs included.
    pub(crate) fn applies(&self) -> usize {
        self.api
            .writes(&self.namespace)
            .iter()
            .filter(|event| is_apply(event))
            .count()
    }

    /// The bodies that were really applied, oldest first.
    pub(crate) fn applied(&self) -> Vec<Value> {
        let events = self.api.writes(&self.namespace).into_iter();
        let events = events.filter(|event| is_apply(event) && !is_dry_run(event));
        events
            .map(|mut event| event["requestObject"].take())
            .collect()
    }

    /// `VERB RESOURCE` for each real write but those of status, Events and Leases.
    pub(crate) fn changes(&self) -> Vec<String> {
        let is_change = |event: &Value| {
            let target = &event["objectRef"];
            !is_dry_run(event)
                && target["subresource"].is_null()
                && !["events", "leases"].contains(&text(&target["resource"]))
        };
        let events = self
            .api
            .writes(&self.namespace)
            .into_iter()
            .filter(is_change);
        events
            .map(|event| {
                format!(
                    "{} {}",
                    text(&event["verb"]),
                    text(&event["objectRef"]["resource"])
                )
            })
            .collect()
    }
}
