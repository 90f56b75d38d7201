//! A process and all that it starts, which end together.

use std::io;
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

#[cfg(unix)]
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// Dropping this kills every process in the group.
pub(super) struct ProcessGroup {
    leader: Child,
    is_stopped: bool,
}

impl ProcessGroup {
    pub(super) fn start(command: &mut Command) -> io::Result<Self> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        Ok(Self { leader: command.spawn()?, is_stopped: false })
    }

    pub(super) fn streams(&mut self) -> io::Result<(ChildStdout, ChildStderr)> {
        let streams = self.leader.stdout.take().zip(self.leader.stderr.take());
        streams.ok_or_else(|| io::Error::other("the command's output is not piped"))
    }

    pub(super) fn ends_within(&mut self, limit: Duration) -> io::Result<bool> {
        let (began, mut pause) = (Instant::now(), Duration::from_millis(1));
        while !self.has_ended()? {
            let Some(left) = limit.checked_sub(began.elapsed()) else { return Ok(false) };
            thread::sleep(pause.min(left));
            pause = (pause * 2).min(Duration::from_millis(20));
        }
        Ok(true)
    }

    /// The leader is left unreaped, so that its id cannot go to another group before the kill.
    #[cfg(unix)]
    fn has_ended(&mut self) -> io::Result<bool> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let ended = waitid(WaitId::Pid(Pid::from_child(&self.leader)), options);
        // Only a host that reaps children itself causes an error, and then the id is not ours.
        self.is_stopped = ended.is_err();
        Ok(ended?.is_some())
    }

    #[cfg(not(unix))]
    fn has_ended(&mut self) -> io::Result<bool> {
        Ok(self.leader.try_wait()?.is_some())
    }

    /// Kills whatever is left, and says how the leader ended.
    pub(super) fn stop(&mut self) -> io::Result<ExitStatus> {
        if !std::mem::replace(&mut self.is_stopped, true) {
            #[cfg(unix)]
            let _ = kill_process_group(Pid::from_child(&self.leader), Signal::KILL);
            let _ = self.leader.kill();
        }
        self.leader.wait()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
