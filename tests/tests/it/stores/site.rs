//! A place for one test's store and files.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use capcard::audit::Record;
use capcard::store::{MemoryStore, Store};
use capcard_store::{AuditLog, Options};
use serde_json::Value;
use tempfile::TempDir;

/// Held alone by a test that stops the server.
static SERVER: RwLock<()> = RwLock::new(());

pub struct Site {
    pub folder: TempDir,
    /// What `--store` takes.
    pub location: String,
    memory: Option<Arc<MemoryStore>>,
    server: Option<RwLockReadGuard<'static, ()>>,
}

impl Site {
    pub fn memory() -> Self {
        Self { memory: Some(Arc::default()), ..Self::sqlite() }
    }

    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let location = folder.path().join("store.db").display().to_string();
        Self { folder, location, memory: None, server: None }
    }

    /// An empty schema of its own on the test server.
    pub fn postgres() -> Self {
        let server = Some(SERVER.read().unwrap_or_else(PoisonError::into_inner));
        let url = std::env::var("CAPCARD_POSTGRES_URL").expect("CAPCARD_POSTGRES_URL is set");
        let schema = format!("test_{:x}", fastrand::u64(..));
        let location = format!("{url}?options=-csearch_path%3D{schema}");
        let site = Self { location, server, ..Self::sqlite() };
        site.sql(&format!("CREATE SCHEMA {schema}"));
        site
    }

    /// An empty database of its own, through PgBouncer in transaction mode.
    pub fn pgbouncer() -> Self {
        Self::pgbouncer_database(&format!("test_{:x}", fastrand::u64(..)))
    }

    /// PgBouncer pools some databases differently, by their names.
    pub fn pgbouncer_database(name: &str) -> Self {
        let mut site = Self::postgres();
        site.sql(&format!("CREATE DATABASE {name} TEMPLATE template0"));
        let url = std::env::var("CAPCARD_PGBOUNCER_URL").expect("CAPCARD_PGBOUNCER_URL is set");
        site.location = format!("{url}/{name}");
        site
    }

    pub fn is_postgres(&self) -> bool {
        self.location.starts_with("postgres:")
    }

    /// Keeps every other test off the server until the result is dropped.
    pub fn take_server(&mut self) -> Server {
        self.server = None;
        Server { _alone: SERVER.write().unwrap_or_else(PoisonError::into_inner) }
    }

    /// A new connection, as another process would have.
    pub fn open(&self) -> Arc<dyn Store> {
        self.open_with(&Options::new().timeout(Duration::from_mins(1)))
    }

    pub fn open_with(&self, options: &Options) -> Arc<dyn Store> {
        match &self.memory {
            Some(memory) => memory.clone(),
            None => eventually(|| options.open(&self.location)),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> AuditLog {
        AuditLog::open(&self.location).unwrap()
    }

    pub fn psql(&self) -> Child {
        let mut psql = Command::new("psql");
        psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", &self.location]);
        psql.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }

    /// Runs statements behind the store's back.
    pub fn sql(&self, statements: &str) {
        if self.is_postgres() {
            let mut psql = self.psql();
            psql.stdin.as_mut().unwrap().write_all(statements.as_bytes()).unwrap();
            assert!(psql.wait_with_output().unwrap().status.success(), "{statements}");
        } else {
            rusqlite::Connection::open(&self.location).unwrap().execute_batch(statements).unwrap();
        }
    }

    /// The one number that a query gives.
    pub fn number(&self, query: &str) -> i64 {
        if self.is_postgres() {
            let mut psql = Command::new("psql");
            let ran = Ran::of(psql.args(["-XqAt", "-c", query, &self.location])).exits(0);
            ran.out.trim().parse().unwrap()
        } else {
            let db = rusqlite::Connection::open(&self.location).unwrap();
            db.query_row(query, [], |row| row.get(0)).unwrap()
        }
    }

    /// The version of the store's schema.
    pub fn version(&self) -> i64 {
        self.number(match self.is_postgres() {
            true => "SELECT version FROM capcard_meta",
            false => "PRAGMA user_version",
        })
    }

    pub fn set_version(&self, version: i64) {
        self.sql(&match self.is_postgres() {
            true => format!("UPDATE capcard_meta SET version = {version}"),
            false => format!("PRAGMA user_version = {version}"),
        });
    }

    /// The store's tables as SQL, with no schema's name in it.
    pub fn dump(&self) -> String {
        let schema = self.location.rsplit_once("%3D").unwrap().1;
        let mut dump = Command::new("pg_dump");
        let dump = Ran::of(dump.args(["--no-owner", "--schema", schema, &self.location]));
        assert_eq!(dump.code, Some(0), "{}", dump.err);
        let skipped =
            ["--", "SET ", "SELECT pg_catalog", "CREATE SCHEMA", "\\restrict", "\\unrestrict"];
        let is_kept =
            |line: &&str| !line.is_empty() && !skipped.iter().any(|it| line.starts_with(it));
        let lines = dump.out.lines().filter(is_kept).map(|line| format!("{line}\n"));
        lines.collect::<String>().replace(&format!("{schema}."), "")
    }

    /// Runs `capcard` in the site's folder.
    pub fn capcard(&self, arguments: &[&str]) -> Ran {
        let mut command = capcard_tests::capcard();
        Ran::of(
            command.current_dir(&self.folder).env("CAPCARD_STORE", &self.location).args(arguments),
        )
    }
}

pub struct Server {
    _alone: std::sync::RwLockWriteGuard<'static, ()>,
}

impl Server {
    /// Stops it with no checkpoint, as a crash does.
    pub fn crash(&self) {
        assert!(control(&["stop", "--mode=immediate"]));
    }

    pub fn start(&self) {
        assert!(control(&["start"]));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = control(&["status"]) || control(&["start"]);
    }
}

fn control(arguments: &[&str]) -> bool {
    let program = std::env::var_os("CAPCARD_POSTGRES_CTL").expect("CAPCARD_POSTGRES_CTL is set");
    Command::new(program).args(arguments).stdout(Stdio::null()).status().unwrap().success()
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if it was killed.
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Self::after(spawn(command))
    }

    pub fn after(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:?}");
        self
    }

    #[track_caller]
    pub fn fails_with(self, text: &str) {
        assert!(self.code == Some(2) && self.err.contains(text), "{self:?}");
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn records(log: &AuditLog) -> Vec<Record> {
    log.records().unwrap().map(|logged| logged.unwrap().record().clone()).collect()
}

/// The first success of `attempt`, within a time that only a fault would use up.
#[track_caller]
pub fn eventually<T, E: std::fmt::Debug>(mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(began.elapsed() < Duration::from_secs(90), "{error:?}"),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
