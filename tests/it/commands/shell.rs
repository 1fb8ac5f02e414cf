//! Runs the binary and watches what it prints.

use std::collections::HashMap;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::time::timeout;

use crate::harness::{Credentials, DEADLINE, Node};

/// The variables that a user has exported.
#[derive(Clone, Default)]
pub struct Shell(pub HashMap<String, String>);

pub struct Running {
    pub process: Child,
    pub stdout: Printed<ChildStdout>,
    pub stderr: Printed<ChildStderr>,
}

pub struct Printed<R>(pub BufReader<R>);

pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Shell {
    pub fn of(node: &Node, client: &Credentials) -> Self {
        Self::default()
            .with("FEEDGATE_URL", &format!("http://{}", node.address))
            .with("FEEDGATE_CLIENT_ID", &client.id)
            .with("FEEDGATE_CLIENT_SECRET", &client.secret)
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut shell = self.clone();
        shell.0.insert(name.into(), value.into());
        shell
    }

    /// The words of `line` are the arguments.
    pub fn start(&self, line: &str) -> Running {
        let mut command = Command::new(env!("CARGO_BIN_EXE_feedgate"));
        let kept = ["PATH", "HOME", "FEEDGATE_POSTGRES_BIN"];
        command
            .env_clear()
            .envs(std::env::vars().filter(|(name, _)| kept.contains(&name.as_str())));
        command.envs(&self.0).args(line.split(' ')).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let stdout = Printed(BufReader::new(process.stdout.take().unwrap()));
        let stderr = Printed(BufReader::new(process.stderr.take().unwrap()));
        Running { process, stdout, stderr }
    }

    /// Starts `tail` or `listen`, and returns once it has its cursor.
    pub async fn follow(&self, line: &str) -> Running {
        let mut running = self.start(line);
        running.stderr.line_with(" events after ").await;
        running
    }

    pub async fn run(&self, line: &str) -> Finished {
        self.start(line).finish().await
    }

    pub async fn run_on_file(&self, line: &str, content: &str) -> Finished {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        self.run(&format!("{line} --file={}", file.path().display())).await
    }
}

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id().unwrap() as i32), signal).unwrap();
    }

    pub async fn finish(mut self) -> Finished {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        let ending = async {
            let (out, err) = (&mut self.stdout.0, &mut self.stderr.0);
            let process = self.process.wait();
            tokio::try_join!(
                process,
                out.read_to_string(&mut stdout),
                err.read_to_string(&mut stderr)
            )
        };
        let (status, ..) = timeout(DEADLINE, ending).await.expect("the command ends").unwrap();
        Finished { code: status.code(), stdout, stderr }
    }
}

impl<R: AsyncRead + Unpin> Printed<R> {
    pub async fn line_with(&mut self, needle: &str) -> String {
        let mut passed = Vec::new();
        let search = async {
            while let Some(line) = (&mut self.0).lines().next_line().await.unwrap() {
                if line.contains(needle) {
                    return Some(line);
                }
                passed.push(line);
            }
            None
        };
        let found = timeout(DEADLINE, search).await.ok().flatten();
        found.unwrap_or_else(|| panic!("no line with {needle:?} in {passed:?}"))
    }
}

impl Finished {
    /// What a command that must have succeeded printed.
    #[track_caller]
    pub fn lines(&self) -> Vec<&str> {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self.stdout.lines().collect()
    }

    #[track_caller]
    pub fn assert_failed(&self, cause: &str) {
        assert!(self.code == Some(1) && self.stderr.contains(cause), "{}", self.stderr);
    }
}
