use capi_kinds::{Backport, Release};

fn release(text: &str) -> Release {
    text.parse().unwrap()
}

#[test]
fn releases_are_read_as_they_are_written() {
    for text in ["1.13", "1.14", "1.15", "1.13.6", "1.14.0", "1.15.12"] {
        assert_eq!(release(text).to_string(), text);
    }
    assert_eq!(release("v1.14.2"), release("1.14.2"));
    let refused = [
        "1.12", "1.16.0", "2.14", "1", "1.14.", "1.14.+2", "1.14.2.1",
    ];
    for text in refused {
        let error = text.parse::<Release>().unwrap_err();
        assert!(error.contains("1.13, 1.14 or 1.15"), "{error}");
    }
}

#[test]
fn a_tag_can_name_a_prerelease_or_a_release_that_is_not_supported() {
    assert_eq!(Release::of_tag("v1.15.0-rc.0"), Some(release("1.15.0")));
    assert!(!Release::of_tag("v1.16.1").unwrap().is_supported());
    assert_eq!(Release::of_tag("latest"), None);
}

#[test]
fn a_backport_starts_at_its_own_patch_of_each_minor_release() {
    let releases = [
        "1.13", "1.13.4", "1.13.5", "1.13.6", "1.14", "1.14.1", "1.14.2", "1.14.4", "1.15",
    ];
    let having = |backport| {
        let mut found = releases.to_vec();
        found.retain(|text| release(text).has(backport));
        found.join(" ")
    };
    assert_eq!(
        having(Backport::TaintsFollowContract),
        "1.13.5 1.13.6 1.14 1.14.1 1.14.2 1.14.4 1.15"
    );
    assert_eq!(
        having(Backport::JoinedByKubeletArgs),
        "1.13.6 1.14.2 1.14.4 1.15"
    );
    assert_eq!(having(Backport::InitOnlyPhasesIgnored), "1.14.4 1.15");

    assert!(release("1.13").behaves_like(release("1.13.4")));
    assert!(!release("1.13").behaves_like(release("1.13.5")));
    assert!(!release("1.14.4").behaves_like(release("1.15")));
}
