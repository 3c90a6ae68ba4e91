use capi_yaml::{documents, to_string, value};
use fastrand::Rng;
use serde_json::{Value, json};

#[test]
fn output_looks_like_kubectls() {
    let object = json!({
        "args": ["--v=2", "0644", "yes", "", "a: b", "2024-01-02", ["x", 1.5]],
        "files": [{"content": "one\n\n  two\n", "mode": null}, {"content": " led\nby a space"}],
        "none": {"list": [], "map": {}},
    });
    let expected = r#"args:
- --v=2
- "0644"
- "yes"
- ""
- 'a: b'
- "2024-01-02"
- - x
  - 1.5
files:
- content: |
    one

      two
  mode: null
- content: |2-
     led
    by a space
none:
  list: []
  map: {}
"#;
    assert_eq!(to_string(&object), expected);
}

fn text(random: &mut Rng) -> String {
    const PIECES: &[&str] = &[
        "a", "é", "😀", " ", " ", "\n", "\n", "\n", "\t", "\r", ":", "-", "?", "#", "\"", "'",
        "\\", "[", "}", ",", "|", ">", "&", "*", "!", "%", "---", "...", "<<", "~", "no", "0", "1",
        "_", ".", "e", "/", "\0", "\u{7f}", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}",
    ];
    let text: String = (0..random.usize(..6))
        .map(|_| PIECES[random.usize(..PIECES.len())])
        .collect();
    if random.u8(..100) == 0 {
        text.repeat(500)
    } else {
        text
    }
}

fn any(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 7 } else { 12 }) {
        0 => random
            .choice([
                json!(null),
                json!(true),
                json!(u64::MAX),
                json!(1e300),
                json!(1.5e-9),
            ])
            .unwrap(),
        1 => random.i64(..).into(),
        2 => (random.f64() + 0.001).into(),
        3..7 => text(random).into(),
        7..9 => (0..random.u8(..4))
            .map(|_| any(random, depth - 1))
            .collect(),
        _ => (0..random.u8(..4))
            .map(|_| (text(random), any(random, depth - 1)))
            .collect(),
    }
}

#[test]
fn any_value_reads_back_the_same() {
    let mut random = Rng::with_seed(1);
    for _ in 0..5000 {
        let original = any(&mut random, 3);
        let written = to_string(&original);
        assert_eq!(value(&written).as_ref(), Ok(&original), "{written:?}");
        if !original.is_null() {
            assert_eq!(
                documents(&format!("{written}\n---\n")).unwrap()[0].value,
                original,
                "{written:?}"
            );
        }
    }
}
