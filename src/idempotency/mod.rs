//! `Idempotency-Key`: a request's effect and its reply commit together, once.
//!
//! The key's row is inserted first, in the transaction that then does the work. A racing duplicate
//! waits on that row, and finds either the reply or, if the first node died, no trace at all.

use bytes::Bytes;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::auth::Grant;
use crate::db::Session;
use crate::digest;
use crate::error::{Error, Result};
use crate::event::name;
use crate::keys::Cipher;

#[derive(Debug, Clone, Copy)]
pub struct Key {
    key: Uuid,
    fingerprint: Uuid,
}

impl Key {
    /// `request` is the path and the body.
    pub fn new(caller: &Grant, header: &str, request: [&[u8]; 2]) -> Result<Self> {
        name::check("Idempotency-Key", header, name::id)?;
        // A narrower token of the same client must not be handed a reply that it could not have got.
        let rights = caller.scopes.to_string();
        Ok(Self {
            key: digest::of([caller.subject().as_bytes(), header.as_bytes()]),
            fingerprint: digest::of([rights.as_bytes(), request[0], request[1]]),
        })
    }

    /// Stands for this key with this body.
    pub fn request(self) -> Uuid {
        digest::of([self.key, self.fingerprint])
    }
}

pub struct Reply {
    pub status: u16,
    pub body: Bytes,
}

/// Returns the saved reply; or `None`, with `session` now in the transaction that holds the key.
pub async fn claim(session: &Session, cipher: &Cipher, key: Key) -> Result<Option<Reply>> {
    session.begin().await?;
    let claim = sqlx::query_as(include_str!("sql/claim_idempotency_key.sql"));
    let claim = claim.bind(key.key).bind(key.fingerprint);
    let (fingerprint, status, sealed): (Uuid, Option<i16>, Option<Vec<u8>>) =
        claim.fetch_one(&mut *session.connection().await?).await?;
    let Some((status, sealed)) = status.zip(sealed) else { return Ok(None) };
    session.roll_back().await;
    let body = cipher.open(key.key.as_bytes(), &sealed).filter(|_| fingerprint == key.fingerprint);
    let body = body.ok_or(Error::IdempotencyKeyReuse)?;
    Ok(Some(Reply { status: status as u16, body: body.into() }))
}

/// Saves the reply and commits the request's work.
pub async fn settle(session: &Session, cipher: &Cipher, key: Key, reply: &Reply) -> Result<()> {
    sqlx::query("update feedgate.idempotent_requests set status = $2, reply = $3 where key = $1")
        .bind(key.key)
        .bind(reply.status as i16)
        .bind(cipher.seal(key.key.as_bytes(), &reply.body))
        .execute(&mut *session.connection().await?)
        .await?;
    session.commit().await
}

pub async fn sweep(db: &mut PgConnection) -> Result<()> {
    let statement =
        "delete from feedgate.idempotent_requests where created_at < now() - interval '24 hours'";
    sqlx::query(statement).execute(db).await?;
    Ok(())
}
