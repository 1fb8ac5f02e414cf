//! A real PgBouncer in transaction mode, set up as docs/operations.md says.

use std::process::Stdio;

use sqlx::{Connection, PgConnection};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::server::{give_to_server, unprivileged_user};
use super::site::PASSWORD;
use super::{Site, free_port, port_of, postgres_program, succeed, until};

pub struct Pooler {
    pub url: String,
    port: u16,
    pool_size: usize,
    directory: TempDir,
    _process: Child,
}

impl Pooler {
    pub async fn before(site: &Site, pool_size: usize) -> Self {
        let (directory, port) = (tempfile::tempdir().unwrap(), free_port());
        give_to_server(directory.path());
        std::fs::write(directory.path().join("users"), format!(r#""feedgate" "{PASSWORD}""#))
            .unwrap();
        write_settings(&directory, port, pool_size, site);

        let mut command = Command::new(std::env::var_os("PGBOUNCER").unwrap_or("pgbouncer".into()));
        if let Some(nobody) = unprivileged_user() {
            command.args(["--user", &nobody.name]);
        }
        command.arg(directory.path().join("settings.ini")).stderr(Stdio::null()).kill_on_drop(true);
        let process = command.spawn().expect("PgBouncer 1.21 or later; tests/run fetches one");
        let url = format!("postgres://feedgate:{PASSWORD}@127.0.0.1:{port}/app");
        let options: sqlx::postgres::PgConnectOptions = url.parse().unwrap();
        let options = options.extra_float_digits(None);
        until("PgBouncer accepts connections", async || {
            PgConnection::connect_with(&options).await.is_ok()
        })
        .await;
        Self { url, port, pool_size, directory, _process: process }
    }

    /// Runs a query as another application that shares the pool would, and returns what it printed.
    pub async fn ask(&self, query: &str) -> String {
        psql(&self.url, query).await
    }

    pub async fn command(&self, command: &str) {
        psql(&self.url.replace("/app", "/pgbouncer"), command).await;
    }

    /// Has the pooler's next connections go to another database.
    pub async fn lead_to(&self, site: &Site) {
        write_settings(&self.directory, self.port, self.pool_size, site);
        self.command("RELOAD").await;
    }
}

async fn psql(url: &str, query: &str) -> String {
    succeed(postgres_program("psql").args(["-XAt", "-c", query, url])).await.trim().to_owned()
}

/// With `server_round_robin`, each transaction is likely to get another server connection than the last.
fn write_settings(directory: &TempDir, port: u16, pool_size: usize, site: &Site) {
    let settings = format!(
        "[databases]
app = host=127.0.0.1 port={server_port} dbname={database}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = plain
auth_file = {users}
admin_users = feedgate
pool_mode = transaction
max_prepared_statements = 200
default_pool_size = {pool_size}
server_round_robin = 1
",
        server_port = port_of(&site.database_url),
        database = site.database_name(),
        users = directory.path().join("users").display(),
    );
    std::fs::write(directory.path().join("settings.ini"), settings).unwrap();
}
