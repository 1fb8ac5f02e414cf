//! A cache of identity providers' public keys. Only one fetch of a key set runs at a time, and the old keys
//! stay in use if it fails.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Limited};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Header};
use parking_lot::{Mutex, RwLock};
use serde::Deserialize;
use serde_json::Value;

use crate::infra::error::{Error, Result};

/// A key that the provider has withdrawn stops working within this time.
const MAX_AGE: Duration = Duration::from_secs(300);
/// However many tokens name unknown keys, the provider is asked no more often than this.
const MIN_INTERVAL: Duration = Duration::from_secs(3);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 1 << 20;

pub(super) struct KeySets(Mutex<HashMap<String, Arc<KeySet>>>);

#[derive(Default)]
struct KeySet {
    fetched: RwLock<Option<(Instant, Vec<Key>)>>,
    last_try: tokio::sync::Mutex<Option<Instant>>,
}

struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    key: Arc<DecodingKey>,
}

impl KeySets {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The keys at `url` that may have signed a token with this header.
    pub async fn candidates(&self, url: &str, header: &Header) -> Result<Vec<Arc<DecodingKey>>> {
        let set = self.0.lock().entry(url.to_owned()).or_default().clone();
        let turn = match set.find(header) {
            Some((age, keys)) if !keys.is_empty() && age < MAX_AGE => return Ok(keys),
            // Old keys serve everyone else while one caller refreshes them.
            Some((_, keys)) if !keys.is_empty() => set.last_try.try_lock().ok(),
            _ => Some(set.last_try.lock().await),
        };
        if let Some(mut last_try) = turn
            && last_try.is_none_or(|tried| tried.elapsed() >= MIN_INTERVAL)
        {
            *last_try = Some(Instant::now());
            match fetch(url).await {
                Ok(keys) => *set.fetched.write() = Some((Instant::now(), keys)),
                Err(error) => tracing::warn!(url, %error, "could not fetch an issuer's keys"),
            }
            *last_try = Some(Instant::now());
        }
        let unreachable = Error::Unavailable("The identity provider's keys could not be fetched.");
        set.find(header).map(|(_, keys)| keys).ok_or(unreachable)
    }
}

impl KeySet {
    fn find(&self, header: &Header) -> Option<(Duration, Vec<Arc<DecodingKey>>)> {
        let fetched = self.fetched.read();
        let (at, keys) = fetched.as_ref()?;
        let fits = |key: &&Key| {
            (header.kid.is_none() || key.id == header.kid)
                && key.algorithm.is_none_or(|algorithm| algorithm == header.alg)
        };
        Some((at.elapsed(), keys.iter().filter(fits).map(|key| key.key.clone()).collect()))
    }
}

async fn fetch(url: &str) -> Result<Vec<Key>, Box<dyn std::error::Error + Send + Sync>> {
    #[derive(Deserialize)]
    struct Document {
        keys: Vec<Value>,
    }

    let mut client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if url.starts_with("http:") {
        client = client.no_proxy();
    }
    let response = client.timeout(FETCH_TIMEOUT).build()?.get(url).send().await?;
    let body = reqwest::Body::from(response.error_for_status()?);
    let body = Limited::new(body, MAX_BYTES).collect().await?.to_bytes();
    Ok(serde_json::from_slice::<Document>(&body)?.keys.iter().filter_map(signing_key).collect())
}

/// One key that we cannot use does not spoil the rest of the set.
fn signing_key(entry: &Value) -> Option<Key> {
    if entry["use"] == "enc" || entry["kty"] == "oct" {
        return None;
    }
    let jwk = Jwk::deserialize(entry).ok()?;
    let algorithm = entry["alg"].as_str().map(str::parse).transpose().ok()?;
    Some(Key { key: DecodingKey::from_jwk(&jwk).ok()?.into(), id: jwk.common.key_id, algorithm })
}
