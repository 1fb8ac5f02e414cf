//! What the error of a request that got no answer means.

use std::error::Error as _;
use std::io::ErrorKind;

use nix::errno::Errno;

use crate::infra::error::Error;

type Cause = dyn std::error::Error + 'static;

/// The root cause, and what to do about it if that is not plain.
pub(super) fn describe(error: &reqwest::Error) -> String {
    let root_cause = causes(error).last().map(ToString::to_string).unwrap_or_default();
    let advice = if root_cause.contains("CaUsedAsEndEntity") {
        "the endpoint's certificate is marked as a certificate authority; issue one with \
         basicConstraints=CA:FALSE, and put that one or its issuer in FEEDGATE_WEBHOOK_CA_FILE"
    } else if root_cause.contains("UnknownIssuer") {
        "the endpoint must send its whole certificate chain, and a private authority must be in \
         FEEDGATE_WEBHOOK_CA_FILE"
    } else if causes(error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse)) {
        "the answer is not valid HTTP/1.1; an endpoint that speaks only HTTP/2 needs an https URL"
    } else {
        return root_cause;
    };
    format!("{root_cause}: {advice}")
}

/// The node is out of file descriptors, kernel memory or turns to look up a name.
pub(super) fn is_lack_of_resources(error: &reqwest::Error) -> bool {
    causes(error).any(|cause| {
        let code = cause.downcast_ref().and_then(std::io::Error::raw_os_error).map(Errno::from_raw);
        matches!(code, Some(Errno::EMFILE | Errno::ENFILE | Errno::ENOBUFS | Errno::ENOMEM))
            || matches!(cause.downcast_ref(), Some(Error::OverBudget(_)))
    })
}

/// The endpoint closed an open connection instead of answering.
pub(super) fn is_closed_connection(error: &reqwest::Error) -> bool {
    !error.is_connect() && causes(error).any(means_closed)
}

fn means_closed(cause: &Cause) -> bool {
    if let Some(error) = cause.downcast_ref::<hyper::Error>() {
        error.is_incomplete_message() || error.is_canceled() || error.is_closed()
    } else if let Some(error) = cause.downcast_ref::<h2::Error>() {
        error.is_go_away() || error.is_io() || error.reason() == Some(h2::Reason::REFUSED_STREAM)
    } else if let Some(error) = cause.downcast_ref::<std::io::Error>() {
        // TLS reports a close without `close_notify` as an unexpected end.
        matches!(
            error.kind(),
            ErrorKind::UnexpectedEof
                | ErrorKind::ConnectionReset
                | ErrorKind::ConnectionAborted
                | ErrorKind::BrokenPipe
        )
    } else {
        false
    }
}

/// The error's causes, outermost first. reqwest's own message is left out, because it holds the URL.
fn causes(error: &reqwest::Error) -> impl Iterator<Item = &Cause> {
    std::iter::successors(error.source(), |cause| (*cause).source())
}
