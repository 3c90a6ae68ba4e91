//! Each limit, kept and exceeded. Test threads have the 2 MiB stacks that the limits are sized for.

use crate::{fails, render, renders};

const CYCLE: &str =
    r#"{{ $a := dict }}{{ $b := dict }}{{ $_ := set $a "k" $a }}{{ $_ := set $b "k" $b }}"#;

#[test]
fn long_source_is_refused() {
    assert!(render(&"a".repeat(256 << 10)).is_ok());
    fails(&"a".repeat((256 << 10) + 1), "limit of 256 KiB");
}

#[test]
fn deep_syntax_is_refused_but_long_else_chains_are_not() {
    let groups = |depth| {
        format!(
            "{{{{ {}1{} }}}}",
            "(print ".repeat(depth),
            ")".repeat(depth)
        )
    };
    let blocks = |depth| {
        format!(
            "{}1{}",
            "{{ range 1 }}".repeat(depth),
            "{{ end }}".repeat(depth)
        )
    };
    for nest in [&groups as &dyn Fn(usize) -> String, &blocks] {
        renders(&nest(100), "1");
        fails(&nest(101), "limit of 100 levels");
    }
    renders(
        &format!(
            "{{{{ if 0 }}}}{}{{{{ else }}}}1{{{{ end }}}}",
            "{{ else if 0 }}".repeat(2000)
        ),
        "1",
    );
}

#[test]
fn endless_recursion_is_refused() {
    let countdown = r#"{{ define "a" }}{{ if . }}{{ template "a" sub . 1 }}{{ end }}{{ end }}{{ template "a" 190 }}"#;
    renders(countdown, "");
    fails(r#"{{ template "tpl" }}x"#, "depth limit of 400");
    fails(
        r#"{{ range 1 }}{{ template "tpl" }}{{ end }}"#,
        "depth limit of 400",
    );
}

#[test]
fn all_the_depth_limits_together_fit_the_stack() {
    let pattern = format!("{}a{}", "(a|c".repeat(64), ")".repeat(64));
    for innermost in [
        "toJson $a",
        "print $a",
        "deepCopy $a",
        "merge $a $b",
        &format!("regexFind `{pattern}` `a` | fail"),
    ] {
        let deep = format!("{}({innermost}){}", "(print ".repeat(47), ")".repeat(47));
        let body = format!(
            r#"{{{{ if . }}}}{{{{ template "a" sub . 1 }}}}{{{{ else }}}}{CYCLE}{{{{ {deep} }}}}{{{{ end }}}}"#
        );
        let error = render(&format!(
            r#"{{{{ define "a" }}}}{body}{{{{ end }}}}{{{{ template "a" 148 }}}}"#
        ))
        .unwrap_err();
        assert!(
            error.message.contains("contains itself") || error.message == "`fail`: a",
            "{error}"
        );
    }
}

#[test]
fn a_map_that_contains_itself_can_be_read_but_not_walked() {
    renders(&format!("{CYCLE}{{{{ len $a.k.k.k }}}}"), "1");
    for walk in [
        "$a",
        "toJson $a",
        "quote $a",
        "deepCopy $a",
        "deepEqual $a $b",
        "mergeOverwrite $a $b",
    ] {
        fails(&format!("{CYCLE}{{{{ {walk} }}}}"), "contains itself");
    }
}

#[test]
fn a_long_chain_of_lists_is_freed_without_recursion() {
    renders(
        "{{ $l := list }}{{ range 50000 }}{{ $l = list $l }}{{ end }}{{ len $l }}",
        "1",
    );
}

#[test]
fn long_text_is_refused_before_it_is_built() {
    renders(r#"{{ repeat 4194304 "a" | len }}"#, "4194304");
    for source in [
        r#"{{ repeat 4194305 "a" }}"#,
        r#"{{ repeat 9223372036854775807 "ab" }}"#,
        r#"{{ indent 1000000 (repeat 1000000 "\n") }}"#,
        r#"{{ replace "" (repeat 1000000 "a") (repeat 1000000 "a") }}"#,
        r#"{{ join (repeat 1000000 "a") (until 1000) }}"#,
        r#"{{ wrapWith 1 (repeat 1000000 "a") (repeat 1000000 "a") }}"#,
        r#"{{ regexReplaceAllLiteral "" (repeat 1000 "a") (repeat 1000000 "a") }}"#,
        r#"{{ printf "%1000000v" (until 1000) }}"#,
        r#"{{ $s := "a" }}{{ range 64 }}{{ $s = cat $s $s }}{{ end }}"#,
        r#"{{ $l := list (repeat 10000 "a") }}{{ range 64 }}{{ $l = list $l $l }}{{ end }}{{ $l }}"#,
        r#"{{ range 5 }}{{ repeat 1000000 "a" }}{{ end }}"#,
    ] {
        fails(source, "limit of 4 MiB");
    }
}

#[test]
fn long_lists_are_refused_before_they_are_built() {
    renders("{{ until 1000000 | len }}", "1000000");
    for source in [
        "{{ until 1000001 }}",
        "{{ seq -9000000000000000000 9000000000000000000 }}",
        "{{ $l := list 1 }}{{ range 64 }}{{ $l = concat $l $l }}{{ end }}",
    ] {
        fails(source, "limit of 1000000 items");
    }
}

#[test]
fn many_large_values_are_refused() {
    renders(
        "{{ $l := list }}{{ range 1000 }}{{ $l = append $l . }}{{ end }}{{ len $l }}",
        "1000",
    );
    fails(
        "{{ range 100 }}{{ $l := until 500000 }}{{ end }}",
        "limit of 128 MiB",
    );
}

#[test]
fn endless_work_is_refused() {
    renders("{{ range 100000 }}{{ end }}", "");
    for source in [
        "{{ range 9223372036854775807 }}{{ end }}",
        "{{ uniq (until 100000) }}",
        r#"{{ $s := repeat 4000000 "a" }}{{ range 1000 }}{{ $_ := hasPrefix "a" $s }}{{ end }}"#,
        r#"{{ regexMatch "(a|b){1000}c" (repeat 1000000 "a") }}"#,
    ] {
        fails(source, "limit of 5000000 steps");
    }
    fails(
        &format!("{{{{ mulf {} }}}}", "1e300 ".repeat(100)),
        "limit of 4000 digits",
    );
}
