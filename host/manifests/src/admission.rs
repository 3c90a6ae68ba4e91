//! What an API server would make of the documents for one object.

use capi_fleet::carry_over;
use capi_schema::{Violation, ViolationKind};
use capi_topology::{Code, Diagnostic, Diagnostics, Key, Severity, json::field_path, misused_keys};
use serde_json::Value;

use crate::{input::DroppedFields, side::Rules, sources::Source, unpacking::repeated_key_warning};

pub(crate) struct Admitted {
    pub(crate) key: Key,
    pub(crate) object: Value,
    pub(crate) source: Source,
    /// Their pointers are into the object as it is written.
    pub(crate) problems: Diagnostics,
    pub(crate) dropped_fields: DroppedFields,
}

pub(crate) struct Admission<'a> {
    pub(crate) rules: Rules<'a>,
}

impl Admission<'_> {
    /// The last document counts.
    pub(crate) fn admit(&self, key: Key, mut documents: Vec<(Value, Source)>) -> Admitted {
        let (mut object, source) = documents.pop().expect("a key comes from a document");
        let mut source = source.of(&key);
        let mut problems = Diagnostics::default();
        problems.extend(self.duplicate(&key, &object, &documents));
        problems.extend(misused_keys(&object));
        for repeated in std::mem::take(&mut source.repeated_keys) {
            problems.push(repeated_key_warning(&repeated).at(&key, repeated.pointer));
        }

        let mut dropped_fields = DroppedFields::new();
        if key.is("Cluster") || key.is("ClusterClass") {
            // Admission drops unknown fields, and a plan must still notice when they change.
            let mut written = None;
            if self.rules.is_lenient {
                written = Some(object.clone());
            }
            let admitted = capi_kinds::admit(object, self.rules.release);
            object = admitted.object;
            for violation in admitted.violations {
                if violation.kind == ViolationKind::UnknownField
                    && let Some(value) = written
                        .as_ref()
                        .and_then(|it| it.pointer(&violation.pointer))
                {
                    dropped_fields.insert(violation.pointer.clone(), value.clone());
                }
                let problem = self.judge(&key, &violation);
                if problem.severity == Severity::Error {
                    source.flaws.push(violation.pointer);
                }
                problems.push(problem);
            }
        } else if ["MachineDeployment", "MachinePool", "MachineHealthCheck"]
            .iter()
            .any(|kind| key.is(kind))
        {
            object = capi_kinds::to_v1beta2(object);
        }

        if key.is("Cluster") {
            problems = problems.of_cluster(&key);
            // An exported Cluster followed by its manifest: applying that would not make it lose its objects.
            for (earlier, _) in documents.into_iter().rev() {
                if earlier["spec"].get("controlPlaneRef").is_some() {
                    carry_over(&capi_kinds::to_v1beta2(earlier), &mut object);
                }
            }
        }
        Admitted {
            key,
            object,
            source,
            problems,
            dropped_fields,
        }
    }

    fn duplicate(
        &self,
        key: &Key,
        last: &Value,
        earlier: &[(Value, Source)],
    ) -> Option<Diagnostic> {
        if !self.rules.warns_of_duplicates || key.name.is_empty() {
            return None;
        }
        let (_, source) = earlier.iter().rfind(|(object, _)| object != last)?;
        let message = format!(
            "{key} is also written, differently, at {}; this later one wins",
            source.place("")
        );
        Some(Diagnostic {
            subject: Some(key.to_string()),
            ..Code::Duplicate.warning(message).at(key, "/metadata/name")
        })
    }

    fn judge(&self, key: &Key, violation: &Violation) -> Diagnostic {
        let code = match violation.kind {
            ViolationKind::UnknownField => Code::UnknownField,
            ViolationKind::TooLarge => Code::TooLarge,
            _ if key.is("Cluster") => Code::InvalidCluster,
            _ => Code::InvalidClass,
        };
        let message = format!(
            "{}: {}: {}",
            key.kind,
            field_path(&violation.pointer),
            violation.message
        );
        let may_be_tolerated = code == Code::UnknownField || code == Code::TooLarge;
        let problem = if may_be_tolerated && self.rules.is_lenient {
            code.warning(message)
        } else if code == Code::TooLarge {
            let help = "if your cluster's CRD has a higher limit, use --validate warn";
            code.error(message).help(help.to_owned())
        } else {
            code.error(message)
        };
        problem.at(key, &violation.pointer)
    }
}
