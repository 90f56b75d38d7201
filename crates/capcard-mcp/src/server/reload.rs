//! Notices that the card's file has changed, and loads it once its writer is done.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use capcard::{BuildError, Card};
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::log;

/// How long a file must stay unchanged before it is loaded.
/// Half of a YAML card may well load, without its denials.
const SETTLE_TIME: Duration = Duration::from_millis(300);
/// How often a call waits for that before the old card decides it.
const WAITS: usize = 10;

pub(super) struct CardFile {
    path: PathBuf,
    /// Held during a reload, so that no call slips by under the old card.
    seen: Mutex<Option<FileVersion>>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    bytes: u64,
    modified: Option<SystemTime>,
    /// A copy that keeps its source's time still changes these.
    #[cfg(unix)]
    node: (u64, i64, i64),
}

impl FileVersion {
    /// `None` unless it is a plain file.
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            bytes: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            node: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}

impl CardFile {
    /// `None` for what cannot be read twice, such as a pipe.
    pub(super) fn open(path: PathBuf, in_force: &Card) -> Option<Self> {
        let version = FileVersion::of(&path)?;
        let is_current = Card::load(&path).is_ok_and(|card| card.digest() == in_force.digest());
        Some(Self { path, seen: Mutex::new(is_current.then_some(version)) })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) async fn if_changed(&self, apply: impl FnOnce(Card) -> Result<(), BuildError>) {
        let waited = self.seen.try_lock().is_err();
        let mut seen = self.seen.lock().await;
        // Whoever held the lock has just waited, and calls must not pile up behind a file
        // that keeps changing.
        for _ in 0..if waited { 1 } else { WAITS } {
            let version = FileVersion::of(&self.path);
            if version == *seen {
                return;
            }
            sleep(SETTLE_TIME).await;
            let path = self.path.clone();
            let loaded =
                tokio::task::spawn_blocking(move || version.map(|_| Card::load(path))).await;
            if FileVersion::of(&self.path) != version {
                continue;
            }
            *seen = version;
            let applied = match loaded {
                Ok(Some(Ok(card))) => apply(card).map_err(|why| why.to_string()),
                Ok(Some(Err(why))) => Err(why.to_string()),
                Ok(None) | Err(_) => Err("its file cannot be read".to_owned()),
            };
            return self.report(applied);
        }
    }

    fn report(&self, applied: Result<(), String>) {
        let path = self.path.display();
        match applied {
            Ok(()) => log::note(format_args!("reloaded {path}")),
            Err(why) => {
                log::warn(format_args!(
                    "{path} was not reloaded, and the old card stays in force:"
                ));
                why.lines().for_each(log::note);
            }
        }
    }
}
