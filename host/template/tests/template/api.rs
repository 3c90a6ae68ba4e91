//! What callers rely on beyond Go's behaviour: refusals, positions, notes and isolation.

use capi_template::{Note, Template};

use crate::{data, fails, render, renders};

#[test]
fn functions_outside_the_hermetic_set_fail_to_parse_with_a_reason() {
    for (name, reason) in [
        ("now", "the clock"),
        ("env", "the environment"),
        ("uuidv4", "random numbers"),
        ("toYaml", "use `toJson`"),
        ("toJSON", "did you mean \"toJson\"?"),
        ("semverCompar", "did you mean \"semverCompare\"?"),
    ] {
        let message = Template::parse(&format!("{{{{ if false }}}}{{{{ {name} }}}}{{{{ end }}}}"))
            .unwrap_err()
            .message;
        assert!(
            message.contains(&format!("function \"{name}\" not defined"))
                && message.contains(reason),
            "{message}"
        );
    }
}

#[test]
fn unrepeatable_functions_are_refused_by_name_only_when_reached() {
    for name in [
        "randInt",
        "shuffle",
        "bcrypt",
        "htpasswd",
        "encryptAES",
        "genCA",
        "genPrivateKey",
        "ago",
    ] {
        fails(&format!("{{{{ {name} }}}}"), name);
        fails(&format!("{{{{ {name} }}}}"), "not repeatable");
        renders(
            &format!("{{{{ if false }}}}{{{{ {name} }}}}{{{{ end }}}}"),
            "",
        );
    }
}

#[test]
fn what_cannot_match_go_is_an_error_even_where_go_hides_errors() {
    fails("{{ 1i }}", "complex numbers");
    fails("{{ int 1e19 }}", "depends on the processor");
    fails(r#"{{ printf "%p" .net }}"#, "not repeatable");
    fails(r#"{{ regexMatch `\p{Grek}` "a" }}"#, "not supported");
    fails(r#"{{ fromJson `"\ud800"` }}"#, "not supported");
    fails(r#"{{ trunc 1 "é" }}"#, "not valid UTF-8");
    renders(r#"{{ trunc 1 "é" }}{{ trunc -1 "é" }}"#, "é");
}

#[test]
fn keys_and_values_come_in_key_order() {
    renders(
        r#"{{ $d := dict "c" 1 "a" 2 "b" 3 }}{{ keys $d .net }} {{ values $d }}"#,
        "[a b c dns mtu] [2 3 1]",
    );
}

#[test]
fn errors_point_at_the_failing_command() {
    let error = render("a: 1\r\né: {{ .name | trunc .count }}").unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 2, column 15: `trunc .count`: .count: wrong type for value; expected int; got float64; \
         convert it with `int`"
    );
}

#[test]
fn naming_templates_have_only_builtins_and_no_missing_keys() {
    let strict = |source| {
        Template::parse_without_sprig(source)?
            .render_strict(&data(), &Default::default())
            .map(|rendered| rendered.text)
    };
    assert_eq!(
        strict("{{ slice .name 0 4 }}-{{ slice .zones 2 }}").unwrap(),
        "blue-[z1]"
    );
    assert!(
        strict("{{ upper .name }}")
            .unwrap_err()
            .message
            .contains("only Go's builtins")
    );
    assert!(
        strict("{{ .nmae }}")
            .unwrap_err()
            .message
            .ends_with(r#"key "nmae"; did you mean "name"?"#)
    );
    assert!(
        strict("{{ .net.dns.other }}")
            .unwrap_err()
            .message
            .contains("no entry for key \"other\"")
    );
}

#[test]
fn printing_a_collection_or_no_value_is_noted_once() {
    let notes = render("{{ range 2 }}{{ $.zones }}{{ end }}{{- .absent }}{{ .absent }}")
        .unwrap()
        .notes;
    let collection = Note::CollectionPrinted {
        expression: "$.zones".into(),
    };
    assert_eq!(
        notes,
        [
            collection,
            Note::NoValue {
                expression: ".absent".into()
            }
        ]
    );
    for expression in [
        ".net",
        ".zones | quote",
        "toString .net | nindent 2",
        r#"printf "a=%s" .zones"#,
    ] {
        let notes = render(&format!("{{{{ {expression} }}}}")).unwrap().notes;
        assert_eq!(
            notes,
            [Note::CollectionPrinted {
                expression: expression.into()
            }]
        );
    }
}

#[test]
fn sound_uses_of_collections_are_not_noted() {
    for source in [
        "{{ .empty }} {{ toJson .zones }} {{ $unused := .absent }}",
        r#"{{ join "," .zones }}"#,
        "{{ toString .net | sha256sum }}",
        r#"{{ toString .zones | replace " " "," }}"#,
        r#"{{ if contains "z1" (toString .zones) }}{{ .name }}{{ end }}"#,
    ] {
        assert_eq!(render(source).unwrap().notes, [], "{source}");
    }
}

#[test]
fn mutation_does_not_leak_between_renders_or_threads() {
    let template =
        Template::parse(r#"{{ $_ := set .net "mtu" (add1 .net.mtu) }}{{ .net.mtu }}"#).unwrap();
    let data = data();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..10).for_each(|_| {
                    assert_eq!(
                        template.render(&data, &Default::default()).unwrap().text,
                        "9001"
                    )
                })
            });
        }
    });
}

