//! Opens the connections to endpoints, through the address guard and with TLS.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use hyper::Uri;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_platform_verifier::Verifier;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::resolver::Resolver;
use super::status_tap::StatusTap;

/// `TokioIo` converts between tokio's I/O traits and hyper's, in either direction.
type Stream = TokioIo<StatusTap<TokioIo<MaybeHttpsStream<TokioIo<TcpStream>>>>>;

pub(super) type Connector = BoxCloneSyncService<Uri, Stream, BoxError>;

/// It trusts the certificates in `ca_file` besides the system's.
pub(super) fn new(resolver: Resolver, ca_file: Option<&Path>) -> anyhow::Result<Connector> {
    let roots =
        ca_file.map(read_roots).transpose().context("could not read FEEDGATE_WEBHOOK_CA_FILE")?;
    let tls = tls_settings(roots.unwrap_or_default())
        .context("could not set up TLS for webhooks; are CA certificates installed?")?;
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_all_versions()
        .wrap_connector(tcp);
    Ok(Connector::new(
        connector.map_response(|stream| TokioIo::new(StatusTap::new(TokioIo::new(stream)))),
    ))
}

fn read_roots(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let roots = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
    anyhow::ensure!(!roots.is_empty(), "it holds no PEM certificate");
    Ok(roots)
}

fn tls_settings(extra_roots: Vec<CertificateDer<'static>>) -> anyhow::Result<ClientConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Verifier::new_with_extra_roots(extra_roots, provider.clone())?;
    // rustls calls any verifier but its own dangerous. This one makes the same checks, with the system's roots.
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}
