//! Go's template language. Go gives the same text, or fails too, in each case.

use crate::{fails, renders};

#[test]
fn missing_keys_print_no_value_but_fields_of_null_fail() {
    renders(
        "{{ .absent }} {{ .absent.a.b }} {{ .null }} {{ (.null).a }}",
        "<no value> <no value> <no value> <no value>",
    );
    renders("{{ range .holes }}{{ . }};{{ end }}", "1;<no value>;");
    fails("{{ .null.a }}", "its parent is null");
    fails("{{ .name.a }}", "can't evaluate field a in type string");
    fails("{{ .net.mtu 1 }}", "not a method but has arguments");
}

#[test]
fn numbers_in_data_are_float64() {
    renders(
        "{{ .count }} {{ .bytes }} {{ .ratio }} {{ typeOf .net.mtu }}",
        "4 3.3554432e+07 0.25 float64",
    );
    renders("{{ gt .count 1.0 }} {{ eq (int .count) 4 }}", "true true");
    fails(
        "{{ gt .count 1 }}",
        "write 1.0 or convert the variable with `int`",
    );
    fails("{{ range .count }}{{ end }}", "convert it with `int`");
    fails("{{ index .zones .count }}", "convert the index with `int`");
}

#[test]
fn constants_take_the_type_of_their_parameter() {
    renders(
        r#"{{ repeat 2.0 "a" }} {{ repeat 1e0 "b" }} {{ round 1.26 1 1 }}"#,
        "aa b 1.2",
    );
    renders(
        r"{{ 0b11 }} {{ 017 }} {{ 0x1p4 }} {{ 1_0.5 }} {{ '\n' }} {{ -0.0 }} {{ .5 }}",
        "3 15 16 10.5 10 -0 0.5",
    );
    renders(
        r#"{{ "\x41\101\u00e9" }} {{ `a\n` }} {{ 2.98023223876953125e-08 }}"#,
        r"AAé a\n 2.9802322387695312e-08",
    );
    fails(r#"{{ repeat 1.5 "a" }}"#, "expected integer");
    fails("{{ 18446744073709551615 }}", "overflows int");
    fails("{{ 08 }}", "bad number syntax");
}

#[test]
fn other_arguments_must_have_the_exact_type() {
    fails(
        r#"{{ repeat (add 1 1) "a" }}"#,
        "expected int; got int64; convert it with `int`",
    );
    fails("{{ .count | upper }}", "expected string; got float64");
    fails("{{ upper .absent }}", "missing or null");
    fails(
        r#"{{ hasKey .null "a" }}"#,
        "expected map[string]interface {}",
    );
    fails(r#"{{ keys (split "," "a") }}"#, "got map[string]string");
    fails("{{ trunc 1 }}", "want 2, got 1");
    renders(
        r#"{{ hasKey .absent "a" }} {{ hasKey (.null) "a" }}"#,
        "false false",
    );
}

#[test]
fn trim_markers_and_comments_remove_space() {
    renders(
        "a  {{- 1 -}}  b {{- /* }} */ -}} c {{-1}} {{ 1 | }}",
        "a1bc -1 1",
    );
    fails("{{ /* a */ }}", "unexpected '/'");
    fails("{{/* a */ }}", "comment ends before closing delimiter");
}

#[test]
fn variables_live_until_the_end_of_their_block() {
    renders(
        "{{ $a := 1 }}{{ with .on }}{{ $a := 2 }}{{ $a = 3 }}{{ end }}{{ $a }}",
        "1",
    );
    renders(
        "{{ $i := 0 }}{{ $z := 0 }}{{ range $i, $z = .zones }}{{ end }}{{ $i }}{{ $z }}",
        "2z1",
    );
    renders(
        "{{ if $a := .blank }}{{ else if $b := .name }}{{ $a }}{{ $b }}{{ end }}",
        "blue sky",
    );
    fails(
        "{{ if .on }}{{ $a := 1 }}{{ end }}{{ $a }}",
        "undefined variable",
    );
    fails("{{ $a = 1 }}", "declare it with `:=`");
}

#[test]
fn range_visits_lists_maps_and_integers() {
    renders(
        "{{ range $k, $v := .net }}{{ $k }}={{ $v }},{{ end }}",
        "dns=map[domain:local],mtu=9000,",
    );
    renders(
        "{{ range add 1 1 }}{{ typeOf . }} {{ end }}{{ range -1 }}a{{ else }}b{{ end }}",
        "int64 int64 b",
    );
    renders(
        "{{ range 5 }}{{ if eq . 1 }}{{ continue }}{{ else if eq . 3 }}{{ break }}{{ end }}{{ . }}{{ end }}",
        "02",
    );
    renders(
        "{{ range 2 }}{{ range 0 }}{{ else }}{{ break }}{{ end }}{{ . }}{{ end }}",
        "01",
    );
    fails("{{ range $i, $n := 2 }}{{ end }}", "one variable");
    fails("{{ break }}", "outside {{range}}");
}

#[test]
fn definitions_get_their_own_dot_and_variables() {
    renders(
        r#"{{ define "n" }}{{ if . }}{{ . }}{{ template "n" sub $ 1 }}{{ end }}{{ end }}{{ template "n" 3 }}"#,
        "321",
    );
    renders(
        r#"{{ block "b" .net }}{{ .mtu }}{{ end }} {{ template "b" }}"#,
        "9000 <no value>",
    );
    renders(
        r#"{{ define "a" }} {{ end }}{{ define "a" }}x{{ end }}{{ template "a" }}"#,
        "x",
    );
    fails(
        r#"{{ define "a" }}x{{ end }}{{ define "a" }}y{{ end }}"#,
        "multiple definition",
    );
    fails(
        r#"{{ $a := 1 }}{{ define "a" }}{{ $a }}{{ end }}"#,
        "undefined variable",
    );
    fails(
        r#"{{ define "disk" }}x{{ end }}{{ template "dsik" }}"#,
        r#"did you mean "disk"?"#,
    );
}

#[test]
fn and_and_or_stop_at_the_deciding_argument() {
    renders(
        r#"{{ and .blank (fail "x") }}|{{ or .empty .name (fail "x") }}|{{ 0 | or .blank }}"#,
        "|blue sky|0",
    );
}

#[test]
fn comparisons_mix_integer_types_but_nothing_else() {
    renders(
        r#"{{ eq (int64 1) 2 1 }} {{ lt -1 (index "a" 0) }} {{ eq .absent .null }} {{ ne .zones nil }}"#,
        "true true true true",
    );
    renders(
        r#"{{ gt (float64 "nan") 1.0 }} {{ le (float64 "nan") 1.0 }}"#,
        "true false",
    );
    fails("{{ eq .net .net }}", "use `deepEqual`");
    fails("{{ lt true false }}", "invalid type for comparison");
}

#[test]
fn malformed_templates_say_what_is_wrong() {
    fails("{{ .my-key }}", "read such a key with `index`");
    fails("{{ .zones[0] }}", "read an item with `index`");
    fails("{{ with .on }}", "`with` has no {{end}}");
    fails("{{ end }}", "unexpected {{end}}");
    fails("{{ .name", "unclosed action");
    fails("{{ (1 }}", "unclosed left paren");
    fails(r#"{{ "\d" }}"#, "use backquotes");
    fails("{{ 'ab' }}", "double quotes");
    fails("{{ 1 | 2 }}", "non executable command");
}
