//! The label under which a request is counted in the metrics. There are few, whatever paths callers send.

/// `path` has been normalized.
pub fn of(path: &str) -> &'static str {
    let mut segments = path.split('/').skip(1);
    match (segments.next(), segments.nth(1)) {
        (Some("graphql"), _) => "graphql",
        (Some("o"), _) => "token",
        (Some("healthz" | "readyz" | "metrics"), _) => "probe",
        (Some("" | "console" | "assets"), _) => "playground",
        (Some("api"), Some("events")) => "events",
        (Some("api"), Some("event-types")) => "event_types",
        (Some("api"), Some("consumers" | "acknowledge")) => "consumers",
        (Some("api"), Some("members")) => "members",
        (Some("api"), Some("partner")) => "replay",
        (Some("api"), Some("webhooks")) => "webhooks",
        _ => "other",
    }
}
