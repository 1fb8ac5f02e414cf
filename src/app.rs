//! The only wiring: it builds a node, watches its tasks and drains it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use quick_cache::sync::Cache;
use sqlx::Connection;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{SetOnce, mpsc};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::auth::{RateLimiter, Tokens};
use crate::config::Settings;
use crate::db::{self, Connector, Database, Pool};
use crate::gateway::Gateway;
use crate::keys::{Keyring, MasterKey};
use crate::log::retention::Retention;
use crate::log::{Appender, History, Writer};
use crate::publish::outbox::Drainer;
use crate::tail::{self, Follower};
use crate::webhook::sender::{Sender, Transport};
use crate::{api, maintenance};

/// Room for every client of a restarted node to knock at once.
const BACKLOG: u32 = 8192;
/// Under the 30 s after which orchestrators kill.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct App {
    pub address: SocketAddr,
    pub gateway: Arc<Gateway>,
    /// These never end by themselves, and are simply dropped at the end.
    loops: JoinSet<()>,
    /// These have work to finish first.
    drainers: JoinSet<()>,
    sockets: TaskTracker,
    shutdown_delay: Duration,
    /// Ends the work that another node can take over: webhooks and the outbox.
    hand_over: CancellationToken,
    stop_http: CancellationToken,
}

impl App {
    /// Migrates, then serves. Probes are answered from the start.
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let Settings { database, direct_database, master_key, node } = settings;
        raise_descriptor_limit();
        let guard = node.webhook_allow.unwrap_or_default();
        let transport = Transport::new(guard.clone(), node.webhook_ca_file.as_deref())?;

        let listener = listen(node.listen)?;
        let address = listener.local_addr()?;
        let routes = api::Routes::default();
        let stop_http = CancellationToken::new();
        let mut drainers = JoinSet::new();
        drainers.spawn(api::serve(listener, routes.clone(), stop_http.clone()));
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "starting");
        let keyring = prepare_database(&direct_database, &master_key, node.retention).await?;

        let database = Database::new(database);
        let budget = node.database_connections;
        let (appended, batches) = mpsc::channel(8);
        let history = History::new(&database, budget.history);
        let (tail, follower) = Follower::start(&database, history, batches).await?;
        let pool = Pool::new(&database, budget.requests);
        let gateway = Arc::new(Gateway {
            tokens: Tokens::new(keyring.token_key(), tail.directory.clone())?,
            rate_limiter: RateLimiter::new(pool.clone()),
            token_failures: Default::default(),
            cipher: keyring.secrets().into(),
            queue: Arc::default(),
            positions: Arc::default(),
            webhook_filters: Cache::new(1024),
            tail: tail.clone(),
            pool: pool.clone(),
            guard,
            is_stopping: false.into(),
        });

        let node_id = Uuid::new_v4().to_string();
        let appender = || Appender::new(&database, &node_id, appended.clone());
        let mut loops = JoinSet::new();
        loops.spawn(follower.run());
        loops.spawn(Writer::start(gateway.queue.clone(), appender()).await?.run());
        loops.spawn(maintenance::Runner::start(&database).await?.run());
        loops.spawn(gateway.positions.clone().run(database.clone()));
        loops.spawn(tail::listen(tail.clone(), direct_database, node_id.clone()));
        loops.spawn(pool.maintain());
        if let Some(address) = node.metrics_listen {
            let listener = listen(address)?;
            tracing::info!(address = %listener.local_addr()?, "serving metrics");
            let routes = SetOnce::new_with(Some(api::metrics_routes(gateway.clone())));
            loops.spawn(api::serve(listener, routes.into(), CancellationToken::new()));
        }

        let hand_over = CancellationToken::new();
        drainers.spawn(Drainer::new(&node_id, tail.clone(), appender()).run(hand_over.clone()));
        if node.send_webhooks {
            let retries = Pool::new(&database, budget.webhook_retries);
            let sender = Sender::new(retries, tail.clone(), gateway.cipher.clone(), transport);
            drainers.spawn(sender.run(database.clone(), hand_over.clone()));
        } else {
            tracing::warn!("this node sends no webhooks");
        }

        tail.sync().await?;
        let sockets = TaskTracker::new();
        routes.set(api::routes(gateway.clone(), sockets.clone())).expect("set only here");
        tracing::info!(%address, "listening");
        let shutdown_delay = node.shutdown_delay;
        Ok(Self {
            address,
            gateway,
            loops,
            drainers,
            sockets,
            shutdown_delay,
            hand_over,
            stop_http,
        })
    }

    /// Serves until `stop`, then drains. A task that dies takes the node with it, to be restarted whole.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let stop_after_delay = async {
            stop.await;
            self.gateway.is_stopping.store(true, Ordering::Relaxed);
            sleep(self.shutdown_delay).await;
        };
        tokio::select! {
            () = stop_after_delay => {}
            Some(ended) = self.loops.join_next() => anyhow::bail!("a background task ended: {ended:?}"),
            Some(ended) = self.drainers.join_next() => anyhow::bail!("a background task ended: {ended:?}"),
        }
        tracing::info!("draining");
        if timeout(DRAIN_TIMEOUT, self.drain()).await.is_err() {
            tracing::warn!("stopping with work unfinished; other nodes will repeat it");
        }
        self.drainers.shutdown().await;
        self.loops.shutdown().await;
        Ok(())
    }

    /// HTTP stays open while the sockets go, so that `/readyz` can say why.
    async fn drain(&mut self) {
        self.gateway.tail.audience.dismiss();
        self.hand_over.cancel();
        self.sockets.close();
        self.sockets.wait().await;
        self.stop_http.cancel();
        while self.drainers.join_next().await.is_some() {}
        self.sockets.wait().await;
        self.gateway.positions.flush().await;
    }
}

/// Migrates, opens the keyring and stores the retention, if one was set.
async fn prepare_database(
    connector: &Connector,
    master_key: &MasterKey,
    retention: Option<Retention>,
) -> anyhow::Result<Keyring> {
    let mut connection = db::connect(connector).await?;
    // First, so that a node which is pointed at the wrong database changes nothing there.
    Keyring::check_master_key(&mut connection, master_key).await?;
    db::bring_up_to_date(&mut connection).await?;
    let keyring = Keyring::open(&mut connection, master_key).await?;
    if let Some(retention) = retention {
        retention.store(&mut connection).await?;
    }
    let retention = Retention::load(&mut connection).await?;
    tracing::info!(%retention, "keeping events");
    connection.close().await?;
    Ok(keyring)
}

fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("could not listen on {address}"))
}

/// Each subscriber is a descriptor, and the usual soft limit is 1,024.
fn raise_descriptor_limit() {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    if let Err(error) = raised {
        tracing::debug!(%error, "could not raise the limit on open files");
    }
}
