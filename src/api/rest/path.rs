//! The spellings of a path that are accepted.

use axum::http::Uri;

/// Rewrites a path to the spelling that is routed: with or without its trailing slash, and with
/// `/api/webhooks/` standing for `/api/v1/webhooks/`.
pub fn normalize_path(uri: &mut Uri) {
    const WITHOUT_SLASH: [&str; 6] =
        ["/graphql", "/openapi.json", "/list", "/replay", "/ping", "/rotate-secret"];
    let path = uri.path();
    if !["/api/", "/o/", "/graphql"].iter().any(|prefix| path.starts_with(prefix)) {
        return;
    }
    let bare = path.strip_suffix('/').unwrap_or(path);
    let slash = if WITHOUT_SLASH.iter().any(|ending| bare.ends_with(ending)) { "" } else { "/" };
    let (prefix, rest) = bare
        .strip_prefix("/api")
        .filter(|rest| rest.starts_with("/webhooks"))
        .map_or(("", bare), |rest| ("/api/v1", rest));
    if !prefix.is_empty() || bare.len() + slash.len() != path.len() {
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        if let Ok(normal) = format!("{prefix}{rest}{slash}{query}").parse() {
            *uri = normal;
        }
    }
}
