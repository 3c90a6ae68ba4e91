//! Forecast against fact: each edit of `edits.yaml` is planned from files and live, and then applied.

use std::{env, thread};

use capi_testkit::yaml_objects;
use serde_json::{Value, json};

use crate::{
    management::{Controller, Management, items, release, text},
    tenant::Tenant,
    verdict::Promises,
};

/// Applies one edit, and says what either plan got wrong.
pub(crate) fn judge(tenant: &mut Tenant, edit: &Value) -> Result<(), String> {
    if let Some(patch) = edit.get("others") {
        tenant.management.api.patch(&tenant.cluster(), patch);
        tenant.settle();
    }
    let new = tenant.files.edited(&edit["set"]);
    let [from_files, live] =
        [tenant.plan_from_files(&new), tenant.plan_live(&new)].map(|plan| Promises::of(&plan));
    tenant.apply(new);
    let facts = tenant.settle();

    let wrong = if !live.are_exact() || live.kept_by(&facts).is_none() {
        format!("the live plan said {live:?}")
    } else if from_files.kept_by(&facts).is_none()
        || !from_files.are_exact() && edit["files"] != "may"
    {
        format!("the plan from files said {from_files:?}")
    } else if json!(live.kept_by(&facts)) != edit["machines"] {
        format!("the edit was meant to give {}", edit["machines"])
    } else {
        return Ok(());
    };
    Err(format!(
        "{}: the Machines created and deleted were {facts:?}, but {wrong}",
        text(&edit["name"])
    ))
}

/// `STORIES=time,sizes` tells only those.
fn tell_every_story(controller: Controller) {
    let management = Management::under(controller);
    let stories = yaml_objects(include_str!("edits.yaml")).remove(0);
    let is_possible = |story: &&Value| {
        story
            .get("only")
            .is_none_or(|only| *only == format!("{controller:?}"))
            && env::var("STORIES")
                .ok()
                .is_none_or(|names| names.split(',').any(|name| story["name"] == name))
    };
    let tell = |story: &Value| {
        let mut tenant = Tenant::new(management, text(&story["name"]), &story["given"]);
        let verdicts = items(&story["edits"])
            .iter()
            .map(|edit| judge(&mut tenant, edit));
        verdicts
            .map(|verdict| verdict.inspect_err(|wrong| println!("{wrong}")))
            .collect::<Vec<_>>()
    };
    let verdicts: Vec<_> = thread::scope(|scope| {
        let stories = items(&stories).iter().filter(is_possible);
        let threads: Vec<_> = stories
            .map(|story| scope.spawn(move || tell(story)))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| {
                thread
                    .join()
                    .unwrap_or(vec![Err("a story broke off".into())])
            })
            .collect()
    });
    let wrong: Vec<String> = verdicts.iter().cloned().filter_map(Result::err).collect();
    let right = verdicts.len() - wrong.len();
    println!(
        "{controller:?} on {}: {right} of {} edits planned right",
        release(),
        verdicts.len()
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn plans_name_the_machines_that_stock_replaces() {
    tell_every_story(Controller::Stock);
}

#[test]
#[ignore = "takes minutes: make e2e-full"]
fn plans_name_the_machines_that_the_host_controller_replaces() {
    tell_every_story(Controller::Host);
}
