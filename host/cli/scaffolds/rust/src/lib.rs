//! Writes /etc/motd on every machine.

use capi_wasm_sdk::{Context, Description, Module, Request, Result, Settings, json};

struct Patch;

impl Module for Patch {
    fn describe(_settings: &Settings) -> Result<Description> {
        Ok(
            Description::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
                .kubeadm_kinds()
                .optional_variable("greeting", json!({"type": "string", "default": "Welcome"})),
        )
    }

    fn generate(request: &mut Request) -> Result<()> {
        for template in &mut request.templates {
            let greeting: String = template
                .variable("greeting")?
                .context("greeting is not set")?;
            let cluster = template.builtins()?.cluster.name;
            let file = json!({"path": "/etc/motd", "content": format!("{cluster}: {greeting}")});
            template.edit_kubeadm()?.upsert("/files", "path", file)?;
        }
        Ok(())
    }
}

capi_wasm_sdk::export!(Patch);

#[cfg(test)]
mod tests {
    use capi_wasm_sdk::testing::{TestRequest, TestTemplate};

    use super::*;

    #[test]
    fn an_existing_motd_is_replaced() -> Result<()> {
        let kubeadm = json!({"files": [{"path": "/etc/motd", "content": "old"}]});
        let templates = TestRequest::new()
            .variable("greeting", "Hi")
            .template(TestTemplate::kubeadm_config("v1beta2", kubeadm))
            .generate::<Patch>()?;
        let expected = json!([{"path": "/etc/motd", "content": "demo: Hi"}]);
        assert_eq!(templates[0].kubeadm()?["files"], expected);
        Ok(())
    }
}
