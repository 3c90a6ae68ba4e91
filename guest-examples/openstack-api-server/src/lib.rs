//! One `apiServer` variable, in the v1beta2 shape, configures an OpenStackClusterTemplate of either API version.

mod schema;

use capi_wasm_sdk::{
    Context, Description, Module, Request, Result, Settings, Template, Value, bail, ensure, json,
};

/// Each field of the variable, and its flat name in v1beta1.
const FIELDS: [(&str, &str); 5] = [
    ("port", "apiServerPort"),
    ("fixedIP", "apiServerFixedIP"),
    ("floatingIP", "apiServerFloatingIP"),
    ("enableFloatingIP", "disableAPIServerFloatingIP"),
    ("managedLoadBalancer", "apiServerLoadBalancer"),
];

struct OpenStackApiServer;

impl Module for OpenStackApiServer {
    fn describe(_: &Settings) -> Result<Description> {
        Ok(
            Description::new("openstack-api-server", env!("CARGO_PKG_VERSION"))
                .kinds(["OpenStackClusterTemplate"])
                .optional_variable("apiServer", schema::api_server()),
        )
    }

    fn generate(request: &mut Request) -> Result<()> {
        request.templates.iter_mut().try_for_each(configure)
    }
}

fn configure(template: &mut Template) -> Result<()> {
    let is_flat = match template.api_version() {
        "infrastructure.cluster.x-k8s.io/v1beta1" => true,
        "infrastructure.cluster.x-k8s.io/v1beta2" => false,
        other => bail!("{template} is {other}, but this module knows only v1beta1 and v1beta2"),
    };
    let Some(wanted) = template.variable::<Value>("apiServer")? else {
        return Ok(());
    };

    // The variable wins field by field, so the rules apply to what it and the template give together.
    let mut spec = template.edit_spec();
    let mut combined = json!({});
    for (field, flat_name) in FIELDS {
        let path = if is_flat {
            format!("/{flat_name}")
        } else {
            format!("/apiServer/{field}")
        };
        let convert = |value: &Value| match value {
            Value::Bool(flag) if is_flat && field == "enableFloatingIP" => Value::Bool(!flag),
            other => other.clone(),
        };
        if let Some(value) = wanted.get(field) {
            spec.set(&path, convert(value))?;
        }
        combined[field] = spec.get(&path)?.map(convert).unwrap_or_default();
    }
    check(&combined).context("apiServer")
}

fn check(api_server: &Value) -> Result<()> {
    if api_server["enableFloatingIP"] != false {
        return Ok(());
    }
    let address = |field: &str| {
        api_server[field]
            .as_str()
            .filter(|address| !address.is_empty())
    };
    if let Some(floating_ip) = address("floatingIP") {
        bail!("floatingIP is {floating_ip}, but enableFloatingIP is false: drop one of them");
    }
    let balancer = &api_server["managedLoadBalancer"];
    let is_balanced = balancer.is_object() && balancer["enabled"] != false;
    ensure!(
        is_balanced || address("fixedIP").is_some(),
        "fixedIP is required when there is neither a managed load balancer nor a floating IP"
    );
    Ok(())
}

capi_wasm_sdk::export!(OpenStackApiServer);

#[cfg(test)]
mod tests;
