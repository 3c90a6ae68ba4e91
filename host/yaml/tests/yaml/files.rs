use capi_yaml::documents;
use serde_json::{Value, json};

fn values(text: &str) -> Value {
    documents(text)
        .unwrap()
        .into_iter()
        .map(|document| document.value)
        .collect()
}

#[test]
fn empty_documents_are_dropped_and_the_rest_know_their_bytes() {
    let text = "---\n# nothing\n--- # first\na: 1\n---\n---\nb: 2\n...\n---\n";
    let written: Vec<_> = documents(text)
        .unwrap()
        .into_iter()
        .map(|document| &text[document.range])
        .collect();
    assert_eq!(written, ["a: 1\n", "b: 2\n...\n"]);
}

#[test]
fn byte_order_marks_and_crlf_change_nothing() {
    let clean = "---\na: |\n  one\n  two\n---\nb: \"x\n  y\"\n";
    let saved = format!(
        "\u{feff}{}",
        clean.replace("b:", "\u{feff}b:").replace('\n', "\r\n")
    );
    assert_eq!(values(&saved), json!([{"a": "one\ntwo\n"}, {"b": "x y"}]));
}

#[test]
fn a_block_at_the_end_of_a_file_ends_with_a_newline() {
    assert_eq!(values("a: |\n  text"), json!([{"a": "text\n"}]));
}

#[test]
fn json_objects_may_follow_each_other() {
    let text = "\u{feff}{\n\t\"a\": 1.0,\n\t\"b\": \"\\ud83d\\ude00\\/\"\n}\n{\"c\": 2}{\"d\": 3}";
    assert_eq!(
        values(text),
        json!([{"a": 1, "b": "😀/"}, {"c": 2}, {"d": 3}])
    );
}

#[test]
fn a_file_that_only_starts_like_json_is_read_as_yaml() {
    assert_eq!(values("{a: yes}"), json!([{"a": true}]));
    assert_eq!(values("{\"a\": 1}\n---\nb: 2"), json!([{"a": 1}, {"b": 2}]));
}

#[test]
fn an_error_points_into_the_whole_file() {
    for (text, at) in [
        ("a: 1\n---\né: .inf\n", ".inf\n"),
        ("{\"a\": 1}\n{\"b\": 2 \"c\": 3}", "\"c\": 3}"),
    ] {
        assert_eq!(&text[documents(text).unwrap_err().offset..], at);
    }
}

#[test]
fn content_that_kubectl_would_drop_or_refuse_is_refused() {
    for text in ["  a: 1\nb: 2\n", "a: 1\n...\nb: 2\n"] {
        assert!(
            documents(text)
                .unwrap_err()
                .message
                .contains("outside the document"),
            "{text:?}"
        );
    }
    assert!(
        documents("a: 1\n--- b: 2")
            .unwrap_err()
            .message
            .contains("only a comment")
    );
}

/// Each as `POINTER DROPPED`.
fn repeated_keys(text: &str) -> Vec<String> {
    let documents = documents(text).unwrap();
    let all = documents
        .iter()
        .flat_map(|document| &document.repeated_keys);
    all.map(|it| format!("{} {}", it.pointer, it.dropped))
        .collect()
}

#[test]
fn a_key_written_twice_is_told_with_its_pointer_and_the_value_that_was_dropped() {
    let json = r#"{"a/b": [0, {"c": 1, "c": 2}], "d": [3], "d": 4}"#;
    for text in [json.to_owned(), format!("# as YAML\n{json}")] {
        assert_eq!(repeated_keys(&text), ["/a~1b/1/c 1", "/d [3]"]);
        assert_eq!(values(&text), json!([{"a/b": [0, {"c": 2}], "d": 4}]));
    }
    assert_eq!(repeated_keys("on: 1\nyes: 2"), ["/true 1"]);
}

#[test]
fn a_merged_key_may_be_overwritten_but_a_merge_over_a_written_key_is_told() {
    assert_eq!(repeated_keys("<<: [{a: 1}, {a: 2}]\na: 3"), [""; 0]);
    assert_eq!(repeated_keys("<<: {a: 1}\na: 2\na: 3"), ["/a 2"]);
    assert_eq!(repeated_keys("a: 1\n<<: {a: 2}"), ["/a 1"]);
}
