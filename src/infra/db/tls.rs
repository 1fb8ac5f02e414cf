//! How a connection to Postgres is encrypted and verified. The rules are libpq's, or stricter.
//!
//! sqlx differs from libpq in two unsafe ways, and both are corrected here:
//!
//! - It ignores `sslrootcert` unless the mode is `verify-ca` or `verify-full`.
//! - It trusts every public authority besides `sslrootcert`, so under `verify-ca` any public
//!   certificate for any name would pass. Cargo.toml replaces that list with an empty one.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use sqlx::postgres::{PgConnectOptions, PgSslMode};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Tls {
    Off,
    /// Encrypted if the server offers it.
    Preferred,
    /// Encrypted, to whoever answers.
    Unverified,
    /// The server's certificate must come from an authority in this file.
    FileRoots {
        path: PathBuf,
        checks_host: bool,
    },
    /// It must come from one of the system's authorities, and name the host.
    SystemRoots,
}

impl Tls {
    /// `default_file` is `~/.postgresql/root.crt`, if that exists.
    pub fn choose(
        sslmode: Option<&str>,
        sslrootcert: Option<&str>,
        default_file: Option<PathBuf>,
    ) -> Result<Self, String> {
        let mode = sslmode.map(str::parse::<PgSslMode>).transpose().map_err(|_| {
            "sslmode must be disable, allow, prefer, require, verify-ca or verify-full".to_owned()
        })?;
        if sslrootcert == Some("system") {
            return match mode {
                None | Some(PgSslMode::VerifyFull) => Ok(Self::SystemRoots),
                Some(_) => Err("sslrootcert=system needs sslmode=verify-full".into()),
            };
        }

        let mode = mode.unwrap_or(PgSslMode::Prefer);
        let is_optional = matches!(mode, PgSslMode::Allow | PgSslMode::Prefer);
        let file = sslrootcert.map(PathBuf::from).or(default_file.filter(|_| !is_optional));
        Ok(match (mode, file) {
            (PgSslMode::Disable, _) => Self::Off,
            (PgSslMode::VerifyFull, Some(path)) => Self::FileRoots { path, checks_host: true },
            (_, Some(path)) => Self::FileRoots { path, checks_host: false },
            (PgSslMode::VerifyCa | PgSslMode::VerifyFull, None) => Self::SystemRoots,
            (PgSslMode::Require, None) => Self::Unverified,
            (PgSslMode::Allow | PgSslMode::Prefer, None) => Self::Preferred,
        })
    }

    pub fn apply(&self, options: PgConnectOptions) -> PgConnectOptions {
        // A build from a packaged crate ignores the patch in Cargo.toml, and so has the public list.
        let trusts_public_roots = !webpki_roots::TLS_SERVER_ROOTS.is_empty();
        match self {
            Self::Off => options.ssl_mode(PgSslMode::Disable),
            Self::Preferred => options.ssl_mode(PgSslMode::Prefer),
            Self::Unverified => options.ssl_mode(PgSslMode::Require),
            Self::FileRoots { path, checks_host } if *checks_host || trusts_public_roots => {
                options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert(path)
            }
            Self::FileRoots { path, .. } => {
                options.ssl_mode(PgSslMode::VerifyCa).ssl_root_cert(path)
            }
            Self::SystemRoots => {
                options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(system_roots())
            }
        }
    }
}

fn system_roots() -> Vec<u8> {
    let mut pem = String::new();
    for certificate in rustls_native_certs::load_native_certs().certs {
        let encoded = BASE64_STANDARD.encode(certificate);
        pem += &format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
    }
    pem.into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlx_trusts_no_authority_that_the_url_did_not_choose() {
        assert!(webpki_roots::TLS_SERVER_ROOTS.is_empty(), "the patch in Cargo.toml is not in use");
    }

    #[test]
    fn the_default_root_file_verifies_a_required_connection() {
        let choose = |mode| Tls::choose(mode, None, Some("root.crt".into())).unwrap();
        let verified = Tls::FileRoots { path: "root.crt".into(), checks_host: false };
        assert_eq!(choose(Some("require")), verified);
        assert_eq!(choose(None), Tls::Preferred);
    }
}
