//! Takes the place of the `webpki-roots` crate, which only sqlx uses. `../tls.rs` says why.

pub const TLS_SERVER_ROOTS: &[rustls_pki_types::TrustAnchor<'static>] = &[];
