//! Functions that templates cannot use, and why.

use super::signature::{Function, refuse};

/// Cluster API runs these, so they are refused only when reached.
pub(super) const FUNCTIONS: &[Function] = &[
    refuse(
        &["randInt", "shuffle"],
        "its result is random, so it is not repeatable and every reconcile could replace machines",
    ),
    refuse(
        &["bcrypt", "htpasswd", "encryptAES"],
        "it adds a random salt, so it is not repeatable and every reconcile could replace machines",
    ),
    refuse(
        &[
            "genPrivateKey",
            "genCA",
            "genCAWithKey",
            "genSelfSignedCert",
            "genSelfSignedCertWithKey",
            "genSignedCert",
            "genSignedCertWithKey",
        ],
        "it makes a random key or serial number, so it is not repeatable and every reconcile could replace machines",
    ),
    refuse(&["ago"], "it reads the clock, so it is not repeatable"),
    refuse(
        &[
            "toDate",
            "mustToDate",
            "unixEpoch",
            "mustDateModify",
            "must_date_modify",
        ],
        "dates depend on the machine's time zone, so they are not repeatable",
    ),
    refuse(
        &["buildCustomCert"],
        "it serves the `gen` functions for certificates, which are not repeatable",
    ),
];

/// Explains a name that people know from Sprig or Helm and that Cluster API does not define.
pub(super) fn why_undefined(name: &str) -> Option<String> {
    let source = match name {
        "now" | "date" | "dateInZone" | "date_in_zone" | "dateModify" | "date_modify"
        | "htmlDate" | "htmlDateInZone" => "the clock or the time zone",
        "randAlpha" | "randAlphaNum" | "randAscii" | "randNumeric" | "randBytes" | "uuidv4" => {
            "random numbers"
        }
        "env" | "expandenv" => "the environment",
        "getHostByName" => "DNS",
        "ds" | "v1" | "local_hostname" | "instance_id" | "availability_zone" => {
            return Some(format!(
                "it is cloud-init's; to pass its braces on, write {{{{ `{{{{ {name}… }}}}` }}}}"
            ));
        }
        _ => {
            return helm_alternative(name)
                .map(|advice| format!("it belongs to Helm, not to Cluster API{advice}"));
        }
    };
    Some(format!(
        "Cluster API leaves it out because it depends on {source} and so is not repeatable"
    ))
}

fn helm_alternative(name: &str) -> Option<&'static str> {
    match name {
        "toYaml" | "mustToYaml" | "toYamlPretty" => Some("; use `toJson`, since JSON is YAML"),
        "fromYaml" | "fromYamlArray" | "fromJsonArray" => Some("; use `fromJson`"),
        "required" => Some("; use `fail`, or mark the variable as required"),
        "include" => Some("; use `template`"),
        "tpl" | "lookup" | "toToml" | "fromToml" => Some(""),
        _ => None,
    }
}
