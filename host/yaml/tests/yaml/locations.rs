use capi_yaml::{Index, documents};

fn assert_locates(text: &str, cases: &[(&str, &str)]) {
    let index = Index::new(text, documents(text).unwrap().pop().unwrap().range);
    for (pointer, expected) in cases {
        assert_eq!(&text[index.locate(pointer)], *expected, "{pointer}");
    }
}

#[test]
fn a_pointer_leads_to_its_entry_or_the_nearest_ancestor() {
    let text = "\u{feff}kind: Other\n---\n# é\nkind: A # note\r\nspec:\n  a/b~: 'x'\n  on: 1\n  empty:\n  \
                script: |\n    run\n  list:\n  - one\n  - name: two\n    size: 2\n  flow: {p: [7, 8]}\n";
    assert_locates(
        text,
        &[
            ("", "kind: A"),
            ("/kind", "kind: A"),
            ("/spec", "spec"),
            ("/spec/a~1b~0", "a/b~: 'x'"),
            ("/spec/true", "on: 1"),
            ("/spec/empty", "empty"),
            ("/spec/script", "script"),
            ("/spec/list/0", "one"),
            ("/spec/list/1", "name: two"),
            ("/spec/list/1/size/deeper", "size: 2"),
            ("/spec/list/9", "list"),
            ("/spec/flow/p/1", "8"),
            ("/spec/missing/kind", "spec"),
        ],
    );
}

#[test]
fn a_field_from_an_alias_or_merge_is_found_where_it_is_written() {
    let text =
        "base: &base {a: 1, b: 1}\ncopy: *base\nmerged: {a: 2, <<: [*base, {a: 3, c: 3}], b: 2}\n";
    assert_locates(
        text,
        &[
            ("/copy", "copy: *base"),
            ("/copy/a", "a: 1"),
            ("/merged/a", "a: 1"),
            ("/merged/b", "b: 2"),
            ("/merged/c", "c: 3"),
        ],
    );
}

#[test]
fn json_is_located_too() {
    let text =
        "{\"a\": 0}\n{\n\t\"url\": \"a\\/\\ud83d\\ude00\",\n\t\"a\": {\n\t\t\"b\":true\n\t}\n}";
    assert_locates(text, &[("/a", "\"a\""), ("/a/b", "\"b\":true")]);
}
