//! What the tasks of the sender share.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::http_client::HttpClient;
use super::match_index::Matcher;
use super::recorder::Recorder;
use crate::access::AccessCache;
use crate::infra::db::Pool;
use crate::infra::keys::Cipher;
use crate::log::History;
use crate::poll::{Health, Status};
use crate::resources::Resources;
use crate::tail::Tail;

pub(super) struct SenderContext {
    pub status: Arc<Status>,
    pub access: Arc<AccessCache>,
    pub tail: Arc<Tail>,
    pub history: Arc<History>,
    pub resources: Arc<Resources>,
    /// For loading retries.
    pub pool: Pool,
    pub cipher: Arc<Cipher>,
    pub http: Arc<HttpClient>,
    pub recorder: Recorder,
    pub matcher: Matcher,
    /// An attempt that starts before this time ends before any other node can take its webhook.
    pub safe_until: Mutex<Instant>,
}

impl SenderContext {
    /// Whether an attempt may start now.
    pub fn may_send(&self) -> bool {
        Instant::now() < *self.safe_until.lock()
            && self.status.health() == Health::Following
            && !self.recorder.is_full()
    }
}
