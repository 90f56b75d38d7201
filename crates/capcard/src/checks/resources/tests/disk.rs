use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;

use super::{arguments, path_tool};
use crate::base::verdict::Cause;
use crate::checks::resources::{ResourceRules, Root};

/// A project in `proj`, which `door` links to, beside a folder `other`.
fn tree() -> TempDir {
    let top = tempfile::tempdir().unwrap();
    for file in ["proj/src/a.rs", "proj/src/keys/k", "proj/.env", "other/a"] {
        let file = top.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "x").unwrap();
    }
    for (link, target) in [
        ("door", "proj"),
        ("other/back", "../proj/src"),
        ("proj/into", "src"),
        ("proj/src/out", "../../other"),
        ("proj/src/up", ".."),
        ("proj/src/alias", "keys/k"),
        ("proj/src/same", "a.rs"),
        ("proj/src/dangling", "new"),
        ("proj/src/loop", "loop"),
        ("proj/src/keys/a", "../a.rs"),
    ] {
        symlink(target, top.path().join(link)).unwrap();
    }
    top
}

fn reader() -> ResourceRules {
    path_tool(json!({"pathAllow": ["src/"], "pathDeny": ["src/keys/**"]}), false)
}

fn check(resources: &ResourceRules, root: &Root, path: &str) -> Result<PathBuf, Box<Cause>> {
    let checked =
        resources.check_paths(root, &Default::default(), &arguments(&json!({"path": path})));
    assert_eq!(checked.is_ok(), resources.allows_path(root, &Default::default(), path));
    Ok(checked?[0].resolved().to_owned())
}

fn detail<'c>(cause: &'c Cause, name: &str) -> &'c str {
    cause.details().find(|detail| detail.0 == name).unwrap().1
}

#[test]
fn links_are_followed() {
    let top = tree();
    let (resources, root) = (reader(), Root::open(&top.path().join("door")).unwrap());
    for (path, resolved) in [
        ("./src//a.rs/", "src/a.rs"),
        ("src/same", "src/a.rs"),
        ("src/up/src/new/deep", "src/new/deep"),
        ("src/a.rs/below", "src/a.rs/below"),
        (&format!("{}/door/src/a.rs", top.path().display()), "src/a.rs"),
        (&format!("{}//./src/new", root.path().display()), "src/new"),
    ] {
        assert_eq!(check(&resources, &root, path).unwrap(), Path::new(resolved), "{path}");
    }
    let everything = path_tool(json!({"pathAllow": ["**"]}), false);
    assert_eq!(check(&everything, &root, "src/up").unwrap(), Path::new("."));
}

#[test]
fn the_model_learns_nothing_of_the_disk() {
    let top = tree();
    let (resources, root) = (reader(), Root::open(&top.path().join("proj")).unwrap());
    for (path, why) in [
        ("src/keys/k", "`pathDeny`"),
        ("src/keys/absent", "`pathDeny`"),
        ("src/keys/a", "`pathDeny`"),
        ("src/alias", "`pathDeny`"),
        ("src/up/src/keys/new", "`pathDeny`"),
        ("src/up/.env", "`pathAllow`"),
        ("into/a.rs", "`pathAllow`"),
        ("src/out/a", "leads out"),
        ("src/out/new/b", "leads out"),
        ("src/dangling", "dangling"),
        ("src/dangling/below", "dangling"),
        ("src/loop", "loop"),
        ("src/loop/below", "loop"),
        ("/elsewhere", "outside the root"),
    ] {
        let cause = check(&resources, &root, path).unwrap_err();
        assert_eq!(cause.message(), format!("The path `{path}` in `path` is not allowed."));
        assert!(detail(&cause, "why").contains(why), "{cause:?}");
        assert_eq!((cause.reason(), detail(&cause, "path")), ("path_not_allowed", path));
    }
    let cause = check(&resources, &root, "src/alias").unwrap_err();
    assert_eq!(detail(&cause, "leads to"), "src/keys/k");
    assert_eq!(cause.span, resources.card.path_deny.as_ref().unwrap().patterns[0].span);
}

