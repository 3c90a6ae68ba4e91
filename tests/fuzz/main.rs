//! Damages valid inputs at random, and feeds them to the parsers that are written here.
//!
//! None may panic, overflow its stack or hang. `FUZZ_CASES` and `FUZZ_SEED` make a longer or another run.

mod mutation;

use capi_budget::{Budget, Limits};
use capi_hooks::{Patch, PatchType};
use capi_schema::Schema;
use capi_template::Template;
use mutation::fuzz;
use serde_json::{Value, json};

fn budget() -> Budget {
    Budget::new(Limits {
        memory_bytes: 4 << 20,
        steps: 200_000,
    })
}

fn data() -> Value {
    json!({"name": "héllo", "count": 3, "ratio": 0.5, "zones": ["a", "b"], "net": {"mtu": 9000, "": null}})
}

#[test]
fn templates() {
    let seeds = [
        r#"{{- range $i, $z := .zones }}{{ if and $i (ne $z "a") }},{{ else }}{{ continue }}{{ end }}{{ $z | quote }}{{ end -}}"#,
        r#"{{ define "a" }}{{ with .net }}{{ template "a" . }}{{ else }}{{ 0x1p-2 }}{{ end }}{{ end }}{{ block "b" . }}{{ template "a" . }}{{ end }}"#,
        r#"{{ printf "%5.2f %[1]v %-3d %q" .ratio .count .name }} {{/* note */}} {{ index .zones 1 }} {{ slice .name 1 3 }}"#,
        r#"{{ $d := dict "a" (list 1 'x' `raw`) }}{{ $_ := set $d "b" $d }}{{ merge $d .net | toJson | b64enc | indent 2 }}"#,
        r#"{{ regexReplaceAll "(l+)[[:alpha:]]{1,2}" .name "${1}" | trunc -2 | repeat 3 | wrap 4 }} {{ range until 3 }}{{ mul . 7 }}{{ end }}"#,
        r#"{{ semverCompare ">=1.2.x, <2 || ~3" "1.2.3-rc.1" }} {{ (urlParse "https://u@h:1/p?q#f").host }} {{ round .ratio 2 }} {{ seq 1 2 9 }}"#,
    ];
    let data = data();
    fuzz(&seeds, |text| {
        Template::parse(text)
            .and_then(|it| it.render(data.as_object().unwrap(), &budget()))
            .is_ok()
    });
}

#[test]
fn cel_rules() {
    let rules = include_str!("../../host/schema/tests/schema/true-rules.txt").lines();
    let seeds: Vec<_> = rules.flat_map(|line| line.split(" && ")).collect();
    let properties = json!({
        "name": {"type": "string", "maxLength": 9}, "count": {"type": "integer"}, "ratio": {"type": "number"},
        "zones": {"type": "array", "maxItems": 9, "items": {"type": "string", "maxLength": 9}},
    });
    fuzz(&seeds, |rule| {
        let source = json!({"type": "object", "properties": properties, "x-kubernetes-validations": [{"rule": rule}]});
        Schema::for_variable(&source, &budget())
            .map(|schema| schema.validate(&data(), Some(&data())))
            .is_ok()
    });
}

#[test]
fn yaml() {
    let seeds = [
        "a: &x [0o17, 0644, 0x1F, 1_000, -.5e+3, .inf, 1:30, yes, ~, 2030-01-31]\nb: *x\n<<: {c: !!str 1, d: !!binary aGk=}\n",
        "- \"\\u00e9\\x41\\n\"\n- 'it''s'\n- |+2\n    text\n\n- >-\n  folded\n- ? [k]\n  : !!float 1\n",
        "%YAML 1.1\n---\n{\"a\": 9223372036854775807, 1e3: -0b11}\n...\n--- # note\n\"x\" y\n",
        "{\"a\": [1.0, \"\\ud83d\\ude00\"]}\r\n{\"b\": {}}",
    ];
    fuzz(&seeds, |text| {
        for document in capi_yaml::documents(text).into_iter().flatten() {
            assert!(
                text.get(capi_yaml::locate(text, document.range, "/a/1"))
                    .is_some()
            );
        }
        let Ok(capi_yaml::Root { value, .. }) = capi_yaml::root_within(text, &budget()) else {
            return false;
        };
        assert_eq!(
            capi_yaml::value(&capi_yaml::to_string(&value)),
            Ok(value),
            "what is written reads back"
        );
        true
    });
}

#[test]
fn json_patches() {
    let seeds = [
        r#"[{"op":"add","path":"/zones/-","value":{"a":[1]}},{"op":"copy","from":"/zones","path":"/zones/0"}]"#,
        r#"[{"op":"move","from":"/zones/-1","path":"/net/~0~1"},{"op":"test","path":"/net/","value":null}]"#,
        r#"[{"op":"replace","path":"","value":[[]]},{"op":"remove","path":"/00"}]"#,
        r#"{"net":{"mtu":null,"a":{"b":null}},"zones":[{"c":null}]}"#,
    ];
    fuzz(&seeds, |text| {
        let patch_type = if text.starts_with('[') {
            PatchType::Json
        } else {
            PatchType::Merge
        };
        capi_topology::apply_patch(
            &mut data(),
            &Patch {
                uid: "1".into(),
                patch_type,
                patch: text.to_owned().into(),
            },
        )
        .is_ok()
    });
}
