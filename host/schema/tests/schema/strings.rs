use capi_schema::Schema;
use serde_json::json;

use crate::{problems, variable};

#[test]
fn formats_accept_what_kubernetes_accepts() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("bsonobjectid", &["0123456789abcdef01234567"], &["0123"]),
        ("byte", &["aGk="], &["", "aGk", "a==="]),
        (
            "cidr",
            &["10.0.0.1/8", "010.0.0.0/08", "fd00::/64"],
            &["10.0.0.0", "10.0.0.0/33"],
        ),
        (
            "creditcard",
            &["4111-1111-1111-1111"],
            &["4111-1111-1111-1112"],
        ),
        ("date", &["2028-02-29"], &["2030-02-29", "2030-1-1"]),
        (
            "date-time",
            &["2030-01-31T12:00:00.5+01:00"],
            &["2030-01-31T24:00:00Z", "2030-01-31T12:00:00"],
        ),
        ("duration", &["1h30m", "0", "3 days"], &["5", "soon"]),
        (
            "email",
            &["ops@example.com", "Ops <ops@example.com>"],
            &["ops", "a..b@example.com"],
        ),
        ("hexcolor", &["#f80", "ff8800"], &["#ff88"]),
        (
            "hostname",
            &["api-1.example.com", "localhost", "a-b"],
            &["my-host", "example.c", "10.0.0.1"],
        ),
        (
            "ipv4",
            &["10.0.0.1", "010.0.0.1", "::ffff:10.0.0.1"],
            &["10.0.0.300", "::1"],
        ),
        ("ipv6", &["fd00::1"], &["10.0.0.1", "fe80::1%eth0"]),
        ("isbn", &["0-00-000000-0", "1000000000009"], &["0000000001"]),
        ("k8s-long-name", &["a.b-c"], &["a..b", "A"]),
        ("k8s-short-name", &["a-b"], &["a.b", "a-"]),
        (
            "mac",
            &["00:11:22:33:44:55", "0011.2233.4455", "001122334455"],
            &["00:11:22:33:44"],
        ),
        ("rgbcolor", &["rgb(255, 0,9)"], &["rgb(256,0,0)"]),
        ("ssn", &["000-00-0000"], &["000000000"]),
        (
            "uri",
            &["https://u@[::1]:6443/a?b", "/path", "urn:x"],
            &["example.com", "http://a b", "http://a:x", "/%zz"],
        ),
        ("uuid", &["0123456789ABCDEF0123456789abcdef"], &["0123"]),
        (
            "uuid4",
            &["00000000-0000-4000-8000-000000000000"],
            &["00000000-0000-4000-0000-000000000000"],
        ),
        ("semver", &["a format that Kubernetes ignores"], &[]),
    ];
    for (format, good, bad) in cases {
        let schema = variable(json!({"type": "string", "format": format}));
        for text in *good {
            assert_eq!(problems(&schema, json!(text)), [""; 0]);
        }
        for text in *bad {
            assert!(
                problems(&schema, json!(text)).concat().contains(format),
                "{format} admits {text}"
            );
        }
    }
}

#[test]
fn patterns_mean_what_they_mean_in_go() {
    for (pattern, good, bad) in [
        ("b", "abc", "ac"),
        (r"^\d\w$", "1a", "1é"),
        (r"^\s$", " ", "\u{a0}"),
        (r"a\b", "aé", "ab"),
        (r"^[[a]+$", "[a", "]"),
        (r"^[a&&b]$", "&", "c"),
        (r"^[]\d-x]+$", "]1-x", "a"),
        (r"^a{,2}$", "a{,2}", "aa"),
        (r"^\<\/\101$", "</A", "/A"),
        (r"^\Qa.b\E$", "a.b", "axb"),
        (r"^(?i)(?P<n>a)\p{^Greek}$", "Ab", "aα"),
        ("^a$", "a", "a\n"),
    ] {
        let schema = variable(json!({"type": "string", "pattern": pattern}));
        assert_eq!(problems(&schema, json!(good)), [""; 0]);
        assert_eq!(
            problems(&schema, json!(bad)).len(),
            1,
            "{pattern} admits {bad}"
        );
    }
}

#[test]
fn patterns_that_go_refuses_are_refused() {
    for pattern in [
        "a**",
        "a{1001}",
        "(a{40}){40}",
        r"\1",
        r"\u0041",
        "(?x)a",
        "[a",
        "[[:word :]]",
    ] {
        assert!(
            Schema::for_variable(
                &json!({"type": "string", "pattern": pattern}),
                &Default::default()
            )
            .is_err(),
            "{pattern}"
        );
    }
}
