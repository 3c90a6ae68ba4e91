//! External patches. Modules and other extensions get the Runtime SDK request that stock Cluster API would send.

use std::sync::Arc;

use capi_hooks::{Call, Extensions, Failure, HolderReference, TopologyRequest, Variable};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Author, Body, Exchange, Operation, Patch, Pipeline, pipeline::Context};
use crate::{Diagnostic, Group, Part, Slot, api::External, base, json::text, variables::INLINE};

impl Pipeline<'_> {
    pub(super) fn run_external(&mut self, patch: &Patch, external: &External, extensions: &dyn Extensions) {
        let Some(handler) = &external.generate_patches_extension else { return };
        let request = self.request(external, &patch.name);
        let answer = match extensions.generate_patches(&self.context.call(patch, handler), &request) {
            Ok(answer) => answer,
            Err(failure) => return self.fail(patch, "fails", failure),
        };
        let is_known = |answered: &capi_hooks::Patch| request.items.iter().any(|item| item.uid == answered.uid);
        if !answer.patches.iter().all(is_known) {
            return self.fail(patch, "fails", Failure::new("it returned a patch for a template that it was not given"));
        }
        if answer.patches.is_empty() {
            self.skip(patch, &format!("{} returned no patches", answer.provenance));
        }
        let place = |answered: &capi_hooks::Patch| {
            self.items.iter().position(|item| request.items[item.position].uid == answered.uid)
        };
        let is_for_kept = |answered: &&capi_hooks::Patch| place(answered).is_none();
        if self.earlier_exchange().is_some_and(|earlier| {
            earlier.patches.iter().filter(is_for_kept).ne(answer.patches.iter().filter(is_for_kept))
        }) {
            return self.fail(
                patch,
                "cannot be reused",
                Failure::new("it answers differently for unchanged templates"),
            );
        }

        let author = Author {
            provenance: Some(answer.provenance),
            ..Author::clone(&self.context.author(patch, &patch.pointer))
        };
        let author = Arc::new(author);
        let placed: Vec<_> = answer.patches.iter().filter_map(|answered| Some((place(answered)?, answered))).collect();
        for (index, answered) in placed {
            let item = &mut self.items[index];
            match Operation::decode(answered, &item.template) {
                Ok(operations) => {
                    item.apply(operations.into_iter().map(|op| (author.clone(), op)).collect(), &mut self.diagnostics)
                }
                Err(error) => self.diagnostics.push(item.blame(&author, error)),
            }
        }
        self.exchanges.push(Exchange { items: request.items, patches: answer.patches });
    }

    pub(super) fn validate(&mut self, patch: &Patch, extensions: &dyn Extensions) {
        let Body::External(external @ External { validate_topology_extension: Some(handler), .. }) = &patch.body else {
            return;
        };
        // Stock passes every validator the variables of whichever patch came last.
        let last = self.context.blueprint.class.patches.last().unwrap_or(patch);
        let mut request =
            self.request(external, if matches!(last.body, Body::Inline { .. }) { INLINE } else { &last.name });
        request.items.iter_mut().for_each(|item| item.uid.clear());
        if let Err(failure) = extensions.validate_topology(&self.context.call(patch, handler), &request) {
            self.fail(patch, "does not accept the topology", failure);
        }
        self.exchanges.push(Exchange { items: request.items, patches: Vec::new() });
    }

    /// The earlier run's counterpart of the call that is about to be made.
    fn earlier_exchange(&self) -> Option<&Exchange> {
        self.reuse?.earlier.exchanges.get(self.exchanges.len())
    }

    fn fail(&mut self, patch: &Patch, verdict: &str, failure: Failure) {
        let error = Diagnostic::error(format!("patch {:?} {verdict}: {failure}", patch.name));
        self.diagnostics
            .push(Diagnostic { log: failure.log, ..error }.at(&self.context.blueprint.class.key, &patch.pointer));
    }

    fn request(&self, external: &External, origin: &str) -> TopologyRequest {
        let context = &self.context;
        let mut fresh = self.items.iter().peekable();
        let earlier = self.earlier_exchange().map_or(&[][..], |exchange| &exchange.items);
        let items = (0..earlier.len().max(self.items.len())).map(|position| {
            match fresh.next_if(|item| item.position == position) {
                None => earlier[position].clone(),
                Some(item) => capi_hooks::Item {
                    uid: position.to_string(),
                    holder_reference: context.holder(&item.slot),
                    object: raw(&item.template),
                    variables: context.wire_variables(&item.slot.group, origin),
                },
            }
        });
        let variables = context.wire_variables(&Group::Cluster, origin);
        TopologyRequest { settings: external.settings.clone(), variables, items: items.collect() }
    }
}

impl Context<'_> {
    fn call<'a>(&'a self, patch: &'a Patch, handler: &'a str) -> Call<'a> {
        let (class_namespace, cluster_namespace) = (&self.blueprint.class.key.namespace, &self.cluster.key().namespace);
        Call { patch: &patch.name, handler, class_namespace, cluster_namespace: Some(cluster_namespace) }
    }

    fn wire_variables(&self, group: &Group, origin: &str) -> Vec<Variable> {
        let builtins = match group {
            Group::Cluster => Some(("cluster", &self.cluster_builtins)),
            _ => self.group_builtins.get(group).map(|(key, builtins)| (*key, builtins)),
        };
        let builtins = builtins
            .map(|entry| Variable { name: "builtin".into(), value: raw(&std::collections::BTreeMap::from([entry])) });
        let values =
            self.values(group, origin).map(|value| Variable { name: value.name.clone(), value: raw(&value.value) });
        values.chain(builtins).collect()
    }

    fn holder(&self, slot: &Slot) -> HolderReference {
        let (holder, field_path) = match (&slot.group, slot.part) {
            (Group::ControlPlane, Part::Main) => (&Group::Cluster, "spec.controlPlaneRef".to_owned()),
            (_, Part::Main) => (&Group::Cluster, "spec.infrastructureRef".to_owned()),
            (group, _) => (group, base::reference_path(slot, self.blueprint.contract).join(".")),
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
