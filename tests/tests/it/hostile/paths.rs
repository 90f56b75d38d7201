//! Random paths through a random tangle of links, against what the file system itself says.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use capcard::{Call, block_on};
use fastrand::Rng;
use serde_json::json;

use super::{builder, open, pick, seeds};

const FOLDERS: [&str; 6] = ["root", "root/a", "root/a/b", "root/secret", "rooted", "rooted/a"];

fn plant(top: &Path, random: &mut Rng) {
    for folder in FOLDERS {
        fs::create_dir(top.join(folder)).unwrap();
        fs::write(top.join(folder).join("file"), "").unwrap();
    }
    symlink("root", top.join("door")).unwrap();
    for link in FOLDERS.into_iter().flat_map(|folder| ["x", "y"].map(|it| format!("{folder}/{it}")))
    {
        let near = ["..", "../..", ".", "a", "x", "y/file", "../rooted", "../secret/file", "gone"];
        let far = top.join(pick(random, &FOLDERS));
        let target = if random.bool() { far } else { pick(random, &near).into() };
        symlink(target, top.join(link)).unwrap();
    }
}

/// Where a file made at `path` would be. A dangling link on the way fails the test.
fn destination(path: &Path) -> PathBuf {
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok()).unwrap();
    let real = existing.canonicalize().unwrap_or_else(|error| panic!("{path:?}: {error}"));
    real.join(path.strip_prefix(existing).unwrap())
}

#[test]
fn no_accepted_path_leaves_the_root_or_reaches_what_is_denied() {
    let tools = json!([{"name": "t", "args": ["path"], "writes": false}]);
    let card = json!({"name": "c", "pathAllow": ["**"], "pathDeny": ["secret"], "tools": tools});
    let (mut through_links, mut refused) = (0, 0);
    for mut random in seeds(12) {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        plant(&top, &mut random);
        let root = top.join("root");
        let session = open(builder(&card).root(top.join(pick(&mut random, &["root", "door"]))));
        for _ in 0..250 {
            let names = ["a", "b", "x", "y", "x", "y", "file", "new", "secret", ".", "..", "", "~"];
            let parts: Vec<_> =
                (0..random.usize(1..5)).map(|_| pick(&mut random, &names)).collect();
            let mut path = parts.join("/");
            if random.u8(..4) == 0 {
                let start = pick(&mut random, &["root", "door", "rooted"]);
                path = format!("{}/{start}/{path}", top.display());
            }
            match block_on(session.authorize(Call::new("t", json!({"path": path})))) {
                Ok(permit) => {
                    let written: PathBuf = root.join(&path).components().collect();
                    let real = destination(&written);
                    let inside = real.strip_prefix(&root).unwrap_or_else(|_| panic!("{path} left"));
                    assert!(inside.iter().all(|name| name != "secret"), "{path}");
                    assert_eq!(root.join(permit.context().paths()[0].resolved()), real, "{path}");
                    through_links += usize::from(real != written);
                }
                Err(outcome) => {
                    assert_eq!(outcome.verdict().reason(), "path_not_allowed");
                    refused += 1;
                }
            }
        }
    }
    assert!(through_links > 100 && refused > 1_000, "{through_links} links, {refused} refused");
}
