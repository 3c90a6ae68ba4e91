//! External patches. Modules and other extensions get the Runtime SDK request that stock Cluster API would send.

use std::{collections::BTreeMap, sync::Arc};

use capi_budget::Exceeded;
use capi_hooks::{
    Answer, Call, Extensions, Failure, HOLD_HANDLER, HolderReference, Provenance, TopologyRequest,
    Variable,
};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Author, Body, Operation, Patch, Pipeline, item::AuthoredOperation, pipeline::Context};
use crate::{
    Code, Group, Part, Slot, api::External, base, budget::pay_for_call, variables::INLINE,
    view::Object,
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
        if handler == HOLD_HANDLER {
            self.record_skip(
                patch,
                "it only makes stock Cluster API wait, and changes nothing",
            );
            return Ok(());
        }
        let request = self.request(external, &patch.name)?;
        let answer = extensions.generate_patches(&self.context.call(patch, handler), &request);
        pay_for_call(
            &self.context.budget,
            answer.as_ref().map(|answer| answer.fuel),
        )?;
        match answer {
            Ok(answer) => self.apply_answer(patch, &request, answer),
            Err(failure) => self.report_failure(patch, Code::PatchFailed, failure),
        }
    }

    fn apply_answer(
        &mut self,
        patch: &Patch,
        request: &TopologyRequest,
        answer: Answer,
    ) -> Result<(), Exceeded> {
        let mut position_by_uid = BTreeMap::new();
        for (position, item) in request.items.iter().enumerate() {
            position_by_uid.insert(&item.uid, position);
        }
        if !answer
            .patches
            .iter()
            .all(|it| position_by_uid.contains_key(&it.uid))
        {
            let failure = Failure::new("it returned a patch for a template that it was not given");
            return self.report_failure(patch, Code::PatchFailed, failure);
        }
        if let Provenance::Module { digest, .. } = &answer.provenance {
            self.modules.insert(patch.name.clone(), digest.clone());
        }
        if answer.patches.is_empty() {
            self.record_skip(patch, &format!("{} returned no patches", answer.provenance));
        }

        let mut author = self.context.author(patch, &patch.pointer);
        Arc::make_mut(&mut author).provenance = Some(answer.provenance);
        let budget = &self.context.budget;
        for answered in &answer.patches {
            budget.check()?;
            let item = &mut self.items[position_by_uid[&answered.uid]];
            match Operation::decode(answered, &item.template, budget) {
                Ok(operations) => {
                    item.apply(with_author(operations, &author), &mut self.diagnostics)
                }
                Err(error) => self.diagnostics.push(item.blame(&author, error)),
            }
        }
        Ok(())
    }

    /// Calls a patch's ValidateTopology handler, if it has one.
    pub(super) fn validate(
        &mut self,
        patch: &Patch,
        extensions: &dyn Extensions,
    ) -> Result<(), Exceeded> {
        let Body::External(external) = &patch.body else {
            return Ok(());
        };
        let Some(handler) = &external.validate_topology_extension else {
            return Ok(());
        };
        // Stock passes every validator the variables of whichever patch came last.
        let last = self.context.blueprint.class.patches.last().unwrap_or(patch);
        let declarer = match last.body {
            Body::Inline { .. } => INLINE,
            Body::External(_) | Body::Skipped => &last.name,
        };
        let mut request = self.request(external, declarer)?;
        // The items of a ValidateTopology request have no uid.
        for item in &mut request.items {
            item.uid.clear();
        }
        let verdict = extensions.validate_topology(&self.context.call(patch, handler), &request);
        pay_for_call(&self.context.budget, verdict.as_ref().copied())?;
        if let Err(failure) = verdict {
            self.report_failure(patch, Code::TopologyRefused, failure)?;
        }
        Ok(())
    }

    fn report_failure(
        &mut self,
        patch: &Patch,
        code: Code,
        failure: Failure,
    ) -> Result<(), Exceeded> {
        self.context.budget.keep(failure.log.len())?;
        let message = if code == Code::TopologyRefused {
            format!(" does not accept the topology: {failure}")
        } else {
            format!(" fails: {failure}")
        };
        let mut error = code
            .error(message)
            .of_patch(&patch.name)
            .at(&self.context.blueprint.class.key, &patch.pointer);
        error.log = failure.log;
        self.diagnostics.push(error);
        Ok(())
    }

    /// A request with every template as it is now, and the variables that `declarer` declares.
    fn request(&self, external: &External, declarer: &str) -> Result<TopologyRequest, Exceeded> {
        let context = &self.context;
        let mut items = Vec::new();
        for (position, item) in self.items.iter().enumerate() {
            items.push(capi_hooks::Item {
                uid: position.to_string(),
                holder_reference: context.holder(&item.slot),
                object: raw(&item.template),
                variables: context.request_variables(&item.slot.group, declarer),
            });
        }
        let request = TopologyRequest {
            settings: external.settings.clone(),
            variables: context.request_variables(&Group::Cluster, declarer),
            items,
        };
        context.budget.read(bytes_to_process(&request))?;
        Ok(request)
    }
}

