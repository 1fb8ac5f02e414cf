//! The directory that holds a cluster, and the programs that are run on it.
//!
//! ```text
//! data/      what Postgres calls the data directory; it appears only when it is complete
//! password   the superuser's password
//! port       the port that was used last
//! log        what initdb and the server have said since we opened the directory
//! lock       held by the process that uses the cluster
//! ```

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::account::Account;
use super::binaries::Binaries;
use super::process::{INHERITED_DIR, POLL_INTERVAL, Process, Shutdown};
use super::{Error, directories};

/// How long to wait for the lock of a previous `feedgate` process, which may have just been killed.
const OWNER_EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// How long to wait for that process's Postgres server to write its last checkpoint and exit.
const SERVER_EXIT_TIMEOUT: Duration = Duration::from_secs(60);
const LOG_LINES_SHOWN: usize = 10;

const SETTINGS: [&str; 5] = [
    "--listen_addresses=127.0.0.1",
    "--unix_socket_directories=",
    "--max_connections=500",
    "--shared_buffers=256MB",
    "--max_wal_size=4GB",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    Persistent,
    /// Never flushed to disk: it survives a crash of Postgres, but not one of the machine.
    Temporary,
}

impl Lifetime {
    pub fn shutdown(self) -> Shutdown {
        match self {
            Self::Persistent => Shutdown::Clean,
            Self::Temporary => Shutdown::Immediate,
        }
    }
}

pub struct Cluster {
    dir: PathBuf,
    lifetime: Lifetime,
    /// The directory itself, locked. Every Postgres process inherits this descriptor.
    handle: File,
    log: File,
    _lock: File,
}

impl Cluster {
    /// Creates `dir` if need be, and becomes its only user.
    pub async fn open(dir: &Path, lifetime: Lifetime) -> Result<Self, Error> {
        directories::create_owned(dir)?;
        let dir = fs::canonicalize(dir).map_err(Error::io("locate", dir))?;
        let _lock = lock(create_private(&dir.join("lock"))?, &dir, OWNER_EXIT_TIMEOUT).await?;
        let handle = File::open(&dir).map_err(Error::io("open", &dir))?;
        let handle = lock(handle, &dir, SERVER_EXIT_TIMEOUT).await?;
        let log = create_private(&dir.join("log"))?;
        Ok(Self { dir, lifetime, handle, log, _lock })
    }

    #[cfg(test)]
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn lifetime(&self) -> Lifetime {
        self.lifetime
    }

    /// The version that made the cluster, if it has been made.
    pub fn major_version(&self) -> Result<Option<u32>, Error> {
        let path = self.dir.join("data/PG_VERSION");
        let text = if_present(fs::read_to_string(&path)).map_err(Error::io("read", &path))?;
        Ok(text.and_then(|text| text.trim().parse().ok()))
    }

    pub fn last_port(&self) -> Option<u16> {
        fs::read_to_string(self.dir.join("port")).ok()?.trim().parse().ok()
    }

    pub fn remember_port(&self, port: u16) -> Result<(), Error> {
        let path = self.dir.join("port");
        fs::write(&path, port.to_string()).map_err(Error::io("write", &path))
    }

    /// Makes the cluster unless it exists, and returns its password.
    pub async fn initialize(&self, binaries: &Binaries) -> Result<String, Error> {
        let data = self.dir.join("data");
        let draft = self.dir.join("draft");
        let password_file = self.dir.join("password");
        if data.exists() {
            return fs::read_to_string(&password_file).map_err(Error::io("read", &password_file));
        }

        let password = uuid::Uuid::new_v4().simple().to_string();
        let mut file = create_private(&password_file)?;
        (file.write_all(password.as_bytes()).and_then(|()| file.sync_all()))
            .map_err(Error::io("write", &password_file))?;
        if_present(fs::remove_dir_all(&draft)).map_err(Error::io("delete", &draft))?;
        DirBuilder::new().mode(0o700).create(&draft).map_err(Error::io("create", &draft))?;
        binaries.account.make_owner_of(&password_file)?;
        binaries.account.make_owner_of(&draft)?;

        let dir = self.dir_as_seen_by(binaries.account);
        let mut initdb = self.run(binaries, "initdb", |command| {
            command.arg("--pgdata").arg(dir.join("draft"));
            command.arg("--pwfile").arg(dir.join("password"));
            command.args(["--username=postgres", "--auth=password", "--encoding=UTF8"]);
            command.args(["--locale=C", "--no-sync"])
        })?;
        if !initdb.wait().await {
            return Err(self.failure("initdb"));
        }
        fs::rename(&draft, &data).map_err(Error::io("create", &data))?;
        Ok(password)
    }

    /// Starts the server, and returns once it accepts connections.
    pub async fn serve(&self, binaries: &Binaries, port: u16) -> Result<Process, Error> {
        // Our lock proves that no server runs here, even if its process id has been reused.
        let pid_file = self.dir.join("data/postmaster.pid");
        if_present(fs::remove_file(&pid_file)).map_err(Error::io("delete", &pid_file))?;

        let fsync = if self.lifetime == Lifetime::Persistent { "on" } else { "off" };
        let mut server = self.run(binaries, "postgres", |command| {
            command.arg("-D").arg(self.dir_as_seen_by(binaries.account).join("data"));
            command.args(SETTINGS).args([format!("--port={port}"), format!("--fsync={fsync}")])
        })?;
        while server.outcome().is_none() {
            // The eighth line is the server's state; `pg_ctl` waits for it in the same way.
            let status = fs::read_to_string(&pid_file).unwrap_or_default();
            if status.lines().nth(7).is_some_and(|state| state.trim() == "ready") {
                return Ok(server);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Err(self.failure("postgres"))
    }

    /// The path by which `account` can reach our directory. The real path may go through a directory that
    /// `nobody` cannot enter, such as root's home. On Linux, the inherited descriptor avoids that without
    /// changing any permissions.
    fn dir_as_seen_by(&self, account: Account) -> &Path {
        match account {
            Account::Nobody { .. } if cfg!(target_os = "linux") => Path::new(INHERITED_DIR),
            _ => &self.dir,
        }
    }

    fn run(
        &self,
        binaries: &Binaries,
        program: &str,
        arguments: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Process, Error> {
        let share = |file: &File| file.try_clone().map_err(Error::io("share", &self.dir));
        let handle = share(&self.handle)?;
        let log = share(&self.log)?;
        Process::supervise(binaries, program, arguments, self.lifetime.shutdown(), handle, log)
    }

    fn failure(&self, program: &'static str) -> Error {
        let log = fs::read(self.dir.join("log")).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().filter(|line| !line.is_empty()).collect();
        let log = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        Error::Failed { program, log }
    }
}

async fn lock(file: File, dir: &Path, timeout: Duration) -> Result<File, Error> {
    let deadline = Instant::now() + timeout;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(cause)) => return Err(Error::io("lock", dir)(cause)),
            Err(_) if Instant::now() > deadline => return Err(Error::InUse(dir.to_owned())),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}

fn create_private(path: &Path) -> Result<File, Error> {
    let opened = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    opened.map_err(Error::io("create", path))
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
