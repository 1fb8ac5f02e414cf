//! The only wiring: it builds a node, watches its tasks and drains it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use quick_cache::sync::Cache;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use crate::auth::{RateLimiter, Tokens};
use crate::config::Settings;
use crate::gateway::Gateway;
use crate::keys::Keyring;
use crate::log::{Appender, Writer};
use crate::publish::outbox::Drainer;
use crate::tail::{self, Follower};
use crate::webhook::sender::{Sender, Transport};
use crate::{api, janitor};

const POOL_SIZE: u32 = 10;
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
    stop_webhooks: CancellationToken,
    stop_http: CancellationToken,
}

impl App {
    /// Migrates, then serves.
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let Settings { database, direct_database, master_key, node } = settings;
        raise_descriptor_limit();
        let listener = listen(node.listen)?;
        let guard = node.webhook_allow.unwrap_or_default();
        let transport = Transport::new(guard.clone(), node.webhook_ca_file.as_deref())?;
        let mut connection = direct_database.migrate().await?;
        let keyring = Keyring::open(&mut connection, &master_key).await?;
        if let Some(retention) = node.retention {
            retention.store(&mut connection).await?;
        }
        drop(connection);

        let (appended, batches) = mpsc::channel(8);
        let (tail, follower) = Follower::start(&database, batches).await?;
        let pool = database.pool(POOL_SIZE);
        let gateway = Arc::new(Gateway {
            tokens: Tokens::new(keyring.token_key(), tail.directory.clone())?,
            rate_limiter: RateLimiter::new(pool.clone()),
            token_failures: Default::default(),
            cipher: keyring.secrets().into(),
            queue: Arc::default(),
            positions: Arc::default(),
            webhook_filters: Cache::new(1024),
            tail: tail.clone(),
            pool,
            guard,
        });

        let node_id = Uuid::new_v4().to_string();
        let appender = || Appender::new(&database, &node_id, appended.clone());
        let mut loops = JoinSet::new();
        loops.spawn(follower.run());
        loops.spawn(tail::listen(tail.clone(), direct_database, node_id.clone()));
        loops.spawn(Writer { queue: gateway.queue.clone(), appender: appender() }.run());
        loops.spawn(Drainer::new(&database, tail.clone(), appender()).run());
        loops.spawn(gateway.positions.clone().run(database.clone()));
        loops.spawn(janitor::run(database.clone()));
        if let Some(address) = node.metrics_listen {
            let listener = listen(address)?;
            tracing::info!(address = %listener.local_addr()?, "serving metrics");
            loops.spawn(api::serve(
                listener,
                api::metrics_routes(gateway.clone()),
                CancellationToken::new(),
            ));
        }

        let (stop_webhooks, stop_http, sockets) =
            (CancellationToken::new(), CancellationToken::new(), TaskTracker::new());
        let mut drainers = JoinSet::new();
        let sender = Sender::new(&database, tail.clone(), gateway.cipher.clone(), transport);
        drainers.spawn(sender.run(database.clone(), stop_webhooks.clone()));
        tail.sync().await?;
        let address = listener.local_addr()?;
        drainers.spawn(api::serve(
            listener,
            api::routes(gateway.clone(), sockets.clone()),
            stop_http.clone(),
        ));
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
        Ok(Self { address, gateway, loops, drainers, sockets, stop_webhooks, stop_http })
    }

    /// Serves until `stop`, then drains. A task that dies takes the node with it, to be restarted whole.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        tokio::select! {
            () = stop => {}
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
        self.stop_webhooks.cancel();
        self.sockets.close();
        self.sockets.wait().await;
        self.stop_http.cancel();
        while self.drainers.join_next().await.is_some() {}
        self.sockets.wait().await;
        self.gateway.positions.flush().await;
    }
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