impl Context<'_> {
    fn call<'a>(&'a self, patch: &'a Patch, handler: &'a str) -> Call<'a> {
        Call {
            patch: &patch.name,
            handler,
            class_namespace: &self.blueprint.class.key.namespace,
            cluster_namespace: Some(&self.cluster.key().namespace),
        }
    }

    fn request_variables(&self, group: &Group, declarer: &str) -> Vec<Variable> {
        let mut variables = Vec::new();
        for variable in self.values(group, declarer) {
            variables.push(Variable {
                name: variable.name.clone(),
                value: raw(&variable.value),
            });
        }
        if let Some(builtins) = self.builtins(group) {
            let value = BTreeMap::from([(builtins.scope, &builtins.value)]);
            variables.push(Variable {
                name: "builtin".into(),
                value: raw(&value),
            });
        }
        variables
    }

    /// The object and field that refer to a slot's object. The Cluster holds the references to main objects.
    fn holder(&self, slot: &Slot) -> HolderReference {
        let holder_group = match slot.part {
            Part::Main => &Group::Cluster,
            _ => &slot.group,
        };
        let field_path = match (&slot.group, slot.part) {
            (Group::ControlPlane, Part::Main) => "spec.controlPlaneRef".to_owned(),
            (_, Part::Main) => "spec.infrastructureRef".to_owned(),
            _ => base::reference_path(slot, self.blueprint.contract).join("."),
        };
        let holder = Object(&self.base[&holder_group.main()]);
        HolderReference {
            api_version: holder.api_version().to_owned(),
            kind: holder.kind().to_owned(),
            namespace: self.cluster.key().namespace.clone(),
            name: holder.name().to_owned(),
            field_path,
        }
    }
}

fn with_author(operations: Vec<Operation>, author: &Arc<Author>) -> Vec<AuthoredOperation> {
    let authored = |operation| AuthoredOperation {
        author: author.clone(),
        operation,
    };
    operations.into_iter().map(authored).collect()
}

/// An estimate of the work that a request causes outside the handler, as a number of bytes to read.
fn bytes_to_process(request: &TopologyRequest) -> usize {
    // An item is written here, and then parsed, written again and hashed for a module.
    const READS_OF_AN_ITEM: usize = 8;
    // A module gets the Cluster's variables once for each item.
    let cluster_variables = size_of_variables(&request.variables);
    let mut bytes = 0;
    for item in &request.items {
        let size = item.object.get().len() + size_of_variables(&item.variables);
        bytes += READS_OF_AN_ITEM * size + cluster_variables;
    }
    bytes
}

fn size_of_variables(variables: &[Variable]) -> usize {
    variables.iter().map(|it| it.value.get().len()).sum()
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("JSON values always serialise")
}
