//! Postgres's own programs, such as `pg_dump`.

use std::path::PathBuf;
use std::sync::LazyLock;

use tokio::process::Command;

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
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
