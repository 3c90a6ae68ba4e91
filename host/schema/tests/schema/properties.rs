//! Seeded random schemas, values, rules and patterns.

use capi_schema::{Schema, ViolationKind};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::cel::{TRUE_RULES, pool, pool_schema};
use crate::{defaulted, resource, with_rule};

fn word(rng: &mut Rng, words: &'static str) -> &'static str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>())
        .unwrap()
}

fn value(rng: &mut Rng, levels: usize) -> Value {
    match rng.usize(..if levels == 0 { 5 } else { 8 }) {
        0 => json!(rng.choice([None, Some(true), Some(false)]).unwrap()),
        1 | 2 => json!(rng.choice([0, 1, 2, -1, i64::MIN, i64::MAX]).unwrap()),
        3 => json!(
            rng.choice([0.5, -0.0, 2.0, 1e300, u64::MAX as f64])
                .unwrap()
        ),
        4 => json!(word(
            rng,
            "a é 1h 2030-01-31 10.0.0.1/8 http://[é% a@é µs 99999999999999999999h set map"
        )),
        5 => (0..rng.usize(..3))
            .map(|_| value(rng, levels - 1))
            .collect(),
        _ => (0..rng.usize(..3))
            .map(|_| (word(rng, "a b metadata kind"), value(rng, levels - 1)))
            .collect(),
    }
}

fn schema(rng: &mut Rng, levels: usize) -> Value {
    const KEYWORDS: &str = "minimum maximum multipleOf maxLength minItems maxProperties default example enum required \
        pattern nullable uniqueItems x-metadata x-kubernetes-list-type x-kubernetes-int-or-string \
        x-kubernetes-embedded-resource x-kubernetes-preserve-unknown-fields";
    let mut node = json!({"type": word(rng, "object object array string integer number boolean")});
    for _ in 0..rng.usize(..3) {
        match rng.usize(..if levels == 0 { 3 } else { 7 }) {
            0 => node[word(rng, KEYWORDS)] = value(rng, 1),
            1 => {
                node["format"] = json!(word(
                    rng,
                    "uri cidr duration date date-time byte uuid mac isbn"
                ))
            }
            2 => {
                node = with_rule(
                    node,
                    word(
                        rng,
                        "self==oldSelf size(self+self)>1 self.all(x,x==self) has(self.a) -self<0",
                    ),
                )
            }
            3 | 4 => {
                node["properties"] =
                    json!({"a": schema(rng, levels - 1), "b": schema(rng, levels - 1)})
            }
            5 => node[word(rng, "items additionalProperties not")] = schema(rng, levels - 1),
            _ => node[word(rng, "allOf anyOf oneOf")] = json!([schema(rng, levels - 1)]),
        }
    }
    node
}

#[test]
fn no_schema_or_value_panics_and_defaulting_settles_in_one_pass() {
    let mut rng = Rng::with_seed(7);
    let mut read = 0;
    for _ in 0..3_000 {
        let source = schema(&mut rng, 3);
        for schema in [
            Schema::for_variable(&source, &Default::default()),
            Schema::for_resource(&source),
        ]
        .into_iter()
        .flatten()
        {
            read += 1;
            for _ in 0..4 {
                let (new, old) = (defaulted(&schema, value(&mut rng, 3)), value(&mut rng, 3));
                assert_eq!(defaulted(&schema, new.clone()), new, "{source}");
                assert!(schema.validate(&new, Some(&old)).is_sorted());
                assert_eq!(schema.validate(&new, None), schema.validate(&new, None));
            }
        }
    }
    assert!(read > 2_000, "only {read} schemas were usable");
}

#[test]
fn no_damaged_rule_panics() {
    const PIECES: &str = r"( ) [ ] { } ' . , ? : - ! é \ % 0 -1 9223372036854775807 1e308 null [] '' self self.surge dyn(1)";
    let mut rng = Rng::with_seed(11);
    let rules: Vec<_> = TRUE_RULES
        .lines()
        .flat_map(|line| line.split(" && "))
        .collect();
    let mut compiled = 0;
    for _ in 0..5_000 {
        let mut pieces: Vec<_> = rng
            .choice(&rules)
            .unwrap()
            .split_inclusive([' ', '(', ')', ',', '\''])
            .collect();
        let index = rng.usize(..pieces.len());
        let punctuation = pieces[index].trim_start_matches(|c| !" (),'".contains(c));
        pieces.splice(index..=index, [word(&mut rng, PIECES), punctuation]);
        let source = with_rule(pool_schema(), &pieces.concat());
        compiled += usize::from(Schema::for_variable(&source, &Default::default()).is_ok());
        for violation in resource(source).validate(&json!({"spec": pool()}), None) {
            assert!(
                matches!(
                    violation.kind,
                    ViolationKind::Rule | ViolationKind::Unsupported
                ),
                "{violation}"
            );
            assert!(
                !violation.message.contains("failed on these arguments"),
                "a library panicked: {violation}"
            );
        }
    }
    assert!(compiled > 200, "only {compiled} rules compiled");
}

#[test]
fn no_pattern_panics() {
    const PIECES: &str = r"a é \ \x \p \Q \E \0 \d [ ] [: :] ^ - ( ) (? P< > { } 1 , * ? |";
    let mut rng = Rng::with_seed(13);
    for _ in 0..2_000 {
        let pattern: String = (0..rng.usize(1..6))
            .map(|_| word(&mut rng, PIECES))
            .collect();
        let violations = resource(json!({"type": "string", "pattern": pattern}))
            .validate(&json!({"spec": "aé"}), None);
        assert!(violations.len() <= 1, "{violations:?}");
    }
}
