//! A webhook's custom headers. Their values are stored encrypted, and are never shown again.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;
use uuid::Uuid;

use crate::infra::error::{Error, Result};
use crate::infra::keys::Cipher;
use crate::limits;

/// These would change the request's framing, its host, or what is signed.
const RESERVED_NAMES: [&str; 16] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "expect",
    "host",
    "http2-settings",
    "idempotency-key",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-delivery-attempt",
    "x-event-type",
    "x-signature",
];
const RESERVED_PREFIXES: [&str; 2] = ["proxy-", "webhook-"];
/// A header's value cannot hold this character.
const SEPARATOR: u8 = b'\n';

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeaderInput {
    pub name: String,
    pub value: String,
}

#[derive(Clone, Default, sqlx::FromRow)]
pub struct Headers {
    #[sqlx(rename = "header_names")]
    pub names: Vec<String>,
    #[sqlx(rename = "header_values")]
    pub(super) sealed_values: Option<Vec<u8>>,
}

impl Headers {
    pub(super) fn new(given: Vec<HeaderInput>, cipher: &Cipher, webhook_id: Uuid) -> Result<Self> {
        limits::WEBHOOK_HEADERS.check("headers", given.len())?;
        let bytes = given.iter().map(|header| header.name.len() + header.value.len()).sum();
        limits::WEBHOOK_HEADER_BYTES.check("headers", bytes)?;
        for (index, header) in given.iter().enumerate() {
            check(header, &given[..index]).map_err(|error| error.in_item("headers", index))?;
        }
        let values = Vec::from_iter(given.iter().map(|header| header.value.trim().as_bytes()));
        let sealed_values =
            (!given.is_empty()).then(|| cipher.seal(&owner(webhook_id), &values.join(&SEPARATOR)));
        Ok(Self { names: given.into_iter().map(|header| header.name).collect(), sealed_values })
    }

    /// `None` if the values cannot be decrypted.
    pub(super) fn open(&self, cipher: &Cipher, webhook_id: Uuid) -> Option<HeaderMap> {
        let mut headers = HeaderMap::new();
        let Some(sealed) = &self.sealed_values else { return Some(headers) };
        let values = cipher.open(&owner(webhook_id), sealed)?;
        for (name, value) in self.names.iter().zip(values.split(|byte| *byte == SEPARATOR)) {
            let mut value = HeaderValue::from_bytes(value).ok()?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).ok()?, value);
        }
        Some(headers)
    }

    pub(super) fn stored_bytes(&self) -> usize {
        self.names.iter().map(|name| name.len() + limits::LIST_ENTRY_BYTES).sum::<usize>()
            + self.sealed_values.as_ref().map_or(0, Vec::len)
    }
}

/// Ties the ciphertext to this column of this webhook.
fn owner(webhook_id: Uuid) -> Vec<u8> {
    [&webhook_id.as_bytes()[..], b"headers"].concat()
}

/// No error quotes the value.
fn check(header: &HeaderInput, earlier: &[HeaderInput]) -> Result<()> {
    let name = HeaderName::try_from(&header.name)
        .map_err(|_| Error::invalid("name", "is not a valid HTTP header name"))?;
    let name = name.as_str();
    if RESERVED_NAMES.contains(&name) || RESERVED_PREFIXES.iter().any(|it| name.starts_with(it)) {
        let cause = format!("{name} would change the request's framing, host or signatures");
        return Err(Error::invalid("name", cause));
    }
    if earlier.iter().any(|other| other.name.eq_ignore_ascii_case(name)) {
        return Err(Error::invalid("name", format!("{name} is given twice")));
    }
    if !header.value.trim().bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(Error::invalid("value", "must be printable ASCII, on one line"));
    }
    Ok(())
}