#[test]
fn malformed_paths_are_refused_with_advice() {
    let top = tree();
    let (resources, root) = (reader(), Root::open(&top.path().join("proj")).unwrap());
    for (path, advice) in [
        ("", "empty"),
        ("src/x/../a.rs", "`..`"),
        ("~/a", "`~`"),
        ("src\\a.rs", "backslash"),
        ("src/a\u{1b}[2J", "control"),
        (&"src/".repeat(1025), "4096"),
    ] {
        let cause = check(&resources, &root, path).unwrap_err();
        assert!(cause.message().contains(advice), "{cause:?}");
        assert!(detail(&cause, "path").len() < 600 && !detail(&cause, "path").contains('\u{1b}'));
    }
}

#[test]
fn a_root_link_that_is_pointed_elsewhere_takes_no_path_along() {
    let top = tree();
    let door = top.path().join("door");
    let (resources, root) = (reader(), Root::open(&door).unwrap());
    fs::remove_file(&door).unwrap();
    symlink("other", &door).unwrap();
    assert!(!resources.allows_path(
        &root,
        &Default::default(),
        &format!("{}/src/a.rs", door.display())
    ));
    assert!(resources.allows_path(&root, &Default::default(), "src/a.rs"));
    assert!(Root::open(&top.path().join("other/a")).is_err());
}

/// The operating system is the judge: each accepted path is created as it was written.
#[test]
fn no_accepted_path_leaves_the_root() {
    let top = tree();
    let root = Root::open(&top.path().join("door")).unwrap();
    let resources = path_tool(json!({"pathAllow": ["**"], "pathDeny": ["src/keys/**"]}), true);
    let parts = [
        "src", "src", "src", "keys", "KEYS", "k", "a", "a.rs", "out", "back", "up", "into",
        "alias", "same", "dangling", "loop", "fresh", "other", "proj", "..", ".", "",
    ];
    let starts = ["", "", "./", "src/", &format!("{}/", root.path().display())];
    let mut random = fastrand::Rng::with_seed(2);
    let mut reached = 0;
    for _ in 0..4_000 {
        let picked: Vec<_> =
            (0..random.usize(1..6)).map(|_| random.choice(parts).unwrap()).collect();
        let path = format!("{}{}", random.choice(starts).unwrap(), picked.join("/"));
        let Ok(resolved) = check(&resources, &root, &path) else { continue };
        let written = root.path().join(&path);
        assert!(written.starts_with(root.path()), "{path}");
        let _ = fs::create_dir_all(&written);
        if let Ok(real) = written.canonicalize() {
            assert_eq!(real, root.path().join(resolved), "{path}");
            assert!(!real.starts_with(root.path().join("src/keys")), "{path}");
            reached += 1;
        }
    }
    assert!(reached > 500, "{reached}");
    assert_eq!(fs::read_dir(top.path().join("other")).unwrap().count(), 2);
}

#[test]
fn a_url_is_not_a_relative_path() {
    let top = tree();
    let root = Root::open(&top.path().join("proj")).unwrap();
    let resources = path_tool(json!({"pathAllow": ["**"]}), false);
    let urls = "file:///proj/k|FILE://localhost/k|File:/k|file:k|file:|file:src/keys/k| file:///k|\
        https://x.test/a|http:x.test|s3://bucket/k|hdfs:/k|git+ssh://x.test/a|compress.zlib://k|\
        jar:file:k!/a|zip::s3://bucket/k|cache:file:k|data:text/plain,a|C:/k";
    for url in urls.split('|') {
        let cause = check(&resources, &root, url).unwrap_err();
        assert_eq!(cause.reason(), "path_not_allowed");
        assert!(cause.message().contains("reads as a URL"), "{url}: {cause:?}");
    }
    let names = "notes/file:a|a:b|a:b/c|todo:|Re: plan.txt|12:30.log|2030-01-01T09:00/a|profile:a|\
        data:2030.csv|a:file|Foo::Bar.3pm|my notes:/a|./file:a";
    for name in names.split('|') {
        assert_eq!(check(&resources, &root, name).unwrap().to_str(), Some(name));
    }
    let inside = format!("{}/file:///k", root.path().display());
    assert_eq!(check(&resources, &root, &inside).unwrap().to_str(), Some("./file:/k"));
}
