//! Every source of work pays from one budget, and the refusal names the patch and the limit.

use capi_budget::Limits;
use capi_hooks::PatchType;
use serde_json::{Value, json};

use crate::fixture::{Extension, Fixture, yaml};

const MEMORY: &str = "memory limit of 4 MiB (--budget-memory)";
const WORK: &str = "work limit of 1000000 steps (--budget-steps)";

fn small() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.options.budget = Limits {
        memory_bytes: 4 << 20,
        steps: 1_000_000,
    };
    fixture
}

fn with_deployments(fixture: Fixture, count: usize) -> Fixture {
    let deployments: Value = (0..count)
        .map(|n| json!({"class": "general", "name": format!("md-{n}")}))
        .collect();
    fixture.with_topology(&json!({"workers": {"machineDeployments": deployments}}).to_string())
}

fn declaring(schema: Value) -> Extension {
    let definition =
        json!({"name": "theirs", "required": false, "schema": {"openAPIV3Schema": schema}});
    Extension {
        variables: vec![serde_json::from_value(definition).unwrap()],
        ..Extension::default()
    }
}

#[test]
fn two_thousand_deployments_take_under_a_third_of_the_default() {
    let mut fixture = with_deployments(Fixture::new(), 2000)
        .with_template_patch("boot", "{{ .builtin | toJson | quote }}")
        .with_extension(Extension::default());
    let Limits {
        memory_bytes,
        steps,
    } = Limits::default();
    fixture.options.budget = Limits {
        memory_bytes: memory_bytes / 3,
        steps: steps / 3,
    };
    assert!(fixture.render().objects.len() > 6000);
}

#[test]
fn what_fits_one_template_does_not_fit_many() {
    let aliases = format!(
        "{{a: &a [{0}], b: &b [{1}], c: [{2}]}}",
        "1,".repeat(20),
        "*a,".repeat(20),
        "*b,".repeat(20)
    );
    for (source, limit) in [
        (&*aliases, MEMORY),
        (
            "{{ range until 200 }}{{ range 200 }}{{ end }}{{ end }}1",
            WORK,
        ),
    ] {
        let fixture = small().with_template_patch("boot", source);
        with_deployments(fixture.clone(), 1).render();
        with_deployments(fixture, 40).assert_refused(&["patch \"p0\"", limit]);
    }
}

#[test]
fn copies_are_paid_for_even_if_they_are_removed_again() {
    let operations = || {
        let big = json!({"op": "add", "path": "/spec/template/spec/big", "value": vec![0; 1000]});
        let copy = json!({"op": "copy", "from": "/spec/template/spec/big", "path": "/spec/template/spec/copy"});
        let remove = json!({"op": "remove", "path": "/spec/template/spec/copy"});
        [big]
            .into_iter()
            .chain([copy, remove].into_iter().cycle().take(600))
            .collect()
    };
    let fixture = small().with_extension(Extension::answering(PatchType::Json, operations));
    fixture.assert_refused(&["patch \"outside\"", MEMORY]);
}

#[test]
fn moving_a_long_list_along_is_work() {
    let operations = || {
        let big = json!({"op": "add", "path": "/spec/template/spec/big", "value": vec![0; 20_000]});
        let turn = json!({"op": "move", "from": "/spec/template/spec/big/0", "path": "/spec/template/spec/big/-"});
        [big].into_iter().chain(vec![turn; 500]).collect()
    };
    let mut fixture = small().with_extension(Extension::answering(PatchType::Json, operations));
    fixture.options.budget.memory_bytes = 1 << 30;
    fixture.assert_refused(&["patch \"outside\"", WORK]);
}

#[test]
fn a_modules_fuel_counts() {
    small()
        .with_extension(Extension {
            fuel: 50_000_000,
            ..Extension::default()
        })
        .render();
    let fixture = small().with_extension(Extension {
        fuel: 150_000_000,
        ..Extension::default()
    });
    fixture.assert_refused(&["patch \"outside\"", WORK]);
}

#[test]
fn declared_patterns_and_defaults_that_multiply_count() {
    let pattern = |n: usize| {
        (
            format!("f{n}"),
            json!({"type": "string", "pattern": format!(r"^\pL{{100}}{n}$")}),
        )
    };
    let patterns =
        json!({"type": "object", "properties": (0..200).map(pattern).collect::<Value>()});
    small()
        .with_extension(declaring(patterns))
        .assert_refused(&["outside", "(--budget-"]);

    let multiply = |inner, _| json!({"type": "array", "default": vec![json!({}); 10], "items": {"type": "object", "properties": {"a": inner}}});
    let defaults = (0..9).fold(yaml("{type: string, default: x}"), multiply);
    small()
        .with_extension(declaring(defaults))
        .assert_refused(&["outside", "limit of"]);
}

#[test]
fn one_cause_gives_a_few_errors_and_a_count_of_the_rest() {
    let fixture = Fixture::new().with_variable("sizes", "{type: array, items: {type: integer}}");
    let fixture = fixture.with_value("sizes", &json!(vec!["large"; 5000]).to_string());
    let errors = fixture.try_render().expect_err("it rendered").to_string();
    assert!(
        errors.matches("sizes").count() <= 22 && errors.contains("more"),
        "{errors}"
    );
}
