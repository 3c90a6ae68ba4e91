use capi_yaml::{MAX_BYTES, MAX_DEPTH, documents, locate, value};

fn nested(depth: usize, inner: &str) -> String {
    format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth))
}

fn refusal(text: &str) -> String {
    documents(text).unwrap_err().message
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    assert!(value(&nested(MAX_DEPTH, "")).is_ok());
    for text in [
        nested(MAX_DEPTH + 1, ""),
        "- ".repeat(100_000),
        "{\"a\":".repeat(100_000),
        format!("{}{}", "- ".repeat(150), nested(150, "")),
        format!("- &a {}\n- {}", nested(150, ""), nested(150, "*a")),
    ] {
        assert!(
            refusal(&text).contains("limit of 200 levels"),
            "{}",
            refusal(&text)
        );
    }
}

#[test]
fn aliases_may_be_used_freely_but_not_to_multiply() {
    assert!(
        value(&format!(
            "- &a {{b: [c, d], e: f}}\n{}",
            "- *a\n".repeat(10_000)
        ))
        .is_ok()
    );
    let levels: String = (0..30)
        .map(|level| format!("- &a{} [*a{level}, *a{level}, *a{level}]\n", level + 1))
        .collect();
    assert!(refusal(&format!("- &a0 {{k: v}}\n{levels}")).contains("aliases expand"));
    let copies = format!("- &a {}\n{}", "x".repeat(100_000), "- *a\n".repeat(1000));
    assert!(refusal(&copies).contains("aliases expand"));
}

#[test]
fn a_map_merged_along_many_paths_is_searched_once() {
    let levels: String = (0..60)
        .map(|level| format!("- &a{} {{<<: [*a{level}, *a{level}]}}\n", level + 1))
        .collect();
    let text = format!("- &a0 {{k: v}}\n{levels}");
    assert_eq!(&text[locate(&text, 0..text.len(), "/60/missing")], "<<");
}

#[test]
fn a_text_past_the_size_limit_is_refused() {
    // Zeroed pages are not backed by memory until they are written.
    let text = String::from_utf8(vec![0; MAX_BYTES + 1]).unwrap();
    assert!(refusal(&text).contains("limit of 512 MiB"));
}
