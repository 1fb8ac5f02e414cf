//! Signs a webhook request in two ways with the same secret: `X-Signature`, and the Standard Webhooks
//! headers.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};

use crate::event::EventId;
use crate::infra::keys;

const PREFIX: &str = "whsec_";

/// `whsec_` and base64.
#[derive(Clone)]
pub struct Secret {
    text: String,
    decoded: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
#[error("a webhook secret is `whsec_` followed by base64")]
pub struct MalformedSecret;

impl Secret {
    pub fn generate() -> Self {
        let decoded = keys::random::<32>().to_vec();
        Self { text: format!("{PREFIX}{}", BASE64_STANDARD.encode(&decoded)), decoded }
    }

    pub fn expose(&self) -> &str {
        &self.text
    }
}

impl FromStr for Secret {
    type Err = MalformedSecret;

    fn from_str(text: &str) -> Result<Self, MalformedSecret> {
        let decoded =
            text.strip_prefix(PREFIX).and_then(|suffix| BASE64_STANDARD.decode(suffix).ok());
        Ok(Self {
            text: text.to_owned(),
            decoded: decoded.filter(|key| !key.is_empty()).ok_or(MalformedSecret)?,
        })
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Makes the headers of an attempt.
#[derive(Clone)]
pub struct Signer {
    current: Secret,
    /// The secrets from before a rotation, oldest first, and when each stops signing.
    earlier: Vec<(Secret, DateTime<Utc>)>,
}

impl Signer {
    pub fn new(secret: &Secret) -> Self {
        Self { current: secret.clone(), earlier: Vec::new() }
    }

    pub(super) fn overlapping(mut self, earlier: Secret, until: DateTime<Utc>) -> Self {
        self.earlier.push((earlier, until));
        self
    }

    pub fn headers(
        &self,
        event_id: EventId,
        event_type: &str,
        attempt: u32,
        body: &[u8],
    ) -> HeaderMap {
        self.headers_at(Utc::now(), event_id, event_type, attempt, body)
    }

    fn headers_at(
        &self,
        now: DateTime<Utc>,
        id: EventId,
        event_type: &str,
        attempt: u32,
        body: &[u8],
    ) -> HeaderMap {
        let id = id.to_string();
        let timestamp = now.timestamp().to_string();
        let earlier =
            || self.earlier.iter().filter(|(_, until)| now < *until).map(|(secret, _)| secret);
        // `X-Signature` holds only one signature. During an overlap it uses the oldest secret, which the
        // receiver is sure to have.
        let plain = sign(earlier().next().unwrap_or(&self.current).text.as_bytes(), &[body]);
        let standard = std::iter::once(&self.current).chain(earlier()).map(|secret| {
            let tag =
                sign(&secret.decoded, &[id.as_bytes(), b".", timestamp.as_bytes(), b".", body]);
            format!("v1,{}", BASE64_STANDARD.encode(tag))
        });
        let standard = standard.collect::<Vec<_>>().join(" ");

        let mut headers = HeaderMap::with_capacity(12);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in [
            ("idempotency-key", id.clone()),
            ("x-signature", format!("sha256={}", hex::encode(plain))),
            ("x-event-type", event_type.to_owned()),
            ("x-delivery-attempt", attempt.to_string()),
            ("webhook-id", id),
            ("webhook-timestamp", timestamp),
            ("webhook-signature", standard),
        ] {
            // Event names are printable ASCII, so this fails only for a row that the gateway did not write.
            if let Ok(value) = HeaderValue::try_from(value) {
                headers.insert(HeaderName::from_static(name), value);
            }
        }
        headers
    }
}

fn sign(key: &[u8], parts: &[&[u8]]) -> hmac::Tag {
    let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key));
    for part in parts {
        context.update(part);
    }
    context.sign()
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn an_overlap_signs_with_both_secrets_until_it_ends() {
        let old = Secret::generate();
        let new = Secret::generate();
        let now = Utc::now();
        let end = now + TimeDelta::seconds(60);
        let both = Signer::new(&new).overlapping(old.clone(), end);
        let sign =
            |signer: &Signer, at| signer.headers_at(at, EventId::from_tick(1, 1), "a.b", 1, b"{}");

        let during = sign(&both, now);
        let by_old = sign(&Signer::new(&old), now);
        let by_new = sign(&Signer::new(&new), now);
        assert_eq!(during["x-signature"], by_old["x-signature"]);
        let standard =
            |headers: &HeaderMap| headers["webhook-signature"].to_str().unwrap().to_owned();
        assert_eq!(standard(&during), format!("{} {}", standard(&by_new), standard(&by_old)));
        assert_eq!(sign(&both, end), sign(&Signer::new(&new), end));
    }
}
