//! A card that is reloaded from its files, with no async runtime.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use capcard::{CardLoader, CardWatcher, Dispatcher, Reload, ReloadError, Trust, block_on};
use tempfile::TempDir;

const OPEN: &str = "name: notes\ntools: [{name: search}]";
const CLOSED: &str = "name: notes\ntools: [{name: search, permission: deny}]";

fn start(folder: &TempDir, loader: &CardLoader) -> (Dispatcher, PathBuf) {
    let path = folder.path().join("card.yaml");
    fs::write(&path, OPEN).unwrap();
    let gate = Dispatcher::builder(loader.load(&path).unwrap()).handler("search", || Ok("found"));
    (gate.build().unwrap(), path)
}

fn searches(gate: &Dispatcher) -> bool {
    let chat = block_on(gate.session("chat", Trust::Tracked).open()).unwrap();
    block_on(chat.dispatch(r#"{"name": "search"}"#)).for_model() == "found"
}

#[test]
fn an_edit_is_loaded_and_a_bad_one_keeps_the_old_card() {
    let folder = TempDir::new().unwrap();
    let (gate, path) = start(&folder, &CardLoader::default());
    let watcher = CardWatcher::new(&gate, &path).unwrap();
    let look = || block_on(watcher.reload_if_changed());
    assert_eq!(look().unwrap(), Reload::Unchanged);

    fs::write(&path, "name: notes\ntools: [").unwrap();
    assert!(matches!(look(), Err(ReloadError::Card(_))));
    assert_eq!(look().unwrap(), Reload::Unchanged);
    fs::write(&path, "name: notes\ntools: [{name: erase}]").unwrap();
    assert!(matches!(look(), Err(ReloadError::Refused(_))));
    fs::remove_file(&path).unwrap();
    assert!(matches!(look(), Err(ReloadError::Unreadable(_))));
    assert!(matches!(CardWatcher::new(&gate, &path), Err(ReloadError::Unreadable(_))));
    assert!(searches(&gate));

    fs::write(&path, CLOSED).unwrap();
    assert_eq!(look().unwrap(), Reload::Reloaded);
    assert!(!searches(&gate));
}

#[test]
fn run_follows_the_file() {
    let folder = TempDir::new().unwrap();
    let (gate, path) = start(&folder, &CardLoader::default());
    let running = CardWatcher::new(&gate, &path).unwrap().run();
    std::thread::spawn(|| block_on(running));
    fs::write(&path, CLOSED).unwrap();
    let is_denied = |_| {
        std::thread::sleep(Duration::from_millis(50));
        !searches(&gate)
    };
    assert!((0..1200).any(is_denied));
}
