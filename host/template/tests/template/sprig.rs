//! Sprig's functions. Go gives the same text, or fails too, in each case.

use crate::{fails, renders};

#[test]
fn positions_in_strings_count_bytes() {
    renders(
        r#"{{ trunc 2 "éa" }} {{ trunc -1 "éa" }} {{ substr -1 2 .name }} {{ substr 5 99 .name }}"#,
        "é a bl sky",
    );
    renders(
        r#"{{ abbrev 5 .name }} {{ abbrevboth 6 8 "0123456789abcdef" }} {{ nospace "é a" }} {{ initials .name }}"#,
        "bl... ...67... Ã©a bs",
    );
    renders(
        r#"{{ wrap 3 "abcde f  g" }}|{{ wrapWith 2 "/" "abcde f" }}"#,
        "abcde\nf \ng|ab/cd/e/f",
    );
    fails("{{ substr 9 1 .name }}", "out of range");
}

#[test]
fn empty_separators_split_characters() {
    renders(
        r#"{{ replace "" "-" "éa" }} {{ splitList "" "éa" }} {{ splitn "" 2 "abc" }} {{ splitn "," 0 "a" }}"#,
        "-é-a- [é a] map[_0:a _1:bc] map[]",
    );
}

#[test]
fn case_changes_map_one_character_to_one() {
    renders(
        r#"{{ upper "ßᾀ" }} {{ lower "İΣ" }} {{ title "ǆa b_c d-e" }} {{ untitle "A B" }} {{ swapcase "aB c" }}"#,
        "ßᾈ iσ ǅa B_c D-E a b Ab C",
    );
    renders(
        r#"{{ snakecase "APIServer2 v1beta2" }} {{ kebabcase "ipV4Pool.x_y" }} {{ camelcase "_API__server" }}"#,
        "api_server2_v_1beta2 ip-v4-pool.x-y _Api_Server",
    );
}

#[test]
fn conversions_give_zero_for_what_is_not_a_number() {
    renders(
        r#"{{ int "0x10" }} {{ int "010" }} {{ int "-1.9" }} {{ int "1e3" }} {{ int .zones }} {{ float64 "x" }}"#,
        "16 8 -1 0 0 0",
    );
    renders(
        r#"{{ atoi "99999999999999999999" }} {{ atoi "1.0" }} {{ toDecimal 755 }}"#,
        "9223372036854775807 0 493",
    );
}

#[test]
fn arithmetic_wraps_integers_and_keeps_decimals_exact() {
    renders(
        r#"{{ add 9223372036854775807 1 }} {{ div -7 2 }} {{ mod -7 2 }} {{ max "3" 2.9 }} {{ add }}"#,
        "-9223372036854775808 -3 -1 3 0",
    );
    renders(
        "{{ addf 0.7 0.1 }} {{ mulf 1.1 1.1 }} {{ divf -2 3 }} {{ subf 1e30 1 }} {{ minf 0.0 -0.0 }}",
        "0.8 1.21 -0.6666666666666667 1e+30 -0",
    );
    renders(
        "{{ round 1250 -2 }} {{ round -1.2 0 }} {{ ceil -0.5 }}",
        "1300 -2 -0",
    );
    renders(
        "{{ until -2 }} {{ untilStep 5 0 -2 }} {{ seq 0 }} {{ seq 1 -1 3 }}.",
        "[0 -1] [5 3 1] 1 0 .",
    );
    fails("{{ divf 1 0 }}", "division by 0");
}

#[test]
fn lists_keep_their_go_type() {
    renders(
        "{{ typeOf (slice (until 3) 1) }} {{ typeOf (chunk 2 .zones) }} {{ typeOf (rest (keys .net)) }}",
        "[]int [][]interface {} []interface {}",
    );
    renders(
        r#"{{ deepEqual (splitList "," "a") (list "a") }} {{ has 1 .holes }} {{ uniq (list 1 1.0 1) }}"#,
        "false false [1 1]",
    );
    renders(
        r#"{{ slice .empty 3 }} {{ join "," .holes }} {{ sortAlpha nil }} {{ without .holes nil }}"#,
        "<no value> 1 [<nil>] [1]",
    );
    fails("{{ first .absent }}", "give it `| default list`");
}

