//! The variable's schema. It admits only what both API versions accept.

use capi_wasm_sdk::{Value, json};

pub(crate) fn api_server() -> Value {
    let mut schema = object(json!({
        "port": integer(0, 65535),
        "fixedIP": text(),
        "floatingIP": text(),
        "enableFloatingIP": {"type": "boolean"},
        "managedLoadBalancer": load_balancer(),
    }));
    schema["description"] =
        "How the API server is reached, as spec.apiServer of a v1beta2 OpenStackCluster.".into();
    schema
}

fn load_balancer() -> Value {
    let subnet_filter = json!({
        "cidr": text(), "gatewayIP": text(), "ipVersion": integer(4, 6), "ipv6AddressMode": text(), "ipv6RAMode": text(),
    });
    object(json!({
        // v1beta1 requires this field.
        "enabled": {"type": "boolean", "default": true},
        "additionalPorts": list(integer(1, 65535)),
        "allowedCIDRs": list(text()),
        "availabilityZone": text(),
        "flavor": text(),
        "provider": text(),
        "monitor": object(json!({
            "delay": integer(0, i32::MAX),
            "timeout": integer(0, i32::MAX),
            "maxRetries": integer(0, 10),
            "maxRetriesDown": integer(1, 10),
        })),
        "network": id_or_filter(json!({})),
        "subnets": list(id_or_filter(subnet_filter)),
    }))
}

/// A Neutron resource, given by its id or by a filter with the common fields and `filter_fields`.
fn id_or_filter(mut filter_fields: Value) -> Value {
    for field in ["name", "description", "projectID"] {
        filter_fields[field] = text();
    }
    for field in ["tags", "tagsAny", "notTags", "notTagsAny"] {
        filter_fields[field] = list(json!({"type": "string", "pattern": "^[^,]+$"}));
    }
    json!({"type": "object", "minProperties": 1, "maxProperties": 1, "properties": {
        "id": {"type": "string", "format": "uuid"},
        "filter": {"type": "object", "minProperties": 1, "properties": filter_fields},
    }})
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn text() -> Value {
    json!({"type": "string", "minLength": 1})
}

fn integer(minimum: i32, maximum: i32) -> Value {
    json!({"type": "integer", "minimum": minimum, "maximum": maximum})
}
