use std::process::Output;

use feedgate::embedded::Postgres;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool};
use tokio::process::Command;
use tokio::sync::OnceCell;
use url::Url;

use super::{Node, Value, text};

pub const MASTER_KEY: &str = "a master key for tests, of 32 characters or more";
pub const ALL_SCOPES: &str = "*:read events:publish events:erase event-types:manage tokens:issue webhooks:manage clients:manage";

static SHARED_SERVER: OnceCell<Postgres> = OnceCell::const_new();

/// One database, with the organization `acme` in it.
pub struct Site {
    pub database_url: String,
    pub db: PgPool,
}

#[derive(Clone)]
pub struct Credentials {
    pub id: String,
    pub secret: String,
}

impl Site {
    pub async fn new() -> Self {
        Self::on(SHARED_SERVER.get_or_init(async || Postgres::temporary().await.unwrap()).await)
            .await
    }

    /// Owned by a role that is no superuser, as the gateway's should be.
    pub async fn on(server: &Postgres) -> Self {
        let name = format!("test_{}", uuid::Uuid::new_v4().simple());
        let mut superuser = PgConnection::connect(server.url()).await.unwrap();
        for statement in [
            format!("create role {name} login createrole password '{name}'"),
            format!("create database {name} owner {name}"),
        ] {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut superuser).await.unwrap();
        }
        let mut url = Url::parse(server.url()).unwrap();
        url.set_path(&name);
        url.set_username(&name).and(url.set_password(Some(&name))).unwrap();
        let db = PgPoolOptions::new().max_connections(16).connect_lazy(url.as_str()).unwrap();
        let site = Self { database_url: url.into(), db };
        site.run(&["org", "create", "acme", "--catalogue", "devices,documents"]).await;
        site
    }

    /// The binary, with this site's settings and none of the developer's.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_feedgate"));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("FEEDGATE_")) {
            command.env_remove(name);
        }
        command
            .env("DATABASE_URL", &self.database_url)
            .env("FEEDGATE_MASTER_KEY", MASTER_KEY)
            .kill_on_drop(true);
        command
    }

    pub async fn try_run(&self, arguments: &[&str]) -> Output {
        self.command().args(arguments).output().await.unwrap()
    }

    /// Runs a command that must succeed, and returns what it printed.
    pub async fn run(&self, arguments: &[&str]) -> String {
        let output = self.try_run(arguments).await;
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// With no rate limit, unless `options` set one.
    pub async fn client(&self, organization: &str, scopes: &str, options: &[&str]) -> Credentials {
        let create =
            ["client", "create", "--org", organization, "--name", "test", "--scopes", scopes];
        let limit: &[&str] =
            if options.contains(&"--rate-limit") { &[] } else { &["--rate-limit", "none"] };
        let printed: Value =
            serde_json::from_str(&self.run(&[&create, limit, options].concat()).await).unwrap();
        Credentials { id: text(&printed["clientId"]), secret: text(&printed["clientSecret"]) }
    }

    pub async fn node(&self) -> Node {
        self.node_with(&[]).await
    }

    pub async fn node_with(&self, settings: &[(&str, &str)]) -> Node {
        Node::start(self.command(), settings).await
    }

    pub async fn execute(&self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&self.db).await.unwrap();
    }

    /// Counts the rows of `feedgate.{from}`, which may go on with a WHERE clause.
    pub async fn count(&self, from: &str) -> i64 {
        let query = AssertSqlSafe(format!("select count(*) from feedgate.{from}"));
        sqlx::query_scalar(query).fetch_one(&self.db).await.unwrap()
    }

    /// The tables in which `needle` occurs, as text or as bytes.
    pub async fn tables_holding(&self, needle: &str) -> Vec<String> {
        let list = "select tablename::text from pg_tables where schemaname = 'feedgate'";
        let mut holding = Vec::new();
        for table in sqlx::query_scalar::<_, String>(list).fetch_all(&self.db).await.unwrap() {
            let hex = hex::encode(needle);
            if self
                .count(&format!(
                    "{table} t where strpos(t::text, '{needle}') + strpos(t::text, '{hex}') > 0"
                ))
                .await
                > 0
            {
                holding.push(table);
            }
        }
        holding
    }
}