#[test]
fn sorting_a_string_list_changes_it_in_place() {
    renders(
        r#"{{ $l := splitList "," "c,b,a" }}{{ $_ := sortAlpha (slice $l 1) }}{{ $l }}"#,
        "[c a b]",
    );
    renders("{{ $_ := sortAlpha .zones }}{{ .zones }}", "[z2 z3 z1]");
}

#[test]
fn maps_are_shared_until_copied() {
    renders(
        r#"{{ $_ := set .net "mtu" 1 }}{{ .net.mtu }} {{ $_ := unset . "name" }}{{ .name }}"#,
        "1 <no value>",
    );
    renders(
        r#"{{ $d := pick .net "dns" }}{{ $_ := set $d.dns "domain" "x" }}{{ .net.dns.domain }}"#,
        "x",
    );
    renders(
        r#"{{ $_ := set (deepCopy .net).dns "domain" "x" }}{{ .net.dns.domain }}"#,
        "local",
    );
    renders(
        r#"{{ $n := .net }}{{ $_ := set $n "a" 1 }}{{ (index . "net").a }}"#,
        "1",
    );
    fails(r#"{{ set .absent "a" 1 }}"#, "nil map");
}

#[test]
fn merge_fills_empty_values_and_shares_what_it_takes() {
    renders(
        r#"{{ merge (dict "a" false "b" 1) (dict "a" true "b" 2 "c" nil) }}"#,
        "map[a:true b:1]",
    );
    renders(
        r#"{{ mergeOverwrite (dict "a" 1 "b" .net "c" 1) (dict "a" 0 "b" (dict "mtu" "") "c" nil) }}"#,
        "map[a:0 b:map[dns:map[domain:local] mtu:] c:<nil>]",
    );
    renders(
        r#"{{ $d := merge (dict) .net }}{{ $_ := set $d.dns "domain" "x" }}{{ .net.dns.domain }}"#,
        "x",
    );
    renders(
        r#"{{ merge .absent .net.dns }} {{ dig "dns" "x" 7 .net }}"#,
        "map[domain:local] 7",
    );
    fails(
        r#"{{ dig "mtu" "x" 7 .net }}"#,
        "in a value of type float64",
    );
}

#[test]
fn failed_decoding_returns_the_complaint_as_text() {
    renders(
        r#"{{ b64dec "YR\n==" }} {{ b64dec "YQ" }}"#,
        "a illegal base64 data at input byte 0",
    );
    renders(
        r#"{{ b64dec "YQ==YQ==" }} {{ b32dec "MF======" }}"#,
        "illegal base64 data at input byte 4 a",
    );
    renders(
        r#"{{ b32dec "MFR=====" }} {{ b32enc "abc" }}"#,
        "illegal base32 data at input byte 3 MFRGG===",
    );
    renders(
        r#"{{ sha1sum "" | trunc 8 }} {{ sha256sum "" | trunc 8 }} {{ sha512sum "" | trunc 8 }} {{ adler32sum "a" }}"#,
        "da39a3ee e3b0c442 cf83e135 6422626",
    );
}

#[test]
fn prereleases_match_only_constraints_that_name_one() {
    renders(
        r#"{{ semverCompare ">=1.2" "1.3.0-rc.1" }} {{ semverCompare ">=1.2-0, <2" "1.3.0-rc.1" }}"#,
        "false true",
    );
    renders(
        r#"{{ semverCompare ">1.0.0-rc.9" "1.0.0-rc.10" }} {{ semverCompare ">1.0.0-a" "1.0.0-9" }}"#,
        "true false",
    );
}

#[test]
fn partial_versions_in_constraints_are_wildcards() {
    renders(
        r#"{{ semverCompare ">1.34" .version }} {{ semverCompare "<=1.34" .version }} {{ semverCompare "1" .version }}"#,
        "false true true",
    );
    renders(
        r#"{{ semverCompare "^0.2" "0.3.0" }} {{ semverCompare "~1" .version }} {{ semverCompare "2 || 1 - 1.34" .version }}"#,
        "false true true",
    );
    fails(
        r#"{{ semverCompare ">=1.2 &&" .version }}"#,
        "improper constraint",
    );
}

#[test]
fn versions_have_methods() {
    renders(
        r#"{{ $v := semver .version }}{{ $v.IncMinor }} {{ typeOf $v.Minor }} {{ $v.LessThan (semver "2") }}"#,
        "1.35.0 uint64 true",
    );
    renders(
        r#"{{ (semver "1-a").IncPatch }} {{ (semver "01.2").SetMetadata "b" }}"#,
        "1.0.0 1.2.0+b",
    );
    fails(
        "{{ (semver .version).IncPatch.Original }}",
        "can't evaluate field Original",
    );
}

#[test]
fn patterns_are_read_as_go_reads_them() {
    renders(
        r#"{{ regexFind `\d+\b` "٣4é" }} {{ regexFind `a{,2}` "a{,2}" }} {{ regexFind `[a&&b[]+` "&[" }}"#,
        "4 a{,2} &[",
    );
    renders(
        r#"{{ regexFind `\Q.*\E\101\<` ".*A<" }} {{ regexFind `(?iU)É+` "éé" }} {{ regexFind `\p{Greek}` "aβ" }}"#,
        ".*A< é β",
    );
    renders(
        r#"{{ regexMatch `a**` "a" }} {{ regexMatch `(?x)a` "a" }} {{ regexMatch `(a{40}){40}|b` "b" }}"#,
        "false false false",
    );
    fails(r#"{{ regexFind `(?=a)` "a" }}"#, "error parsing regexp");
}

#[test]
fn empty_matches_split_and_replace_as_in_go() {
    renders(
        r#"{{ regexSplit `,*` "a,b," -1 | toJson }} {{ regexSplit "" "abc" 2 }} {{ regexFindAll "x" "" -1 | toJson }}"#,
        r#"["a","b",""] [a bc] null"#,
    );
    renders(
        r#"{{ regexReplaceAll `a*` "baac" "-" }} {{ regexReplaceAll `(?P<n>a)` "a" "$n$$${1}x$1x${" }}"#,
        "-b-c- a$ax${",
    );
}

#[test]
fn paths_and_urls_are_split_without_a_file_system() {
    renders(
        r#"{{ clean "/../a/./b/.." }} {{ clean "../a/../.." }} {{ base "//" }} {{ dir "a/b/" }} {{ ext "a.b/c" }}."#,
        "/a ../.. / a/b .",
    );
    renders(
        r#"{{ $u := urlParse "HTTPS://a%40:b@[::1]:8/%7e?%7e#%7e" }}{{ $u.hostname }} {{ urlJoin $u }}"#,
        "::1 https://a%40:b@[::1]:8/~?%7e#~",
    );
    renders(
        r#"{{ (urlParse "host:80").opaque }} {{ urlJoin (dict "path" "a:b c") }}"#,
        "80 ./a:b%20c",
    );
    fails(r#"{{ urlParse "10.0.0.1:80" }}"#, "cannot contain colon");
}

#[test]
fn durations_count_only_strings_and_int64() {
    renders(
        r#"{{ duration 90 }} {{ duration (int64 3601) }} {{ durationRound "-1.5h" }} {{ durationRound "24h" }}"#,
        "0s 1h0m1s 1h 24h",
    );
}

#[test]
fn text_encrypted_by_sprig_decrypts_with_its_password() {
    let sealed = "9uj6ToJYImnzkgGcBI8BM2Of4FRm++YgScsp5bdwGIAy+b9mAdX6aOeyiozXG06A";
    renders(
        &format!("{{{{ decryptAES `key` `{sealed}` }}}}"),
        "more than one block of text",
    );
    fails(
        &format!("{{{{ decryptAES `bad` `{sealed}` }}}}"),
        "password may be wrong",
    );
    fails("{{ decryptAES `key` `YQ==` }}", "whole blocks");
}

#[test]
fn derived_passwords_follow_the_master_password_algorithm() {
    renders(
        r#"{{ derivePassword 1 "long" "pw" "me" "example.com" }}"#,
        "QaceBamcMitz7?",
    );
    renders(
        r#"{{ derivePassword 1 "x" "" "" "" }}"#,
        "cannot find password template x",
    );
    fails(
        r#"{{ derivePassword (int 1) "pin" "" "" "" }}"#,
        "expected uint32",
    );
}
