use serde_json::json;

use super::{load, path_tool, taking};

fn assert_matches(key: &str, cases: &[(&str, &[&str], &[&str])]) {
    for &(pattern, matched, missed) in cases {
        let resources = path_tool(json!({"pathAllow": ["**"], key: [pattern]}), false);
        let list =
            if key == "pathDeny" { &resources.card.path_deny } else { &resources.card.path_allow };
        for (names, expected) in [(matched, true), (missed, false)] {
            for name in names {
                assert_eq!(list.as_ref().unwrap().matches(name), expected, "{pattern} on {name:?}");
            }
        }
    }
}

#[test]
fn allow_patterns() {
    assert_matches(
        "pathAllow",
        &[
            ("src/**", &["src", "src/a", "src/a/.b"], &["", "srcs", "x/src/a", "SRC/a"]),
            ("./src//", &["src", "src/a/b"], &["srcs/a"]),
            ("src", &["src"], &["src/a"]),
            ("*.md", &["a.md", ".md", "é.md"], &["docs/a.md", "a.md/b", "a.MD"]),
            ("*", &["a", ".a"], &["", "a/b"]),
            ("**/*", &["a", "a/b"], &[""]),
            ("**", &["", "a", "a/b"], &[]),
            ("./", &["", "a/b"], &[]),
            (".", &[""], &["a"]),
            ("a/**/**/b", &["a/b", "a/x/y/b"], &["a/xb", "a/b/c"]),
            ("a/**/?", &["a/é", "a/x/y/猫"], &["a/xy", "a", "ab"]),
            ("a?b", &["aéb", "a🦀b"], &["ab", "a/b", "axxb"]),
            ("??", &["ab"], &["é"]),
            ("[à-ü]/", &["é", "é/x"], &["e", "É", "éa"]),
            ("a[!x]b", &["aéb"], &["axb", "a/b"]),
            ("a[+-9]b", &["a.b"], &["a/b"]),
            ("[]*{,-]", &["]", "*", "{", ",", "-"], &["a"]),
            ("{src/,*.{md,txt}}", &["src", "src/a", "a.md", "a.txt"], &["a.rs", "x/a.md"]),
            ("a{,.bak}", &["a", "a.bak"], &["a."]),
            ("a,b]", &["a,b]"], &["a"]),
        ],
    );
}

#[test]
fn deny_patterns() {
    assert_matches(
        "pathDeny",
        &[
            ("*.pem", &["a.pem", "x/y/A.PEM", "a.pem/inside", "x/.pem"], &["", "a.pems"]),
            (".env", &[".env", "a/.ENV", ".env/a"], &["a.env", ".envs"]),
            ("./.env", &[".env", "a/.env"], &[]),
            ("keys/", &["keys", "a/Keys/k"], &["monkeys"]),
            ("keys/**", &["keys", "KEYS/k"], &["a/keys/k"]),
            ("src/*.key", &["src/a.key", "src/a.key/b"], &["src/x/a.key", "x/src/a.key"]),
            ("**/a/b", &["a/b", "x/a/b/c"], &["a"]),
            ("{.git,a/b}", &["x/.git/config", "a/b"], &["x/a/b"]),
            ("*.", &["a.", "x/a./b"], &["a"]),
            (".", &["", "a/b"], &[]),
            ("clé", &["CLÉ", "cle\u{301}", "CLE\u{301}/a"], &["cle"]),
            ("CLE\u{301}", &["clé"], &["cle"]),
            ("key*", &["\u{212a}EYS", "key\u{301}"], &[]),
            ("straße", &["STRASSE", "STRAẞE"], &[]),
            ("secret", &["ſecret"], &[]),
            ("ΟΔΟΣ", &["οδος", "οδοσ"], &[]),
            ("?.key", &["ß.key", "x/É.KEY/y", "e\u{301}.key"], &["ab.key"]),
            ("[A-CÉ]x", &["bx", "BX", "éx"], &["dx"]),
        ],
    );
}

#[test]
fn a_write_may_not_name_a_folder_that_holds_a_denied_path() {
    let lists = json!({"pathAllow": ["**"], "pathDeny": ["a/b/c/**", "x/*.key", "*.pem"]});
    let (reader, writer) = (path_tool(lists.clone(), false), path_tool(lists, true));
    for name in ["", "a", "A/B", "x"] {
        assert!(reader.judge_name(&Default::default(), name).is_ok(), "{name}");
        assert!(
            writer.judge_name(&Default::default(), name).unwrap_err().why.contains("write"),
            "{name}"
        );
    }
    for name in ["a/d", "a/b/cd", "ab", "x/y", "other"] {
        assert!(writer.judge_name(&Default::default(), name).is_ok(), "{name}");
    }
}

