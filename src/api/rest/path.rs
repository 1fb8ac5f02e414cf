//! Normalizes request paths before they are routed.

use axum::http::Uri;

/// Rewrites a path to the form that the router knows. It adds or removes the trailing slash, and expands
/// `/api/webhooks` to `/api/v1/webhooks`. For example, `/api/webhooks/ID/ping/` becomes
/// `/api/v1/webhooks/ID/ping`.
pub fn normalize_path(uri: &mut Uri) {
    const WITHOUT_SLASH: [&str; 12] = [
        "/graphql",
        "/openapi.json",
        "/list",
        "/replay",
        "/replay-dead-letters",
        "/dismiss-dead-letters",
        "/resend",
        "/ping",
        "/rotate-secret",
        "/acknowledge",
        "/add",
        "/remove",
    ];
    /// What follows these is a name, which may well be `list`.
    const BEFORE_NAME: [&str; 2] = ["/api/v1/consumers/", "/api/v1/event-types/"];
    let path = uri.path();
    if !["/api/", "/o/", "/graphql"].iter().any(|prefix| path.starts_with(prefix)) {
        return;
    }
    let bare = path.strip_suffix('/').unwrap_or(path);
    let is_action = WITHOUT_SLASH.iter().any(|ending| bare.ends_with(ending))
        && !BEFORE_NAME.iter().any(|start| bare.starts_with(start));
    let slash = if is_action { "" } else { "/" };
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
