//! A webhook's secrets as they are stored: the current one, and the earlier ones that still sign.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::signature::{Secret, Signer};
use crate::infra::error::Result;
use crate::infra::keys::Cipher;
use crate::limits;

/// Each secret is encrypted.
#[derive(Clone, Default, sqlx::FromRow)]
pub struct Secrets {
    #[sqlx(rename = "secret")]
    pub(super) current: Vec<u8>,
    /// Oldest first. Each signs until its entry in `overlaps_end_at`.
    #[sqlx(rename = "earlier_secrets")]
    pub(super) earlier: Vec<Vec<u8>>,
    pub(super) overlaps_end_at: Vec<DateTime<Utc>>,
}

impl Secrets {
    /// Makes a new secret. With `overlap_ends_at`, the present one signs until then, and the overlaps that are
    /// running go on. Without it, they all end.
    pub(super) fn renew(
        &mut self,
        cipher: &Cipher,
        webhook_id: Uuid,
        overlap_ends_at: Option<DateTime<Utc>>,
    ) -> Result<Secret> {
        let secret = Secret::generate();
        let mut renewed = Self {
            current: cipher.seal(webhook_id.as_bytes(), secret.expose().as_bytes()),
            ..Self::default()
        };
        if let Some(end) = overlap_ends_at {
            for (sealed, end) in self.running_overlaps().chain([(&self.current, end)]) {
                renewed.earlier.push(sealed.clone());
                renewed.overlaps_end_at.push(end);
            }
        }
        limits::OVERLAPS.check("overlapSeconds", renewed.earlier.len())?;
        *self = renewed;
        Ok(secret)
    }

    /// When the last of the running overlaps ends.
    pub fn overlap_ends_at(&self) -> Option<DateTime<Utc>> {
        self.running_overlaps().map(|(_, end)| end).max()
    }

    fn running_overlaps(&self) -> impl Iterator<Item = (&Vec<u8>, DateTime<Utc>)> {
        let overlaps = self.earlier.iter().zip(self.overlaps_end_at.iter().copied());
        overlaps.filter(|(_, end)| *end > Utc::now())
    }

    /// `None` if the current secret cannot be decrypted.
    pub(super) fn signer(&self, cipher: &Cipher, webhook_id: Uuid) -> Option<Signer> {
        let open = |sealed: &[u8]| {
            String::from_utf8(cipher.open(webhook_id.as_bytes(), sealed)?).ok()?.parse().ok()
        };
        let mut signer = Signer::new(&open(&self.current)?);
        for (sealed, end) in self.running_overlaps() {
            if let Some(earlier) = open(sealed) {
                signer = signer.overlapping(earlier, end);
            }
        }
        Some(signer)
    }
}
