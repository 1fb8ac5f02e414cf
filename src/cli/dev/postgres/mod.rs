//! A private Postgres, for `feedgate dev` and for tests.
//!
//! The server listens on loopback only and never outlives this process, however the process ends.
//! Nothing here is tied to a runtime, so one server can be shared by tests that each have their own.

mod account;
mod binaries;
mod cluster;
mod directories;
#[cfg(feature = "download-postgres")]
mod download;
mod error;
mod process;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use account::Account;
use binaries::Binaries;
use cluster::{Cluster, Lifetime};
pub use directories::default_data_dir;
pub use error::Error;
use process::{Process, Shutdown};

/// These are below the ephemeral port range, so the system does not give our port away while the server is
/// stopped.
const PORTS: std::ops::Range<u16> = 20_000..32_000;
const PORT_ATTEMPTS: u32 = 20;

/// A running server. Dropping it starts a shutdown; [`Postgres::stop`] also waits for it.
pub struct Postgres {
    server: Process,
    cluster: Cluster,
    binaries: Binaries,
    port: u16,
    url: String,
    /// Deletes a temporary cluster.
    sweeper: Option<Process>,
}

impl Postgres {
    /// Starts the cluster kept in `data_dir/postgres`, creating it on first use.
    ///
    /// The password stays the same across restarts, and so does the port while it is free.
    pub async fn start(data_dir: &Path) -> Result<Self, Error> {
        let cluster = Cluster::open(&data_dir.join("postgres"), Lifetime::Persistent).await?;
        Self::launch(cluster, None).await
    }

    /// Starts a fresh cluster that is deleted when the value is dropped or this process ends.
    pub async fn temporary() -> Result<Self, Error> {
        let dir = std::env::temp_dir().join(format!("feedgate-{}", uuid::Uuid::new_v4().simple()));
        let sweeper = Process::sweeper(&dir)?;
        Self::launch(Cluster::open(&dir, Lifetime::Temporary).await?, Some(sweeper)).await
    }

    async fn launch(cluster: Cluster, sweeper: Option<Process>) -> Result<Self, Error> {
        let binaries = Binaries::find(cluster.major_version()?, Account::for_postgres()?).await?;
        let password = cluster.initialize(&binaries).await?;

        let mut port = cluster.last_port().unwrap_or_else(|| fastrand::u16(PORTS));
        let mut attempts = 1;
        let server = loop {
            match cluster.serve(&binaries, port).await {
                Err(_) if attempts < PORT_ATTEMPTS && is_taken(port) => {
                    attempts += 1;
                    port = fastrand::u16(PORTS);
                }
                outcome => break outcome?,
            }
        };
        cluster.remember_port(port)?;

        let url = format!("postgres://postgres:{password}@127.0.0.1:{port}/postgres");
        Ok(Self { server, cluster, binaries, port, url, sweeper })
    }

    /// The superuser's URL for the database `postgres`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Shuts down, and returns once the server is gone and a temporary cluster is deleted.
    pub async fn stop(mut self) {
        self.server.stop(self.cluster.lifetime().shutdown()).await;
        if let Some(sweeper) = &mut self.sweeper {
            sweeper.stop(Shutdown::Clean).await;
        }
    }

    /// Aborts every connection and exits with no checkpoint, so that the next start has to recover.
    pub async fn crash(&mut self) {
        self.server.stop(Shutdown::Immediate).await;
    }

    /// Starts again with the same data and URL, after a clean shutdown if the server still runs.
    pub async fn restart(&mut self) -> Result<(), Error> {
        self.server.stop(Shutdown::Clean).await;
        self.server = self.cluster.serve(&self.binaries, self.port).await?;
        Ok(())
    }
}

fn is_taken(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use sqlx::{Connection, PgConnection};

    use super::*;

    async fn write_a_row(postgres: &Postgres) {
        let mut connection = PgConnection::connect(postgres.url()).await.unwrap();
        let create = "CREATE TABLE kept AS SELECT 7 AS n";
        sqlx::query(create).execute(&mut connection).await.unwrap();
    }

    async fn read_the_row(postgres: &Postgres) -> i32 {
        let mut connection = PgConnection::connect(postgres.url()).await.unwrap();
        sqlx::query_scalar("SELECT n FROM kept").fetch_one(&mut connection).await.unwrap()
    }

    #[tokio::test]
    async fn a_data_directory_has_one_user_at_a_time_and_outlasts_each() {
        // When the tests run as root, Postgres does not, and cannot walk through this folder.
        let closed = tempfile::tempdir().unwrap();
        fs::set_permissions(&closed, fs::Permissions::from_mode(0o700)).unwrap();
        let dir = closed.path().join("it's my data");

        let first = Postgres::start(&dir).await.unwrap();
        let url = first.url().to_owned();
        let port = first.port;
        write_a_row(&first).await;
        assert!(matches!(Postgres::start(&dir).await, Err(Error::InUse(_))));
        let pid_file = dir.join("postgres/data/postmaster.pid");
        let pid = fs::read(&pid_file).unwrap();
        first.stop().await;

        fs::write(&pid_file, pid).unwrap();
        let second = Postgres::start(&dir).await.unwrap();
        assert_eq!((second.url(), read_the_row(&second).await), (url.as_str(), 7));
        drop(second);

        let third = Postgres::start(&dir).await.unwrap();
        third.stop().await;

        let _squatter = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        let moved = Postgres::start(&dir).await.unwrap();
        assert_ne!(moved.port, port);
        assert_eq!(read_the_row(&moved).await, 7);
        moved.stop().await;
    }

    #[tokio::test]
    async fn a_temporary_cluster_recovers_from_a_crash_and_is_deleted_at_the_end() {
        let mut postgres = Postgres::temporary().await.unwrap();
        write_a_row(&postgres).await;

        postgres.crash().await;
        assert!(PgConnection::connect(postgres.url()).await.is_err());
        postgres.restart().await.unwrap();
        assert_eq!(read_the_row(&postgres).await, 7);

        let dir = postgres.cluster.dir().to_owned();
        assert!(fs::read_to_string(dir.join("log")).unwrap().contains("automatic recovery"));
        postgres.stop().await;
        assert!(!dir.exists());
    }
}
