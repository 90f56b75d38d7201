//! The server's process: started in a group of its own, watched, and ended with all it started.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::log;

/// How long the server gets after its input is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(800);
/// How long the last output of a server that has exited gets to arrive.
const DRAIN_TIME: Duration = Duration::from_millis(250);
const STDERR_LINE_BYTES: u64 = 2048;
const STDERR_LINES_A_SECOND: usize = 200;

/// Dropping it ends the server too, but in the background.
#[derive(Debug)]
pub(super) struct Process {
    stop: Option<oneshot::Sender<()>>,
    supervisor: JoinHandle<Option<ExitStatus>>,
}

#[derive(Debug)]
pub(super) struct Pipes {
    pub(super) input: ChildStdin,
    pub(super) output: ChildStdout,
    /// Closes when the server is gone, even if something that it started holds `output` open.
    pub(super) gone: watch::Receiver<()>,
}

impl Process {
    pub(super) fn start(command: &mut Command) -> io::Result<(Self, Pipes)> {
        let (errors, error_end) = io::pipe()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(error_end).kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let child = command.spawn();
        // The command would hold the pipe open for ever.
        command.stderr(Stdio::null());
        let mut child = child?;
        let group = ProcessGroup::led_by(&child);
        let (Some(input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(io::Error::other("it has no standard streams"));
        };
        let (relaying, relayed) = oneshot::channel::<()>();
        std::thread::Builder::new().name("capcard-stderr".into()).spawn(move || {
            relay(errors);
            drop(relaying);
        })?;
        let (stop, stopped) = oneshot::channel();
        let (alive, gone) = watch::channel(());
        let supervisor = tokio::spawn(async move {
            let status = supervise(child, group, stopped).await;
            let _ = tokio::join!(timeout(DRAIN_TIME, relayed), timeout(DRAIN_TIME, alive.closed()));
            status
        });
        Ok((Self { stop: Some(stop), supervisor }, Pipes { input, output, gone }))
    }

    /// Ends the group. The caller has closed the server's input. Returns the server's status if it
    /// ended without being made to. It may be called again only if it did not finish.
    pub(super) async fn end(&mut self) -> Option<ExitStatus> {
        self.stop = None;
        (&mut self.supervisor).await.ok()?
    }
}

async fn supervise(
    mut child: Child,
    group: ProcessGroup,
    stopped: oneshot::Receiver<()>,
) -> Option<ExitStatus> {
    let status = tokio::select! {
        status = child.wait() => status.inspect(|status| {
            log::warn(format_args!("the server has ended ({status})"));
        }).ok(),
        _ = stopped => timeout(GRACE, child.wait()).await.ok().and_then(Result::ok),
    };
    group.terminate();
    match status {
        // What it left behind gets a moment to tidy up.
        Some(_) => sleep(GRACE / 16).await,
        None => drop(timeout(GRACE, child.wait()).await),
    }
    drop(group);
    let _ = timeout(GRACE, child.kill()).await;
    status
}

/// A process group, killed on drop.
#[cfg(unix)]
struct ProcessGroup {
    id: Option<rustix::process::Pid>,
    /// A member that kills the group when its input closes, which happens even if this process
    /// is killed outright. It also keeps the group's id from being given to another.
    _watchdog: Option<Child>,
}

#[cfg(unix)]
impl ProcessGroup {
    fn led_by(leader: &Child) -> Self {
        let id = leader.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
        let watchdog = id.and_then(|id| {
            let mut watchdog = Command::new("/bin/sh");
            watchdog.args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"]).env_clear();
            watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            watchdog.process_group(id.as_raw_nonzero().get()).spawn().ok()
        });
        Self { id, _watchdog: watchdog }
    }

    fn terminate(&self) {
        self.signal(rustix::process::Signal::TERM);
    }

    fn signal(&self, signal: rustix::process::Signal) {
        if let Some(id) = self.id {
            // It fails only if the group is already gone.
            let _ = rustix::process::kill_process_group(id, signal);
        }
    }
}

#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(rustix::process::Signal::KILL);
    }
}

/// Without process groups, only the server itself is ended.
#[cfg(not(unix))]
struct ProcessGroup;

#[cfg(not(unix))]
impl ProcessGroup {
    fn led_by(_: &Child) -> Self {
        Self
    }

    fn terminate(&self) {}
}

/// Drains the server's standard error, and passes on as much as a person could use.
fn relay(errors: impl Read) {
    let mut errors = BufReader::with_capacity(64 * 1024, errors);
    let mut line = Vec::new();
    let (mut second, mut lines) = (Instant::now(), 0);
    while errors.by_ref().take(STDERR_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|n| n > 0)
    {
        if second.elapsed() > Duration::from_secs(1) {
            (second, lines) = (Instant::now(), 0);
        }
        lines += 1;
        if lines < STDERR_LINES_A_SECOND {
            log::line("server", String::from_utf8_lossy(&line).trim_end());
        } else if lines == STDERR_LINES_A_SECOND {
            log::warn("the server floods its standard error; some lines are left out");
        }
        line.clear();
    }
}
