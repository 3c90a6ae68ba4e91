//! External patches. Modules and other extensions get the Runtime SDK request that stock Cluster API would send.

use std::{collections::BTreeMap, sync::Arc};

use capi_budget::Exceeded;
use capi_hooks::{
    Answer, Call, Extensions, Failure, HolderReference, Provenance, TopologyRequest, Variable,
};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Author, Body, Operation, Patch, Pipeline, pipeline::Context};
use crate::{
    Code, Diagnostic, Group, Part, Slot, api::External, base, budget::pay_for_call, json::text,
    variables::INLINE,
};

impl Pipeline<'_> {
    pub(super) fn run_external(
        &mut self,
        patch: &Patch,
        external: &External,
        extensions: &dyn Extensions,
    ) -> Result<(), Exceeded> {
        let Some(handler) = &external.generate_patches_extension else {
            return Ok(());
        };
        let (request, budget) = (
            self.request(external, &patch.name)?,
            self.context.budget.clone(),
        );
        let answer = extensions.generate_patches(&self.context.call(patch, handler), &request);
        pay_for_call(&budget, answer.as_ref().map(|answer| answer.fuel))?;
        let Answer {
            patches,
            provenance,
            ..
        } = match answer {
            Ok(answer) => answer,
            Err(failure) => return self.fail(patch, Code::PatchFailed, failure),
        };
        let positions: BTreeMap<&str, usize> = request
            .items
            .iter()
            .map(|item| item.uid.as_str())
            .zip(0..)
            .collect();
        if patches
            .iter()
            .any(|answered| !positions.contains_key(answered.uid.as_str()))
        {
            let failure = Failure::new("it returned a patch for a template that it was not given");
            return self.fail(patch, Code::PatchFailed, failure);
        }
        if let Provenance::Module { digest, .. } = &provenance {
            self.modules.insert(patch.name.clone(), digest.clone());
        }
        if patches.is_empty() {
            self.skip(patch, &format!("{provenance} returned no patches"));
        }
        let author = Arc::unwrap_or_clone(self.context.author(patch, &patch.pointer));
        let author = Arc::new(Author {
            provenance: Some(provenance),
            ..author
        });
        for answered in &patches {
            let item = &mut self.items[positions[answered.uid.as_str()]];
            budget.check()?;
            match Operation::decode(answered, &item.template, &budget) {
                Ok(operations) => item.apply(
                    operations
                        .into_iter()
                        .map(|op| (author.clone(), op))
                        .collect(),
                    &mut self.diagnostics,
                ),
                Err(error) => self.diagnostics.push(item.blame(&author, error)),
            }
        }
        Ok(())
    }

    pub(super) fn validate(
        &mut self,
        patch: &Patch,
        extensions: &dyn Extensions,
    ) -> Result<(), Exceeded> {
        let Body::External(
            external @ External {
                validate_topology_extension: Some(handler),
                ..
            },
        ) = &patch.body
        else {
            return Ok(());
        };
        // Stock passes every validator the variables of whichever patch came last.
        let last = self.context.blueprint.class.patches.last().unwrap_or(patch);
        let mut request = self.request(
            external,
            if matches!(last.body, Body::Inline { .. }) {
                INLINE
            } else {
                &last.name
            },
        )?;
        request.items.iter_mut().for_each(|item| item.uid.clear());
        let verdict = extensions.validate_topology(&self.context.call(patch, handler), &request);
        pay_for_call(&self.context.budget, verdict.as_ref().copied())?;
        verdict.map_or_else(
            |failure| self.fail(patch, Code::TopologyRefused, failure),
            |_| Ok(()),
        )
    }

    fn fail(&mut self, patch: &Patch, code: Code, failure: Failure) -> Result<(), Exceeded> {
        let verdict = if code == Code::TopologyRefused {
            "does not accept the topology"
        } else {
            "fails"
        };
        let error = code
            .error(format!(" {verdict}: {failure}"))
            .of_patch(&patch.name);
        let error = error.at(&self.context.blueprint.class.key, &patch.pointer);
        self.context.budget.keep(failure.log.len())?;
        self.diagnostics.push(Diagnostic {
            log: failure.log,
            ..error
        });
        Ok(())
    }

    fn request(&self, external: &External, origin: &str) -> Result<TopologyRequest, Exceeded> {
        let context = &self.context;
        let items = self
            .items
            .iter()
            .enumerate()
            .map(|(position, item)| capi_hooks::Item {
                uid: position.to_string(),
                holder_reference: context.holder(&item.slot),
                object: raw(&item.template),
                variables: context.wire_variables(&item.slot.group, origin),
            });
        let variables = context.wire_variables(&Group::Cluster, origin);
        let request = TopologyRequest {
            settings: external.settings.clone(),
            variables,
            items: items.collect(),
        };
        // It is written here, and read, respelt and hashed for a module, which gets the variables once for each item.
        let size = |variables: &[Variable]| {
            variables
                .iter()
                .map(|it| it.value.get().len())
                .sum::<usize>()
        };
        let shared = size(&request.variables);
        let bytes = request
            .items
            .iter()
            .map(|item| 8 * (item.object.get().len() + size(&item.variables)) + shared);
        context.budget.read(bytes.sum())?;
        Ok(request)
    }
}

impl Context<'_> {
    fn call<'a>(&'a self, patch: &'a Patch, handler: &'a str) -> Call<'a> {
        let (class_namespace, cluster_namespace) = (
            &self.blueprint.class.key.namespace,
            &self.cluster.key().namespace,
        );
        Call {
            patch: &patch.name,
            handler,
            class_namespace,
            cluster_namespace: Some(cluster_namespace),
        }
    }

    fn wire_variables(&self, group: &Group, origin: &str) -> Vec<Variable> {
        let builtins = self.builtins(group).map(|(key, value)| Variable {
            name: "builtin".into(),
            value: raw(&BTreeMap::from([(key, value)])),
        });
        let values = self.values(group, origin).map(|value| Variable {
            name: value.name.clone(),
            value: raw(&value.value),
        });
        values.chain(builtins).collect()
    }

    fn holder(&self, slot: &Slot) -> HolderReference {
        let (holder, field_path) = match (&slot.group, slot.part) {
            (Group::ControlPlane, Part::Main) => {
                (&Group::Cluster, "spec.controlPlaneRef".to_owned())
            }
            (_, Part::Main) => (&Group::Cluster, "spec.infrastructureRef".to_owned()),
            (group, _) => (
                group,
                base::reference_path(slot, self.blueprint.contract).join("."),
            ),
        };
        let holder = &self.base[&holder.main()];
        HolderReference {
            api_version: text(&holder["apiVersion"]).to_owned(),
            kind: text(&holder["kind"]).to_owned(),
            namespace: self.cluster.key().namespace.clone(),
            name: text(&holder["metadata"]["name"]).to_owned(),
            field_path,
        }
    }
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("JSON values always serialise")
}