#[test]
fn variables_that_a_template_does_not_use_are_not_converted() {
    let mut data = data();
    data.insert("huge".into(), "x".repeat(5 << 20).into());
    assert_eq!(
        Template::parse("{{ len $.zones }}")
            .unwrap()
            .render(&data, &Default::default())
            .unwrap()
            .text,
        "3"
    );
    assert!(
        Template::parse("{{ len .huge }}")
            .unwrap()
            .render(&data, &Default::default())
            .unwrap_err()
            .message
            .contains("limit")
    );
}

#[test]
fn the_fields_that_a_template_reads_are_found_through_with_variables_and_look_ups() {
    let reads = |source| {
        Vec::from_iter(
            Template::parse(source)
                .unwrap()
                .reads()
                .iter()
                .map(|path| path.join(".")),
        )
    };
    assert_eq!(
        reads("{{ with .a }}{{ .b.c }}{{ $.d }}{{ else }}{{ .e }}{{ end }}"),
        ["a", "a.b.c", "d", "e"]
    );
    assert_eq!(
        reads(r#"{{ $x := .a }}{{ ($x.b).c }}{{ index . "d-e" "f" }}"#),
        ["a", "a.b", "a.b.c", "d-e", "d-e.f"]
    );
    assert_eq!(
        reads("{{ range $i, $v := .a }}{{ .b }}{{ $v.c }}{{ end }}{{ (.d | first).e }}"),
        ["a", "d"]
    );
    assert_eq!(reads(r#"{{ $_ := set . "made" 1 }}{{ .made }}"#), [""; 0]);
}

#[test]
fn the_top_level_keys_are_known_unless_the_whole_data_is_passed_on() {
    let keys = |source: &str| Template::parse(source).unwrap().top_level_keys();
    let source = "{{ with .a }}{{ .x }}{{ end }}{{ range .b }}{{ . }}{{ $.c.y }}{{ end }}";
    assert_eq!(Vec::from_iter(keys(source).unwrap()), ["a", "b", "c"]);
    for source in [
        "{{ toJson . }}",
        "{{ index . .name }}",
        "{{ range .b }}{{ get $ . }}{{ end }}",
        "{{ $all := . }}",
        r#"{{ define "t" }}{{ .a }}{{ end }}{{ template "t" . }}"#,
    ] {
        assert_eq!(keys(source), None, "{source}");
    }
}
