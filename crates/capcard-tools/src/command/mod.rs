//! Runs one command that the host chose.

mod capture;
mod group;

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt};

use capcard::{Context, HandlerError};
use serde_json::{Value, json};

use self::capture::Capture;
use self::group::ProcessGroup;

/// How long to wait for output that a process which left the group is holding open.
const DRAIN_TIME: Duration = Duration::from_secs(2);

/// Makes a handler that runs one argv, with no shell, no input and an empty environment.
///
/// Nothing that the model sends reaches the command. What the command runs is outside the gate:
/// if it runs code that the model wrote, put it in a sandbox.
#[derive(Clone)]
#[must_use]
pub struct FixedCommand {
    program: PathBuf,
    arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    folder: Option<PathBuf>,
    timeout: Duration,
    max_output: usize,
}

impl FixedCommand {
    /// A program and its arguments. The program is found now, in the absolute folders of this
    /// process's `PATH`, so that no file written later can stand in for it.
    ///
    /// # Errors
    /// If `argv` is empty, or there is no such program.
    pub fn new(argv: impl IntoIterator<Item = impl AsRef<OsStr>>) -> io::Result<Self> {
        let mut argv = argv.into_iter().map(|word| word.as_ref().to_owned());
        let empty = || io::Error::new(ErrorKind::InvalidInput, "a command needs a program");
        Ok(Self {
            program: find(Path::new(&argv.next().ok_or_else(empty)?))?,
            arguments: argv.collect(),
            environment: Vec::new(),
            folder: None,
            timeout: Duration::from_secs(50),
            max_output: 64 * 1024,
        })
    }

    /// Sets a variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Passes on the value that this process has now for a variable, if it has one.
    pub fn inherit_env(self, name: impl AsRef<OsStr>) -> Self {
        match env::var_os(&name) {
            Some(value) => self.env(name, value),
            None => self,
        }
    }

    /// Where it runs. Default: the dispatcher's root, which a relative `folder` is also under.
    pub fn current_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// When it is killed. Keep it some seconds under
    /// [`Limits::handler_time`](capcard::Limits::handler_time). Default: 50 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The bytes kept of each stream: its start and its end. Default: 64 KiB.
    pub fn max_output(self, max_output: usize) -> Self {
        Self { max_output, ..self }
    }

    /// The handler. It returns `{success, exit_code, timed_out, stdout, stderr, truncated}`, also
    /// when the command fails; `exit_code` is null after a signal.
    ///
    /// On Unix the command has its own process group, which is killed when it ends or times out.
    pub fn run(self) -> impl Fn(Value, Context) -> Result<Value, HandlerError> {
        move |_, cx| {
            let mut command = self.command(cx.root())?;
            let group = ProcessGroup::start(&mut command).map_err(|error| {
                HandlerError::nothing_happened(format!("cannot start {:?}: {error}", self.program))
            })?;
            Ok(self.watch(group)?)
        }
    }

    fn command(&self, root: Option<&Path>) -> Result<Command, HandlerError> {
        let folder = match (root, &self.folder) {
            (Some(root), Some(folder)) => root.join(folder),
            (Some(root), None) => root.to_owned(),
            (None, Some(folder)) if folder.is_absolute() => folder.clone(),
            (None, _) => {
                let why = "a command needs the dispatcher's root, or an absolute `current_dir`";
                return Err(HandlerError::nothing_happened(why));
            }
        };
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(folder);
        command.env_clear().envs(self.environment.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command)
    }

    fn watch(&self, mut group: ProcessGroup) -> io::Result<Value> {
        let (stdout, stderr) = group.streams()?;
        let stdout = Capture::start(stdout, self.max_output)?;
        let stderr = Capture::start(stderr, self.max_output)?;
        let timed_out = !group.ends_within(self.timeout)?;
        let status = group.stop()?;
        let deadline = Instant::now() + DRAIN_TIME;
        let (stdout, stderr) = (stdout.finish(deadline), stderr.finish(deadline));
        Ok(json!({
            "success": status.success() && !timed_out,
            "exit_code": status.code(),
            "timed_out": timed_out,
            "stdout": stdout.text,
            "stderr": stderr.text,
            "truncated": stdout.is_cut || stderr.is_cut,
        }))
    }
}

/// Shows no argument and no variable, since either may be a secret.
impl fmt::Debug for FixedCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FixedCommand").field("program", &self.program).finish_non_exhaustive()
    }
}

/// Links are kept, since a program may go by the name that it is called by.
fn find(program: &Path) -> io::Result<PathBuf> {
    let places = if program.components().count() > 1 {
        vec![std::path::absolute(program)?]
    } else {
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path).filter(|it| it.is_absolute()).map(|it| it.join(program)).collect()
    };
    let mut spellings =
        places.into_iter().flat_map(|it| [it.with_added_extension(env::consts::EXE_EXTENSION), it]);
    let missing =
        || io::Error::new(ErrorKind::NotFound, format!("there is no program {program:?}"));
    spellings.find(|file| is_program(file)).ok_or_else(missing)
}

#[cfg(unix)]
fn is_program(file: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_program(file: &Path) -> bool {
    file.is_file()
}
