//! `printf`, the escapers and JSON. Go gives the same text, or fails too, in each case.

use crate::{fails, renders};

#[test]
fn integer_verbs_follow_their_flags() {
    renders(
        r#"{{ printf "%5d|%-5d|%05d|%+d|% d|%.3d" 1 2 -3 4 5 6 }}"#,
        "    1|2    |-0003|+4| 5|006",
    );
    renders(
        r#"{{ printf "%#x %X %#o %O %b %c %q %#U" 255 255 8 8 5 233 97 233 }}"#,
        "0xff FF 010 0o10 101 é 'a' U+00E9 'é'",
    );
}

#[test]
fn float_verbs_round_and_switch_notation_as_go_does() {
    renders(
        r#"{{ printf "%.0f %.0f %8.2f %e %G" 0.5 1.5 .ratio .bytes 1e-7 }}"#,
        "0 2     0.25 3.355443e+07 1E-07",
    );
    renders(
        r#"{{ printf "%.3g %.3g %#g %x %.1x %b" 100.0 1000.0 1.0 .count 1.97 1.0 }}"#,
        "100 1e+03 1.00000 0x1p+02 0x1.0p+01 4503599627370496p-52",
    );
    renders(
        r#"{{ printf "%05v %+f" (float64 "inf") (float64 "nan") }}"#,
        " +Inf +NaN",
    );
}

#[test]
fn string_verbs_count_characters() {
    renders(
        r#"{{ printf "%4s|%-4s|%.1s|%04s|% x|%+q|%#q" "é" "é" "éa" "a" "ab" "é" "a" }}"#,
        r#"   é|é   |é|000a|61 62|"\u00e9"|`a`"#,
    );
    renders(
        r#"{{ quote "\x00\x7f\xff\u00a0é" }}"#,
        r#""\x00\x7f\xff\u00a0é""#,
    );
}

#[test]
fn verbs_reach_into_collections() {
    renders(
        r#"{{ printf "%q %d %5v" .zones .holes .net.dns }}"#,
        r#"["z2" "z3" "z1"] [%!d(float64=1) <nil>] map[domain:local]"#,
    );
    renders(
        r#"{{ printf "%#v %#v" .holes (rest .empty) }}"#,
        "[]interface {}{1, interface {}(nil)} []interface {}(nil)",
    );
}

#[test]
fn mistakes_are_written_into_the_output() {
    renders(
        r#"{{ printf "%d %s %z %" .count nil 1 }}"#,
        "%!d(float64=4) %!s(<nil>) %!z(int=1) %!(NOVERB)",
    );
    renders(
        r#"{{ printf "%[2]d %[1]d %[5]d %*d" 1 2 }}"#,
        "2 1 %!d(BADINDEX) %!d(MISSING)",
    );
    renders(
        r#"{{ printf "%d" }} {{ printf "" 1 nil }} {{ printf "%*d" "a" 1 }}"#,
        "%!d(MISSING) %!(EXTRA int=1, <nil>) %!(BADWIDTH)1",
    );
}

#[test]
fn escapers_treat_a_missing_value_as_text() {
    renders(
        r#"{{ html "<\"&" .absent }} {{ js "='\u2028é" }} {{ urlquery "a b/~" 1 2 }}"#,
        r"&lt;&#34;&amp;&lt;no value&gt; \u003D\'\u2028é a+b%2F~1+2",
    );
}

#[test]
fn json_is_written_as_go_writes_it() {
    renders(
        r#"{{ list 1e20 1e21 1e-6 1e-7 .bytes "<\u2028\xff\b" | toJson }}"#,
        r#"[100000000000000000000,1e+21,0.000001,1e-7,33554432,"\u003c\u2028\ufffd\b"]"#,
    );
    renders(
        r#"{{ toRawJson "<&>" }} {{ toPrettyJson (dict "a" .empty "b" .holes) }}"#,
        "\"<&>\" {\n  \"a\": [],\n  \"b\": [\n    1,\n    null\n  ]\n}",
    );
    renders(
        r#"{{ toJson (rest .empty) }} {{ toJson (list) }} {{ toJson (float64 "inf") }}."#,
        "null [] .",
    );
    renders(
        r#"{{ fromJson `{"a":1,"a":2e0}` }} {{ fromJson "{" }}"#,
        "map[a:2] <no value>",
    );
    fails(r#"{{ mustToJson (float64 "nan") }}"#, "no NaN");
}