#[test]
fn a_deny_also_covers_the_names_that_it_spells() {
    assert_matches(
        "pathDeny",
        &[
            (
                "app/[tenant]/billing/**",
                &["app/[tenant]/billing/a.ts", "app/[Tenant]/billing", "app/t/billing/a.ts"],
                &["app/[tenant]/home/a.ts", "app/tenant/billing", "app/[team]/billing"],
            ),
            ("[...slug]", &["[...slug]", "app/[...slug]/page.tsx", "s"], &["[slug]"]),
            ("app/[[...slug]]/", &["app/[[...slug]]/a"], &["app/[...slug]"]),
            ("[org]/[id].[jt]s", &["[org]/[id].ts", "o/[id].js"], &["[org]/[id].rs"]),
            ("[id]/*.{ts,js}", &["[id]/a.ts"], &["[id]/a.rs", "[id]/a.{ts,js}"]),
            ("[CLÉ]", &["[clé]", "[cle\u{301}]"], &["[cle]"]),
            ("[[]id]", &["[id]"], &["i"]),
            ("{a}/k", &["{a}/k", "{A}/k/x", "a/k"], &["{b}/k"]),
            ("{{app.name}}/*.{key,pem}", &["{{app.name}}/a.pem"], &["{{app.name}}/a.rs"]),
            ("{src,lib}/{id}/[k]", &["lib/{id}/[k]", "src/id/k"], &["app/{id}/[k]"]),
            ("${HOME}", &["${HOME}/a", "$HOME"], &["HOME"]),
            ("x/{a,b}/**", &["x/{a,b}/k", "x/a/k"], &["x/{a}/k", "x/a,b/k"]),
            ("{**}/k", &["a/k"], &["a"]),
        ],
    );
}

#[test]
fn only_a_wildcard_in_its_own_name_keeps_a_denys_list_from_being_spelt() {
    assert_matches(
        "pathDeny",
        &[
            ("*/{a,b}", &["x/{a,b}", "x/a"], &["x/c"]),
            ("{a,b}x/*", &["{a,b}x/k", "bx/k"], &["cx/k"]),
            ("{a,b}*", &["ax"], &["{a,b}x"]),
            ("{a[}]}", &["{a}}", "a}"], &["a"]),
        ],
    );
}

#[test]
fn an_allow_does_not_grant_the_names_that_it_spells() {
    assert_matches(
        "pathAllow",
        &[
            ("[ab]/**", &["a/x"], &["[ab]/x"]),
            ("{a}", &["a"], &["{a}"]),
            ("[[]id]", &["[id]"], &["i"]),
        ],
    );
}

#[test]
fn a_write_may_not_name_a_spelt_folder_that_holds_a_denied_path() {
    let denies = ["app/[tenant]/billing/**", "b/[[]id]/k", "c/{a}/k"];
    let writer = path_tool(json!({"pathAllow": ["**"], "pathDeny": denies}), true);
    for name in ["app", "app/[tenant]", "b/[id]", "c/{a}"] {
        assert!(
            writer.judge_name(&Default::default(), name).unwrap_err().why.contains("write"),
            "{name}"
        );
    }
    assert!(writer.judge_name(&Default::default(), "app/[tenant]/home").is_ok());
    let floating = path_tool(json!({"pathAllow": ["**"], "pathDeny": ["{.git/,x}"]}), true);
    assert!(floating.judge_name(&Default::default(), "").is_ok());
}

#[test]
fn faulty_patterns_do_not_load() {
    let (too_many, too_long) = ("{a,b}".repeat(11), "a".repeat(4097));
    for (pattern, fault) in [
        ("", "is empty"),
        ("a/[", "`[` that is not closed"),
        ("[a/b]", "`[` that is not closed"),
        ("[]", "`[` that is not closed"),
        ("[z-a]", "backwards"),
        ("[[:digit:]]", "named class"),
        ("{a,b", "`{` that is not closed"),
        ("a}", "with no `{`"),
        ("/etc/**", "starts with `/`"),
        ("{a,/b}", "starts with `/`"),
        ("~/.ssh", "starts with `~`"),
        ("!a", "starts with `!`"),
        ("a/.{.,x}/b", "has `..`"),
        ("a\\b", "backslash"),
        ("a\n", "control character"),
        ("src/**.pem", "inside a name"),
        (&too_many, "more than 1024"),
        (&too_long, "longer than any path"),
    ] {
        let tool = json!({"args": taking(json!({"path": {}}))});
        let error = load(json!({"pathAllow": [pattern]}), tool).unwrap_err();
        assert!(error.contains(fault), "{pattern}: {error}");
    }
}

#[test]
fn a_list_that_expands_without_measure_does_not_load() {
    let pattern = "{a,b}".repeat(10) + &"x".repeat(2000);
    let tool = json!({"args": taking(json!({"path": {}}))});
    assert!(load(json!({"pathAllow": [pattern]}), tool).unwrap_err().contains("too large"));
}

/// `[a]` means `a`, but takes a pattern from the glob set to the regular expressions.
#[test]
fn the_two_matchers_agree() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut pick = |parts: &[&str]| {
        let picked = (0..random.usize(1..4)).map(|_| parts[random.usize(..parts.len())]);
        picked.collect::<Vec<_>>().join("/")
    };
    let mut matched = 0;
    for _ in 0..100 {
        let pattern = pick(&["a", "b", "*", "**", "a*", "*.a", "é", "."]);
        let [plain, classed] = [pattern.clone(), pattern.replace('a', "[a]")]
            .map(|it| path_tool(json!({"pathAllow": [it], "pathDeny": [it]}), false).card);
        for _ in 0..40 {
            let name = pick(&["a", "A", "b", "ab", "b.a", ".a", "a.", "é", "É"]);
            let verdicts = [&plain, &classed].map(|lists| {
                [&lists.path_allow, &lists.path_deny].map(|it| it.as_ref().unwrap().matches(&name))
            });
            assert_eq!(verdicts[0], verdicts[1], "{pattern} on {name}");
            matched += usize::from(verdicts[0][0]);
        }
    }
    assert!(matched > 100);
}
