//! CAPZ generates a secret named `<machine template>-azure-json`. This module puts it on every machine.

use capi_wasm_sdk::{Context, Description, Module, Request, Result, Role, Settings, json};

struct AzureJson;

impl Module for AzureJson {
    fn describe(_: &Settings) -> Result<Description> {
        Ok(Description::new("azure-json", env!("CARGO_PKG_VERSION")).kubeadm_kinds())
    }

    fn generate(request: &mut Request) -> Result<()> {
        for template in &mut request.templates {
            let machine = template
                .infrastructure_name()?
                .with_context(|| format!("{template} has no machine template"))?;
            let node = if template.role() == Role::ControlPlane {
                "control-plane"
            } else {
                "worker-node"
            };
            let file = json!({
                "path": "/etc/kubernetes/azure.json",
                "owner": "root:root",
                "permissions": "0644",
                "contentFrom": {"secret": {"name": format!("{machine}-azure-json"), "key": format!("{node}-azure.json")}},
            });
            template.edit_kubeadm()?.upsert("/files", "path", file)?;
        }
        Ok(())
    }
}

capi_wasm_sdk::export!(AzureJson);

#[cfg(test)]
mod tests;
