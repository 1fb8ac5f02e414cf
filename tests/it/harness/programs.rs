//! Postgres's own programs, such as `pg_dump`.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use tokio::process::Command;
use tokio::time::timeout;

use super::DEADLINE;

static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(directory) = std::env::var_os("FEEDGATE_POSTGRES_BIN") {
        return directory.into();
    }
    let output = std::process::Command::new("pg_config").arg("--bindir").output();
    let output = output.expect("install PostgreSQL, or set FEEDGATE_POSTGRES_BIN");
    String::from_utf8(output.stdout).unwrap().trim().into()
});

pub fn postgres_program(name: &str) -> Command {
    let mut command = Command::new(DIRECTORY.join(name));
    command.kill_on_drop(true);
    command
}

/// Runs a command that must succeed, and returns what it printed.
pub async fn succeed(command: &mut Command) -> String {
    let output = timeout(DEADLINE, command.output()).await.expect("the command ends").unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The variables that make a process's clock run this many seconds ahead, through libfaketime.
pub fn shifted_clock(seconds: i64) -> Vec<(&'static str, String)> {
    if seconds == 0 {
        return Vec::new();
    }
    let debian = format!("/usr/lib/{}-linux-gnu/faketime", std::env::consts::ARCH);
    let library = [&debian, "/usr/lib64/faketime", "/usr/lib/faketime", "/usr/local/lib/faketime"]
        .map(|directory| format!("{directory}/libfaketimeMT.so.1"))
        .into_iter()
        .find(|path| std::fs::exists(path).unwrap())
        .expect("install libfaketime");
    vec![
        ("LD_PRELOAD", library),
        ("FAKETIME", format!("{seconds:+}")),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ("FAKETIME_DISABLE_SHM", "1".into()),
    ]
}

/// A port below those that the system hands out by itself, so that it stays free across a restart.
///
/// No port is given twice, because its first taker may not be listening yet.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| fastrand::u16(10_000..19_000).into());
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    (0..1000).map(|_| NEXT.fetch_add(1, Ordering::Relaxed)).find(is_free).unwrap()
}
