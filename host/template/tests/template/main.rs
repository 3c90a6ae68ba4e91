//! Templates in, text or errors out.

mod api;
mod formatting;
mod language;
mod limits;
mod properties;
mod sprig;

use capi_template::{Error, Rendered, Template};
use serde_json::{Map, Value, json};

fn data() -> Map<String, Value> {
    let data = json!({
        "name": "blue sky", "count": 4, "ratio": 0.25, "bytes": 33_554_432, "on": true, "blank": "", "null": null,
        "zones": ["z2", "z3", "z1"], "empty": [], "holes": [1, null],
        "net": {"mtu": 9000, "dns": {"domain": "local"}}, "version": "v1.34.2",
    });
    serde_json::from_value(data).unwrap()
}

fn render(source: &str) -> Result<Rendered, Error> {
    Template::parse(source)?.render(&data(), &Default::default())
}

#[track_caller]
fn renders(source: &str, expected: &str) {
    assert_eq!(
        render(source).map(|rendered| rendered.text).as_deref(),
        Ok(expected)
    );
}

#[track_caller]
fn fails(source: &str, phrase: &str) {
    let error = render(source)
        .map(|rendered| rendered.text.len())
        .unwrap_err();
    assert!(error.message.contains(phrase), "{error}");
}
