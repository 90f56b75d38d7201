//! The contract by example: each folder of `tests/cases`, through `capcard replay`.

use std::fs;
use std::path::Path;

use capcard_tests::{capcard, repository};
use serde_json::Value;

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn plant(tree: &Value, base: &Path) {
    for (name, content) in tree.as_object().unwrap() {
        let path = base.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match content.as_str() {
            Some(text) => fs::write(path, text).unwrap(),
            #[cfg(unix)]
            None => std::os::unix::fs::symlink(content["link"].as_str().unwrap(), path).unwrap(),
            #[cfg(not(unix))]
            None => panic!("this case needs symbolic links"),
        }
    }
}

fn replays(case: &str) {
    let (folder, scratch) = (repository("tests/cases").join(case), tempfile::tempdir().unwrap());
    let root = scratch.path().join("proj");
    fs::create_dir(&root).unwrap();
    if let Ok(tree) = fs::read_to_string(folder.join("tree.json")) {
        plant(&serde_json::from_str(&tree).unwrap(), scratch.path());
    }
    let text = fs::read_to_string(folder.join("events.jsonl")).unwrap();
    let events = lines(&text.replace("$ROOT", root.to_str().unwrap()));
    let blind = events.iter().cloned().map(|mut event| {
        event.as_object_mut().unwrap().retain(|key, _| key != "expect" && key != "gets");
        format!("{event}\n")
    });
    let transcript = scratch.path().join("events.jsonl");
    fs::write(&transcript, blind.collect::<String>()).unwrap();
    let mut replay = capcard();
    replay.arg("replay").args([&folder.join("card.json"), &transcript]).arg("--root").arg(&root);
    let done = replay.args(["--format", "json"]).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    let verdicts = lines(str::from_utf8(&done.stdout).unwrap());
    let calls: Vec<_> = events.iter().filter(|event| event.get("expect").is_some()).collect();
    assert_eq!(verdicts.len(), calls.len());
    for (event, verdict) in calls.into_iter().zip(verdicts) {
        for (key, wanted) in event["expect"].as_object().unwrap() {
            let none = if key == "warnings" { Value::Array(Vec::new()) } else { Value::Null };
            assert_eq!(verdict.get(key).unwrap_or(&none), wanted, "{event}");
        }
        if let Some(arguments) = event.get("gets") {
            assert_eq!(&verdict["arguments"], arguments, "{event}");
        }
    }
}

#[test]
fn every_transcript_gets_its_verdicts() {
    let folders = fs::read_dir(repository("tests/cases")).unwrap().map(|it| it.unwrap().path());
    let cases: Vec<_> = folders.filter(|folder| folder.join("events.jsonl").exists()).collect();
    assert!(cases.len() >= 9);
    cases.iter().for_each(|case| replays(case.file_name().unwrap().to_str().unwrap()));
}

#[test]
fn every_bad_card_is_refused_by_name() {
    let folders = fs::read_dir(repository("tests/cases")).unwrap().map(|it| it.unwrap().path());
    let cases: String =
        folders.filter_map(|it| fs::read_to_string(it.join("cards.jsonl")).ok()).collect();
    assert!(cases.lines().count() >= 30);
    for case in lines(&cases) {
        let text = case["card"].as_str().map_or_else(|| format!("{:#}", case["card"]), Into::into);
        let files = case["files"].as_object().into_iter().flatten();
        let loader = files
            .fold(capcard::Card::loader(), |it, (name, file)| it.file(name, format!("{file:#}")));
        let error = loader.name("card.json").parse(&text).unwrap_err();
        let name = case["names"].as_str().unwrap();
        assert!(
            error.diagnostics().iter().any(|it| it.message().contains(name) || it.file() == name),
            "{error}"
        );
    }
}
