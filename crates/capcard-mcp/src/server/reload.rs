//! Notices that one of the card's files has changed, and loads them all once their writers are done.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use capcard::internal::{imposed_bases, named_files};
use capcard::{BuildError, Card, CardLoader, Dispatcher};
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::log;

/// How long a file must stay unchanged before it is loaded.
/// Half of a YAML card may well load, without its denials.
const SETTLE_TIME: Duration = Duration::from_millis(300);
/// How often a call waits for that before the old card decides it.
const WAITS: usize = 10;

pub(super) struct CardFiles {
    /// The one that is loaded.
    path: PathBuf,
    loader: CardLoader,
    /// Those of the card in force, and those that an edit names which is not in force.
    watched: parking_lot::Mutex<BTreeSet<PathBuf>>,
    /// Held during a reload, so that no call slips by under the old card.
    seen: Mutex<Versions>,
}

type Versions = BTreeMap<PathBuf, Option<FileVersion>>;

fn versions(files: &BTreeSet<PathBuf>) -> Versions {
    files.iter().map(|file| (file.clone(), FileVersion::of(file))).collect()
}

fn files_of(card: &Card) -> impl Iterator<Item = PathBuf> {
    card.files().map(Path::to_owned)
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

impl CardFiles {
    /// `None` if one of the files cannot be read twice, as a pipe cannot.
    pub(super) fn open(path: PathBuf, loader: CardLoader, in_force: &Card) -> Option<Self> {
        FileVersion::of(&path)?;
        if let Some(pipe) = in_force.files().find(|file| file.exists() && !file.is_file()) {
            let pipe = pipe.display();
            log::warn(format_args!("the card will not be reloaded: {pipe} is not a plain file"));
            return None;
        }
        let watched = files_of(in_force).chain([path.clone()]).collect();
        let seen = versions(&watched);
        let is_current = loader.load(&path).is_ok_and(|card| card.digest() == in_force.digest());
        let seen = Mutex::new(if is_current { seen } else { Versions::new() });
        Some(Self { path, loader, watched: watched.into(), seen })
    }

    pub(super) fn watched(&self) -> BTreeSet<PathBuf> {
        self.watched.lock().clone()
    }

    pub(super) async fn if_changed(
        &self,
        dispatcher: &Dispatcher,
        apply: impl FnOnce(Card) -> Result<(), BuildError>,
    ) {
        let waited = self.seen.try_lock().is_err();
        let mut seen = self.seen.lock().await;
        // Whoever held the lock has just waited, and calls must not pile up behind a file
        // that keeps changing.
        for _ in 0..if waited { 1 } else { WAITS } {
            let before = versions(&self.watched.lock());
            if before == *seen {
                return;
            }
            sleep(SETTLE_TIME).await;
            let in_force = dispatcher.card();
            let (loaded, files) = self.load(&in_force).await;
            let mut after = versions(&files);
            *self.watched.lock() = files;
            // A file that is newly named must stand still too.
            if after.iter().any(|(file, version)| before.get(file) != Some(version)) {
                seen.clear();
                continue;
            }
            let applied = loaded.and_then(|card| {
                if imposed_bases(&card) < imposed_bases(&in_force) {
                    return Err("it would lose a base that the host imposed; see `Server::loader`"
                        .to_owned());
                }
                let files: BTreeSet<_> = files_of(&card).chain([self.path.clone()]).collect();
                apply(card).map_err(|why| why.to_string())?;
                after.retain(|file, _| files.contains(file));
                *self.watched.lock() = files;
                Ok(())
            });
            *seen = after;
            return self.report(applied);
        }
    }

    /// The card as the disk now has it, and the files to watch until that is in force.
    async fn load(&self, in_force: &Card) -> (Result<Card, String>, BTreeSet<PathBuf>) {
        const UNREADABLE: &str = "its file cannot be read";
        let (path, loader) = (self.path.clone(), self.loader.clone());
        let known: Vec<_> = files_of(in_force).chain([path.clone()]).collect();
        let loading = tokio::task::spawn_blocking(move || {
            let loaded = match FileVersion::of(&path) {
                Some(_) => loader.load(path).map_err(|why| why.to_string()),
                None => Err(UNREADABLE.to_owned()),
            };
            let files = match &loaded {
                Ok(card) => files_of(card).chain(known).collect(),
                Err(_) => named_files(known),
            };
            (loaded, files)
        });
        loading.await.unwrap_or_else(|_| (Err(UNREADABLE.to_owned()), self.watched()))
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
