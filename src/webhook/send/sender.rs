//! Starts the tasks of the sender.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::context::SenderContext;
use super::http_client::HttpClient;
use super::lease_holder::LeaseHolder;
use super::match_index::Matcher;
use super::recorder::Recorder;
use crate::infra::db::Pool;
use crate::infra::keys::Cipher;
use crate::log::History;
use crate::poll::Caches;
use crate::resources::Resources;

pub struct Sender(Arc<SenderContext>);

impl Sender {
    /// `pool` is for loading retries.
    pub fn new(
        caches: Caches,
        history: Arc<History>,
        resources: Arc<Resources>,
        pool: Pool,
        cipher: Arc<Cipher>,
        http: HttpClient,
    ) -> Self {
        Self(Arc::new(SenderContext {
            matcher: Matcher::new(caches.access.clone(), caches.tail.cursor()),
            access: caches.access,
            status: caches.status,
            tail: caches.tail,
            history,
            resources,
            pool,
            cipher,
            http: http.into(),
            recorder: Recorder::default(),
            safe_until: Mutex::new(Instant::now()),
        }))
    }

    /// Runs until `stop`. It then finishes the attempts in flight, and releases every webhook to the other nodes.
    pub async fn run(self, stop: CancellationToken) {
        let Self(context) = self;
        let updates = context.status.updates();
        let database = context.pool.database();
        tokio::select! {
            () = context.matcher.follow(updates) => {}
            () = context.recorder.run(database) => {}
            () = LeaseHolder::new(context.clone(), database).run(stop) => {}
        }
    }
}
