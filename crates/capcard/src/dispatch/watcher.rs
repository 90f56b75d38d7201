//! Notices that one of the card's files has changed, and loads them all once their writers are done.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fmt, fs};

use async_channel::{Receiver, Sender};
use parking_lot::Mutex;

use super::{BuildError, Dispatcher};
use crate::base::host_code::catch_panic;
use crate::base::text::escape;
use crate::base::timer::sleep;
use crate::card::watching::{imposed_bases, named_files};
use crate::lint::lines::lint_error_lines;
use crate::{Card, CardError, CardLoader};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long a file must stay unchanged before it is loaded.
/// Half of a YAML card may well load, without its denials.
const SETTLE_TIME: Duration = Duration::from_millis(300);
/// How often one caller waits for that.
const WAITS: usize = 10;

/// [Reloads](Dispatcher::reload) a dispatcher's card when its file, a base or a file of definitions
/// changes. A file is loaded once it has stood still for 300 ms. Clones share what they have seen.
///
/// ```no_run
/// # use capcard::{Card, CardWatcher, Dispatcher};
/// let gate = Dispatcher::builder(Card::load("card.yaml")?).build_without_handlers()?;
/// let watcher = CardWatcher::new(&gate, "card.yaml")?;
/// std::thread::spawn(|| capcard::block_on(watcher.run())); // Or `tokio::spawn(watcher.run())`.
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use = "a watcher does nothing until it is run"]
pub struct CardWatcher(Arc<WatchedCard>);

/// What [`CardWatcher::reload_if_changed`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reload {
    /// The new card is in force.
    Reloaded,
    /// No file has changed since the last reload, or since the last edit that was refused.
    Unchanged,
    /// A file is still being written, so the old card stays for now.
    StillChanging,
}

/// Why a card's files cannot be watched, or an edit was refused. The old card stays in force.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReloadError {
    /// A file is missing, or cannot be read twice, as a pipe cannot.
    #[error("{} is not a plain file that can be read", escape(&.0.display().to_string()))]
    Unreadable(PathBuf),
    /// The files do not load.
    #[error(transparent)]
    Card(#[from] CardError),
    /// The watcher's loader is not the one that imposed the card's bases.
    #[error("it would lose a base that the host imposed; give the watcher the card's `loader`")]
    LostBase,
    /// The dispatcher cannot serve the new card.
    #[error(transparent)]
    Refused(#[from] BuildError),
}

struct WatchedCard {
    dispatcher: Dispatcher,
    /// The file that is loaded.
    path: PathBuf,
    loader: CardLoader,
    /// Those of the card in force, and those that an edit names which is not in force.
    files: Mutex<BTreeSet<PathBuf>>,
    seen: Mutex<Versions>,
    /// Full during a reload, so that a second caller does not go on under the old card.
    reloading: (Sender<()>, Receiver<()>),
}

/// Lets the next caller reload when it is dropped.
struct ReloadGuard<'a>(&'a Receiver<()>);

impl Drop for ReloadGuard<'_> {
    fn drop(&mut self) {
        let _ = self.0.try_recv();
    }
}

impl CardWatcher {
    /// Watches the file that `dispatcher`'s card was loaded from. It reads the files once, now.
    ///
    /// # Errors
    /// If one of the card's files is not a plain file.
    pub fn new(dispatcher: &Dispatcher, path: impl Into<PathBuf>) -> Result<Self, ReloadError> {
        Self::with_loader(dispatcher, path, CardLoader::default())
    }

    /// As [`Self::new`], for a card that `loader` loaded.
    ///
    /// # Errors
    /// If one of the card's files is not a plain file.
    pub fn with_loader(
        dispatcher: &Dispatcher,
        path: impl Into<PathBuf>,
        loader: CardLoader,
    ) -> Result<Self, ReloadError> {
        let (path, in_force) = (path.into(), dispatcher.card());
        if !path.is_file() {
            return Err(ReloadError::Unreadable(path));
        }
        if let Some(pipe) = files_of(&in_force).find(|file| file.exists() && !file.is_file()) {
            return Err(ReloadError::Unreadable(pipe));
        }
        let files = files_of(&in_force).chain([path.clone()]).collect();
        let seen = versions(&files);
        let is_current = loader.load(&path).is_ok_and(|card| card.digest() == in_force.digest());
        Ok(Self(Arc::new(WatchedCard {
            dispatcher: dispatcher.clone(),
            path,
            loader,
            files: Mutex::new(files),
            seen: Mutex::new(if is_current { seen } else { Versions::new() }),
            reloading: async_channel::bounded(1),
        })))
    }

