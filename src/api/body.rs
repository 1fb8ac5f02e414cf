//! Reading request bodies, within limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::time::timeout;

use crate::infra::error::{Error, Result};

pub const MAX_BYTES: usize = 8 << 20;
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn read(mut body: Body, limit: usize) -> Result<Bytes> {
    let mut chunks = Vec::new();
    let mut length = 0;
    let collect = async {
        while length + body.size_hint().lower() <= limit as u64 {
            let Some(frame) = body.frame().await else { return Ok(()) };
            let chunk = frame
                .map_err(|_| Error::invalid("body", "ended early"))?
                .into_data()
                .unwrap_or_default();
            length += chunk.len() as u64;
            chunks.push(chunk);
        }
        Err(Error::too_large("body", format!("is larger than {} KiB", limit / 1024)))
    };
    let outcome = timeout(READ_TIMEOUT, collect).await;
    if let Err(error) =
        outcome.unwrap_or_else(|_| Err(Error::invalid("body", "did not arrive within 60 s")))
    {
        discard(body);
        return Err(error);
    }
    Ok(if chunks.len() == 1 { chunks.swap_remove(0) } else { chunks.concat().into() })
}

/// Reads and drops the body of a refused request, for up to [`DISCARD_TIMEOUT`]. Closing with bytes unread
/// would reset the connection, and a client that is still sending would see the reset instead of our reply.
pub fn discard(mut body: Body) {
    if !body.is_end_stream() {
        tokio::spawn(timeout(DISCARD_TIMEOUT, async move {
            while let Some(Ok(_)) = body.frame().await {}
        }));
    }
}
