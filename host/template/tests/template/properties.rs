//! Seeded random input never panics, and gives the same answer twice.

use fastrand::Rng;

use crate::render;

const FUNCTIONS: &str = "abbrev abbrevboth add addf and append b32dec b64dec base camelcase cat chunk clean coalesce \
    compact concat deepCopy deepEqual default dict dig div divf duration durationRound eq ext first float64 fromJson \
    get has html indent index initial initials int join js keys kebabcase len list lt maxf merge mergeOverwrite mod \
    mulf nospace omit pick pluck plural print printf quote regexFindAll regexReplaceAll regexSplit repeat replace \
    rest round semver semverCompare seq set slice snakecase sortAlpha splitList splitn substr swapcase ternary title \
    toDecimal toPrettyJson toStrings trimAll trunc uniq unset untilStep urlJoin urlParse values without wrap wrapWith";
const VALUES: &str = r#". $ nil true .name .count .blank .null .absent .zones .empty .holes .net .net.dns .version
    0 1 -1 2 7 0.5 1e308 5e-324 9223372036854775807 -9223372036854775808 "" "a" "é\xff" "nan" "1.2.3-a" (dict) (list)"#;
const SYNTAX: &str = r#"{{ {{ {{- }} }} -}} /* */ ( ) | , := = $ $a . .name if else end range with define block template
    break " ` ' \ - 0x 1 e é "a" print"#;
const TEXT: &str = r"% %[ %. * # 0 1 9 v x q g ] [ ( ) (? \ \p \x { } , - + ? | ^ $ : [: . é / // @ %2 = > ~ || h YQ _";

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>())
        .unwrap()
}

fn soup(rng: &mut Rng, words: &str, separators: &[&str]) -> String {
    (0..rng.usize(..9))
        .map(|_| [pick(rng, words), rng.choice(separators).unwrap()].concat())
        .collect()
}

fn call(rng: &mut Rng, depth: usize) -> String {
    let mut text = pick(rng, FUNCTIONS).to_owned();
    for _ in 0..rng.usize(1..4) {
        text += &match rng.u8(..6) {
            0 if depth > 0 => format!(" ({})", call(rng, depth - 1)),
            1 => format!(" `{}`", soup(rng, TEXT, &[""])),
            _ => format!(" {}", pick(rng, VALUES)),
        };
    }
    text
}

/// `at_least` guards against a generator whose output is all rejected at once.
fn check(seed: u64, cases: usize, at_least: usize, generate: impl Fn(&mut Rng) -> String) {
    let mut rng = Rng::with_seed(seed);
    let mut successes = 0;
    for source in std::iter::repeat_with(|| generate(&mut rng)).take(cases) {
        let result = std::panic::catch_unwind(|| render(&source))
            .unwrap_or_else(|_| panic!("panicked on {source}"));
        assert_eq!(result, render(&source), "{source}");
        match result {
            Ok(_) => successes += 1,
            Err(error) => assert!(
                error.line == 1 && error.column <= source.chars().count() + 1,
                "{source}: {error}"
            ),
        }
    }
    assert!(successes >= at_least, "only {successes} rendered");
}

#[test]
fn random_syntax_never_panics() {
    check(1, 5000, 50, |rng| {
        format!("{{{{{}}}}}", soup(rng, SYNTAX, &["", " "]))
    });
}

#[test]
fn random_calls_never_panic() {
    check(2, 10_000, 500, |rng| format!("{{{{ {} }}}}", call(rng, 2)));
}

#[test]
fn random_formats_patterns_and_encodings_never_panic() {
    let readers = [
        "printf @ .count .net -7 .name",
        "regexReplaceAll @ `aé{1` @",
        "semverCompare @ .version",
        "urlParse @ | urlJoin",
        "list (b64dec @) (b32dec @) (float64 @) (int @) (durationRound @) (snakecase @) | toJson",
    ];
    check(3, 4000, 1000, |rng| {
        let text = format!("`{}`", soup(rng, TEXT, &[""]));
        format!(
            "{{{{ {} }}}}",
            rng.choice(readers).unwrap().replace('@', &text)
        )
    });
}
