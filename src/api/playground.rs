//! Serves GraphiQL at `/` and the console at `/console`, from the bundle that `build.rs` embeds.

use std::collections::HashMap;
use std::io::Read;
use std::sync::LazyLock;

use async_graphql::http::GraphiQLSource;
use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use flate2::read::GzDecoder;

/// Each file's name and gzipped bytes. Empty in a debug build that was made without Node.js.
static BUNDLE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/playground.rs"));

/// The console's Content Security Policy. It forbids inline code, other origins, and turning strings into
/// HTML.
const STRICT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";

/// GraphiQL's editor, Monaco, also needs workers and generated styles, and inlines icons and fonts.
const EDITOR_POLICY: &str = "default-src 'none'; script-src 'self'; worker-src 'self'; \
    style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// The largest file, in gzipped bytes, that is inflated for a client that does not accept gzip.
const MAX_INFLATED_BYTES: usize = 256 * 1024;

/// They are inflated once, so that a request for one allocates nothing.
static INFLATED: LazyLock<HashMap<&str, Vec<u8>>> = LazyLock::new(|| {
    let small = BUNDLE.iter().filter(|(_, gzipped)| gzipped.len() <= MAX_INFLATED_BYTES);
    let inflate = |&(name, gzipped): &(&'static str, &[u8])| {
        let mut plain = Vec::new();
        GzDecoder::new(gzipped).read_to_end(&mut plain).expect("build.rs wrote valid gzip");
        (name, plain)
    };
    small.map(inflate).collect()
});

/// The playground's pages and their assets. They hold no data, so they need no token.
pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    if BUNDLE.is_empty() {
        return Router::new().route("/", get(stock_graphiql));
    }
    Router::new()
        .route("/", get(graphiql))
        .route("/console", get(console))
        .route("/assets/{name}", get(asset))
}

async fn stock_graphiql() -> Html<String> {
    Html(GraphiQLSource::build().endpoint("/graphql").subscription_endpoint("/graphql").finish())
}

async fn graphiql(request: HeaderMap) -> Response {
    serve("graphiql.html", EDITOR_POLICY, &request)
}

async fn console(request: HeaderMap) -> Response {
    serve("console.html", STRICT_POLICY, &request)
}

/// Assets are served with the editor's policy, because a web worker obeys the policy that came with its own
/// script, and only the editor starts workers.
async fn asset(Path(name): Path<String>, request: HeaderMap) -> Response {
    if name.ends_with(".html") {
        return StatusCode::NOT_FOUND.into_response();
    }
    serve(&name, EDITOR_POLICY, &request)
}

fn serve(name: &str, policy: &'static str, request: &HeaderMap) -> Response {
    let Some(&(_, gzipped)) = BUNDLE.iter().find(|(file, _)| *file == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let (content_type, caching) = content_type_and_caching(name);
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, caching),
        (header::VARY, "accept-encoding"),
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    if accepts_gzip(request) {
        return (headers, [(header::CONTENT_ENCODING, "gzip")], gzipped).into_response();
    }
    // Every browser takes gzip. Inflating a page lets `curl` look at it; megabytes of script are not worth
    // the memory.
    let Some(plain) = INFLATED.get(name) else {
        let advice = "this file is served only with `Accept-Encoding: gzip`\n";
        return (StatusCode::NOT_ACCEPTABLE, advice).into_response();
    };
    (headers, plain.as_slice()).into_response()
}

/// A file's content type and caching. The bundler puts a hash of its content in the name of every
/// script, style, font and icon, so those never change.
fn content_type_and_caching(name: &str) -> (&'static str, &'static str) {
    const FOREVER: &str = "public, max-age=31536000, immutable";
    match name.rsplit('.').next() {
        Some("js") => ("text/javascript; charset=utf-8", FOREVER),
        Some("css") => ("text/css; charset=utf-8", FOREVER),
        Some("svg") => ("image/svg+xml", FOREVER),
        Some("ttf") => ("font/ttf", FOREVER),
        Some("woff2") => ("font/woff2", FOREVER),
        Some("html") => ("text/html; charset=utf-8", "no-cache"),
        _ => ("text/plain; charset=utf-8", "no-cache"),
    }
}

fn accepts_gzip(request: &HeaderMap) -> bool {
    let values = request.get_all(header::ACCEPT_ENCODING).into_iter();
    values.filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(',')).any(|item| {
        let (coding, weight) = item.split_once(';').unwrap_or((item, ""));
        let refused = weight.trim().strip_prefix("q=").is_some_and(|q| q.parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !refused
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gzip_goes_only_to_clients_that_accept_it() {
        let accepts = |value: &str| {
            accepts_gzip(&HeaderMap::from_iter([(header::ACCEPT_ENCODING, value.parse().unwrap())]))
        };
        assert!(accepts("gzip, deflate, br"));
        assert!(accepts("br;q=1.0, GZIP;q=0.5"));
        assert!(!accepts("gzip; q=0, br"));
        assert!(!accepts("identity"));
        assert!(!accepts_gzip(&HeaderMap::new()));
    }
}