    /// The card's own file.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The files of the card in force, and those that a refused edit names.
    pub fn files(&self) -> Vec<PathBuf> {
        self.0.files.lock().iter().cloned().collect()
    }

    /// Looks at the files once. If one has changed, it waits up to 3 seconds for them to stand still.
    ///
    /// # Errors
    /// If the edit is refused. Each edit is reported once.
    pub async fn reload_if_changed(&self) -> Result<Reload, ReloadError> {
        let watched = &self.0;
        let (taken, released) = &watched.reloading;
        // Whoever was reloading has just waited, and callers must not pile up behind a file that
        // keeps changing.
        let waits = if taken.is_full() { 1 } else { WAITS };
        // It cannot fail, since this holds the receiver.
        let _ = taken.send(()).await;
        let _guard = ReloadGuard(released);
        for _ in 0..waits {
            let before = versions(&watched.files.lock());
            if before == *watched.seen.lock() {
                return Ok(Reload::Unchanged);
            }
            sleep(SETTLE_TIME).await;
            let on_pool = Arc::clone(watched);
            let (loaded, files) = blocking::unblock(move || on_pool.load()).await;
            let after = versions(&files);
            *watched.files.lock() = files;
            // A file that is newly named must stand still too.
            if after.iter().any(|(file, version)| before.get(file) != Some(version)) {
                watched.seen.lock().clear();
                continue;
            }
            *watched.seen.lock() = after;
            return watched.apply(loaded?).map(|()| Reload::Reloaded);
        }
        Ok(Reload::StillChanging)
    }

    /// Looks at the files twice a second, and logs each reload and each refused edit through
    /// `tracing`. It never returns.
    pub async fn run(self) {
        let path = escape(&self.0.path.display().to_string()).to_string();
        loop {
            match self.reload_if_changed().await {
                Ok(Reload::Reloaded) => {
                    tracing::info!(path, "reloaded the card");
                    for finding in lint_error_lines(&self.0.dispatcher.card()) {
                        tracing::warn!(path, %finding, "the card has a lint error");
                    }
                }
                Ok(Reload::Unchanged | Reload::StillChanging) => {}
                Err(error) => {
                    tracing::warn!(path, %error, "the card was not reloaded; the old one stays");
                }
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

impl WatchedCard {
    /// The card as the disk now has it, and the files to watch until that is in force.
    fn load(&self) -> (Result<Card, ReloadError>, BTreeSet<PathBuf>) {
        let unreadable = || Err(ReloadError::Unreadable(self.path.clone()));
        let known: Vec<_> = files_of(&self.dispatcher.card()).chain([self.path.clone()]).collect();
        let load = || {
            if !self.path.is_file() {
                return (unreadable(), named_files(known));
            }
            match self.loader.load(&self.path) {
                Ok(card) => {
                    let files = files_of(&card).chain(known).collect();
                    (Ok(card), files)
                }
                Err(why) => (Err(why.into()), named_files(known)),
            }
        };
        catch_panic(load).unwrap_or_else(|_| (unreadable(), self.files.lock().clone()))
    }

    fn apply(&self, card: Card) -> Result<(), ReloadError> {
        if imposed_bases(&card) < imposed_bases(&self.dispatcher.card()) {
            return Err(ReloadError::LostBase);
        }
        let files: BTreeSet<_> = files_of(&card).chain([self.path.clone()]).collect();
        self.dispatcher.reload(card)?;
        self.seen.lock().retain(|file, _| files.contains(file));
        *self.files.lock() = files;
        Ok(())
    }
}

impl fmt::Debug for CardWatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CardWatcher").field("path", &self.0.path).finish_non_exhaustive()
    }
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
