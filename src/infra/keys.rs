//! The keys for tokens and for secrets at rest.
//!
//! Both are random and stored encrypted with a key derived from the master key. A node with another
//! master key cannot open them, and changing the master key rewrites this one row.

use std::fmt;
use std::str::FromStr;

use anyhow::Context;
use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hkdf::{HKDF_SHA256, Salt};
use sqlx::PgConnection;

use crate::infra::db;

const MIN_MASTER_KEY_CHARS: usize = 32;
const WRONG_MASTER_KEY: &str =
    "FEEDGATE_MASTER_KEY is not the master key that this database was set up with";

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system's random source works");
    bytes
}

#[derive(Clone)]
pub struct MasterKey(String);

impl MasterKey {
    fn cipher(&self) -> Cipher {
        let mut key = [0; 32];
        let material = Salt::new(HKDF_SHA256, b"feedgate").extract(self.0.as_bytes());
        let derived =
            material.expand(&[b"keyring"], &AES_256_GCM).and_then(|okm| okm.fill(&mut key));
        derived.expect("32 bytes is a valid length");
        Cipher::new(&key)
    }
}

impl FromStr for MasterKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.chars().count() < MIN_MASTER_KEY_CHARS {
            return Err("must have 32 characters or more; `openssl rand -hex 32` makes one");
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Debug for MasterKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("MasterKey(..)")
    }
}

/// AES-256-GCM. `owner` ties a ciphertext to its row, so that it opens nowhere else.
pub struct Cipher(RandomizedNonceKey);

impl Cipher {
    fn new(key: &[u8]) -> Self {
        Self(RandomizedNonceKey::new(&AES_256_GCM, key).expect("keys are 32 bytes"))
    }

    pub fn seal(&self, owner: &[u8], plain: &[u8]) -> Vec<u8> {
        let mut sealed = plain.to_vec();
        let nonce = self.0.seal_in_place_append_tag(Aad::from(owner), &mut sealed);
        sealed.extend_from_slice(nonce.expect("the input is within GCM's limit").as_ref());
        sealed
    }

    pub fn open(&self, owner: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (body, nonce) = sealed.split_last_chunk::<NONCE_LEN>()?;
        let mut body = body.to_vec();
        let plain = self.0.open_in_place(Nonce::from(nonce), Aad::from(owner), &mut body).ok()?;
        Some(plain.to_vec())
    }
}

pub struct Keyring {
    token_key: Vec<u8>,
    secrets_key: Vec<u8>,
}

impl Keyring {
    /// Fails if the database has a keyring that `master` does not open. It needs no migration first.
    pub async fn check_master_key(db: &mut PgConnection, master: &MasterKey) -> anyhow::Result<()> {
        let has_table = sqlx::query_scalar("select to_regclass('feedgate.keyring') is not null");
        if has_table.fetch_one(&mut *db).await? {
            let stored = sqlx::query_scalar::<_, Vec<u8>>("select token_key from feedgate.keyring");
            if let Some(sealed) = stored.fetch_optional(db).await? {
                master.cipher().open(b"token", &sealed).context(WRONG_MASTER_KEY)?;
            }
        }
        Ok(())
    }

    /// Opens the database's keyring, making it if this is the first node.
    pub async fn open(db: &mut PgConnection, master: &MasterKey) -> anyhow::Result<Self> {
        let cipher = master.cipher();
        let mut transaction = db::begin(db).await?;
        let (token_key, secrets_key): (Vec<u8>, Vec<u8>) = sqlx::query_as(
            "insert into feedgate.keyring (token_key, secrets_key) values ($1, $2)
             on conflict (single) do update set single = true returning token_key, secrets_key",
        )
        .bind(cipher.seal(b"token", &random::<32>()))
        .bind(cipher.seal(b"secrets", &random::<32>()))
        .fetch_one(&mut *transaction)
        .await?;
        transaction.commit().await?;
        let opened = cipher.open(b"token", &token_key).zip(cipher.open(b"secrets", &secrets_key));
        let (token_key, secrets_key) = opened.context(WRONG_MASTER_KEY)?;
        Ok(Self { token_key, secrets_key })
    }

    /// Puts the keyring under `new`. With `end_tokens`, nodes started from now on refuse every
    /// token issued so far.
    pub async fn rotate(
        db: &mut PgConnection,
        (old, new): (&MasterKey, &MasterKey),
        end_tokens: bool,
    ) -> anyhow::Result<()> {
        let mut transaction = db::begin(db).await?;
        let keyring = Self::open(&mut transaction, old).await?;
        let token_key = if end_tokens { random::<32>().to_vec() } else { keyring.token_key };
        sqlx::query("update feedgate.keyring set token_key = $1, secrets_key = $2")
            .bind(new.cipher().seal(b"token", &token_key))
            .bind(new.cipher().seal(b"secrets", &keyring.secrets_key))
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    pub fn token_key(&self) -> &[u8] {
        &self.token_key
    }

    pub fn secrets(&self) -> Cipher {
        Cipher::new(&self.secrets_key)
    }
}
