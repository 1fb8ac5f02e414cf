//! Child processes that stop when this process ends, however it ends.
//!
//! Each is a small shell script that waits on a pipe which only this process holds. Unlike a
//! destructor that also works after SIGKILL, and unlike `PR_SET_PDEATHSIG` it is portable and does
//! not fire when the spawning thread ends.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::Error;
use super::account::Account;
use super::binaries::Binaries;

pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Where a supervised program finds the `dir` that it was given, on Linux.
pub const INHERITED_DIR: &str = "/proc/self/fd/4";

const SHELL: &str = "/bin/sh";

#[derive(Clone, Copy)]
pub enum Shutdown {
    /// Postgres's "fast" mode: disconnect everyone, then write a checkpoint.
    Clean,
    Immediate,
}

impl Shutdown {
    fn signal(self) -> &'static str {
        match self {
            Self::Clean => "INT",
            Self::Immediate => "QUIT",
        }
    }
}

/// A child process. Dropping this closes its pipe, which stops the child just as the end of this process
/// would.
pub struct Process(Child);

impl Process {
    /// Runs one of the Postgres programs, which holds `dir` open and writes to `log`.
    pub fn supervise(
        binaries: &Binaries,
        program: &str,
        arguments: impl FnOnce(&mut Command) -> &mut Command,
        when_orphaned: Shutdown,
        dir: File,
        log: File,
    ) -> Result<Self, Error> {
        let mut command = script(binaries.account, include_str!("supervise.sh"));
        command.arg(when_orphaned.signal()).arg(binaries.dir.join(program));
        Self::spawn(arguments(&mut command).stdout(dir).stderr(log))
    }

    /// Starts a process that deletes `dir` when it is stopped, or when this process ends.
    pub fn sweeper(dir: &Path) -> Result<Self, Error> {
        let dir = std::path::absolute(dir).map_err(Error::io("locate", dir))?;
        let mut command = script(Account::Ours, include_str!("sweep.sh"));
        Self::spawn(command.arg(dir).stdout(Stdio::null()).stderr(Stdio::null()))
    }

    fn spawn(command: &mut Command) -> Result<Self, Error> {
        // In its own process group the child does not get Ctrl-C, so the node can shut down before Postgres
        // does.
        let child = command.stdin(Stdio::piped()).process_group(0).spawn();
        child.map(Self).map_err(Error::io("run", SHELL.as_ref()))
    }

    /// Whether it succeeded, or `None` while it runs.
    pub fn outcome(&mut self) -> Option<bool> {
        self.0.try_wait().map_or(Some(false), |status| status.map(|status| status.success()))
    }

    /// Waits for it to end, and tells whether it succeeded.
    pub async fn wait(&mut self) -> bool {
        loop {
            match self.outcome() {
                Some(succeeded) => return succeeded,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    pub async fn stop(&mut self, shutdown: Shutdown) {
        if let Some(mut pipe) = self.0.stdin.take() {
            // This fails only when the process has ended already.
            let _ = writeln!(pipe, "{}", shutdown.signal());
        }
        self.wait().await;
    }
}

fn script(account: Account, source: &str) -> Command {
    let mut command = account.command(SHELL.as_ref());
    // The script is passed in the environment, so that `ps` shows one short line.
    command.env("SCRIPT", source).args(["-c", r#"eval "$SCRIPT""#, "feedgate-postgres"]);
    command
}
