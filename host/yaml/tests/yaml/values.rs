use capi_yaml::{placeholder, value};
use serde_json::{Value, json};

fn assert_reads(cases: &[(&str, Value)]) {
    for (text, expected) in cases {
        assert_eq!(value(text).as_ref(), Ok(expected), "{text:?}");
    }
}

fn assert_refuses(cases: &[(&str, &str)]) {
    for (text, reason) in cases {
        let error = value(text).expect_err(text);
        assert!(error.message.contains(reason), "{text:?}: {error}");
    }
}

#[test]
fn plain_scalars_follow_yaml_1_1() {
    assert_reads(&[
        (
            "[yes, No, on, OFF, y, N, tRUE, ~, Null]",
            json!([true, false, true, false, true, false, "tRUE", null, null]),
        ),
        (
            "[0644, 0o17, 0x1F, -0b11, 1_000, +7, 089]",
            json!([420, 15, 31, -3, 1000, 7, 89]),
        ),
        (
            "[1.0, 1e3, 1.10, .5, -0.0, 1e+06, 1e21]",
            json!([1, 1000, 1.1, 0.5, 0, 1_000_000, 1e21]),
        ),
        (
            "[18446744073709551615, 1.2345678901234567e18]",
            json!([u64::MAX, 1_234_567_890_123_456_800_i64]),
        ),
        (
            "[2024-01-02, 1:30, 1.2.3, 1e999, 0x, +inf]",
            json!(["2024-01-02", "1:30", "1.2.3", "1e999", "0x", "+inf"]),
        ),
        ("['yes', \"1\"]", json!(["yes", "1"])),
    ]);
}

#[test]
fn tags_decide_the_type() {
    assert_reads(&[(
        "[!!str 1, !!int '2', !!float 3, !!binary aGk=, !other 4]",
        json!(["1", 2, 3, "hi", "4"]),
    )]);
    assert_refuses(&[("!!int x", "not a valid !!int"), ("!!binary '*'", "base64")]);
}

#[test]
fn keys_become_text_and_the_last_duplicate_wins() {
    assert_reads(&[
        (
            "{on: 1, 0x10: 2, 1.50: 3, 1e7: 4}",
            json!({"true": 1, "16": 2, "1.5": 3, "1e+07": 4}),
        ),
        ("a: 1\na: 2", json!({"a": 2})),
    ]);
}

#[test]
fn what_json_cannot_hold_is_refused() {
    assert_refuses(&[
        ("a: .inf", ".inf"),
        ("- .NaN", ".nan"),
        ("~: 1", "null"),
        ("a: {{ .b }}", "a key cannot be a map"),
        ("&a [*a]", "its own anchor"),
    ]);
}

#[test]
fn a_merge_overwrites_earlier_keys_and_its_first_source_wins() {
    let merged =
        value("- &p {a: 1, b: 1, c: 1}\n- &q {a: 2, d: 2}\n- {b: 3, <<: [*p, *q], c: 3, '<<': 3}")
            .unwrap();
    assert_eq!(merged[2], json!({"a": 1, "b": 1, "c": 3, "d": 2, "<<": 3}));
    assert_refuses(&[("<<: 1", "must be a map")]);
}

#[test]
fn untidy_template_output_reads_as_in_go() {
    assert_reads(&[
        ("", json!(null)),
        ("\n  \n# nothing\n", json!(null)),
        ("<no value>", json!("<no value>")),
        ("map[a:1 b:2]", json!("map[a:1 b:2]")),
        ("a: [\n1,\n2,\n]", json!({"a": [1, 2]})),
        ("a: \"one\ntwo\"", json!({"a": "one two"})),
        ("a: {\n\t\"b\": 1\n}", json!({"a": {"b": 1}})),
        ("a: |\n  text", json!({"a": "text"})),
        (
            "a: \"it\\'s é\"\nb: \"\\\\'\"",
            json!({"a": "it's é", "b": "\\'"}),
        ),
        ("a: 'b'# comment", json!({"a": "b"})),
        (
            "a: b\n \t\nc: \"d\u{2028}e\"",
            json!({"a": "b", "c": "d\u{2028}e"}),
        ),
    ]);
}

#[test]
fn whatever_follows_the_first_node_is_ignored() {
    assert_reads(&[
        ("a: 1\n---\nb: [", json!({"a": 1})),
        ("  a: 1\nb: 2", json!({"a": 1})),
        ("[a] b", json!(["a"])),
        ("\"say \"hi\"\"", json!("say ")),
    ]);
}

#[test]
fn yaml_1_2_that_kubernetes_refuses_or_reads_differently_is_refused() {
    assert_refuses(&[
        ("[http://a/b?c]", "must be in quotes"),
        ("[::1]", "must be in quotes"),
        ("[fd00::, b]", "must be in quotes"),
        ("{a\n b: 1}", "on one line"),
        ("\ta: 1", "tab"),
        ("a:\n\tb: 1", "tab"),
        ("a: 'b'\n\t\nc: 1", "tab"),
        ("[a]\n\t", "tab"),
        ("a: |\n  \tb\n", "tab"),
        ("a: &b.c 1", "anchor's name"),
        ("a: &b{c: 1}", "followed by a space"),
        ("\"a\\/b\"", "write /"),
        ("\"\\ud83d\\ude00\"", "surrogate"),
        ("a: \u{1b}[0m", "U+001B"),
        ("a: b\u{85}c", "U+0085"),
        ("a\nb: c", ""),
    ]);
}

#[test]
fn a_placeholder_that_breaks_the_syntax_is_named() {
    assert_refuses(&[(
        "cidrs: [${POD_CIDR}]",
        "${POD_CIDR} is a clusterctl variable",
    )]);
    assert_refuses(&[("a: 1\n${EXTRA}\nb: 2", "${EXTRA} is a clusterctl variable")]);
}

#[test]
fn a_placeholder_includes_its_default() {
    assert_eq!(placeholder("${1} ${A:=${B}}-${C}"), Some("${A:=${B}}"));
    assert_eq!(placeholder("$A ${} ${B"), None);
}

#[test]
fn random_text_never_panics() {
    let pieces: Vec<_> =
        "a~é~ ~\n~\t~\r~:~: ~- ~?~\"~'~\\'~[~]~{~}~,~#~|~>~&a ~*a~!~<<~---~\u{feff}~${A}"
            .split('~')
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..14))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        let offsets = [value(&text).err(), capi_yaml::documents(&text).err()]
            .map(|error| error.map_or(0, |e| e.offset));
        assert!(
            offsets.iter().all(|&offset| text.is_char_boundary(offset)),
            "{text:?}"
        );
        assert!(
            text.get(capi_yaml::locate(&text, 0..text.len(), "/a/0"))
                .is_some(),
            "{text:?}"
        );
    }
}
