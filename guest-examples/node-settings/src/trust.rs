//! Certificate authorities for the operating system's trust store.

use capi_wasm_sdk::{Result, Template, Value, json};

use crate::boot;

const END: &str = "-----END CERTIFICATE-----";
/// Nothing but certificates, so that a private key which is pasted with them reaches no machine.
const CERTIFICATES: &str =
    r"^\s*(-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----\s*)+$";

pub(crate) fn schema() -> Value {
    let example = format!("-----BEGIN CERTIFICATE-----\nMIIB\n{END}\n");
    json!({
        "type": "array",
        "items": {"type": "string", "pattern": CERTIFICATES, "example": example},
        "description": "CAs that the operating system and containerd trust. Each item is one or more PEM certificates.",
    })
}

pub(crate) fn configure(template: &mut Template) -> Result<()> {
    let bundles: Vec<String> = template.variable("trustedCAs")?.unwrap_or_default();
    if bundles.is_empty() {
        return Ok(());
    }
    let mut kubeadm = template.edit_kubeadm()?;
    // The tools that index a trust store want one certificate in each file.
    let certificates = bundles
        .iter()
        .flat_map(|bundle| bundle.trim().split_inclusive(END));
    for (number, certificate) in certificates.enumerate() {
        let path = format!("/etc/node-settings/cas/node-settings-{number}.crt");
        boot::write_file(&mut kubeadm, &path, "0644", &tidied(certificate))?;
    }
    boot::run_first(&mut kubeadm, boot::RESTART_CONTAINERD)?;
    boot::run_script_first(&mut kubeadm, "trust-cas.sh", include_str!("trust-cas.sh"))
}

/// The same certificate gives the same file however it was pasted, so a change of line ends replaces no machine.
fn tidied(certificate: &str) -> String {
    let mut text = String::new();
    for line in certificate.lines().map(str::trim) {
        if !line.is_empty() {
            text += line;
            text += "\n";
        }
    }
    text
}
