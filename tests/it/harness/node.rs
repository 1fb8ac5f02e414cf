use std::net::SocketAddr;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::{Caller, Credentials, DEADLINE, Value, eventually, text};

/// A `feedgate serve` process, killed when dropped.
pub struct Node {
    pub address: SocketAddr,
    /// The lines of standard output from before the node listened.
    pub printed: Vec<String>,
    process: Child,
    log: Arc<Mutex<Vec<String>>>,
}

impl Node {
    /// `command` must end by running `feedgate serve`.
    pub async fn start(mut command: Command, settings: &[(&str, &str)]) -> Self {
        let defaults = [
            ("FEEDGATE_LISTEN", "127.0.0.1:0"),
            ("FEEDGATE_METRICS_LISTEN", "127.0.0.1:0"),
            ("FEEDGATE_WEBHOOK_ALLOW", "127.0.0.0/8"),
            ("FEEDGATE_LOG", "feedgate=debug"),
        ];
        command.envs(defaults).envs(settings.iter().copied());
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let log = Arc::new(Mutex::new(Vec::new()));
        let (mut lines, kept) =
            (BufReader::new(process.stderr.take().unwrap()).lines(), log.clone());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                kept.lock().push(line);
            }
        });
        let mut stdout = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut printed = Vec::new();
        while let Some(line) = timeout(DEADLINE, stdout.next_line()).await.unwrap().unwrap() {
            match line.strip_prefix("listening on http://") {
                Some(address) => {
                    return Self { address: address.parse().unwrap(), printed, process, log };
                }
                None => printed.push(line),
            }
        }
        panic!("the node did not start: {:?}", log.lock());
    }

    pub fn anonymous(&self) -> Caller {
        Caller::new(self.address)
    }

    pub async fn sign_in(&self, client: &Credentials) -> Caller {
        let reply = self.anonymous().ask_token(client, &[]).await;
        self.anonymous().with_token(&text(&reply.json["access_token"]))
    }

    pub async fn is_ready(&self) -> bool {
        self.anonymous().get("/readyz").await.status == 200
    }

    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().unwrap().is_none()
    }

    pub fn log(&self) -> String {
        self.log.lock().join("\n")
    }

    /// The value of `feedgate_{name}`, or 0 if it is not reported.
    pub async fn metric(&self, name: &str) -> f64 {
        let announcement =
            async || self.log.lock().iter().find(|line| line.contains("serving metrics")).cloned();
        let announced: Value =
            serde_json::from_str(&eventually("metrics are served", announcement).await).unwrap();
        let page =
            Caller::new(text(&announced["address"]).parse().unwrap()).get("/metrics").await.text;
        let prefix = format!("feedgate_{name} ");
        page.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap_or(0.0)
    }

    pub fn resident_mib(&self) -> f64 {
        let pid = self.process.id().unwrap().to_string();
        let output =
            std::process::Command::new("ps").args(["-o", "rss=", "-p", &pid]).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().parse::<f64>().unwrap() / 1024.0
    }

    /// Changes the running process's soft limit on file descriptors.
    pub async fn limit_descriptors(&self, limit: usize) {
        let process = format!("--pid={}", self.process.id().unwrap());
        super::succeed(Command::new("prlimit").args([process, format!("--nofile={limit}:")])).await;
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id().unwrap() as i32), signal).unwrap();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        timeout(DEADLINE, self.process.wait()).await.expect("the node exits").unwrap()
    }

    pub async fn stop(mut self) {
        self.signal(Signal::SIGTERM);
        assert!(self.exit().await.success());
    }

    pub async fn kill(mut self) {
        self.signal(Signal::SIGKILL);
        self.exit().await;
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log.lock();
            eprintln!(
                "log of {}:\n{}",
                self.address,
                log[log.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}
