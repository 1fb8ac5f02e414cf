//! What the error of a request that got no answer means.

use std::error::Error as _;
use std::io::ErrorKind;

use hyper::http::Extensions;
use hyper_util::client::legacy::Error as RequestError;
use nix::errno::Errno;

use super::status_tap::ResponseStart;
use crate::infra::error::Error;

type Cause = dyn std::error::Error + 'static;

/// The root cause, and what to do about it if that is not plain.
pub(super) fn describe(error: &RequestError) -> String {
    let root_cause = causes(error).last().unwrap_or(error).to_string();
    // An HTTP/2 server speaks first, so its bytes may come before the request has been sent.
    let is_not_http_1 = root_cause.contains("unexpected message")
        || causes(error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse));
    let advice = if root_cause.contains("CaUsedAsEndEntity") {
        "the endpoint's certificate is marked as a certificate authority; issue one with \
         basicConstraints=CA:FALSE, and put that one or its issuer in FEEDGATE_WEBHOOK_CA_FILE"
    } else if root_cause.contains("UnknownIssuer") {
        "the endpoint must send its whole certificate chain, and a private authority must be in \
         FEEDGATE_WEBHOOK_CA_FILE"
    } else if is_not_http_1 {
        "the answer has no HTTP/1.1 status line; an endpoint that speaks only HTTP/2 needs an https URL"
    } else {
        return root_cause;
    };
    format!("{root_cause}: {advice}")
}

/// The status, if the endpoint began a response that hyper could not read to the end of its headers.
pub(super) fn status_of_malformed_response(error: &RequestError) -> Option<u16> {
    // Each of these can happen only after the request was written, so the status is not of an earlier response.
    let is_bad_response = |cause: &Cause| match cause.downcast_ref::<hyper::Error>() {
        Some(error) => error.is_parse() || error.is_incomplete_message(),
        None => false,
    };
    let connection = error.connect_info().filter(|_| causes(error).any(is_bad_response))?;
    let mut extensions = Extensions::new();
    connection.get_extras(&mut extensions);
    extensions.get::<ResponseStart>()?.status()
}

/// The node is out of file descriptors, kernel memory or turns to look up a name.
pub(super) fn is_lack_of_resources(error: &RequestError) -> bool {
    causes(error).any(|cause| {
        let code = cause.downcast_ref().and_then(std::io::Error::raw_os_error).map(Errno::from_raw);
        matches!(code, Some(Errno::EMFILE | Errno::ENFILE | Errno::ENOBUFS | Errno::ENOMEM))
            || matches!(cause.downcast_ref(), Some(Error::OverBudget(_)))
    })
}

/// The endpoint closed an open connection instead of answering.
pub(super) fn is_closed_connection(error: &RequestError) -> bool {
    !error.is_connect()
        && causes(error).any(means_closed)
        && status_of_malformed_response(error).is_none()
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

/// The error's causes, outermost first.
fn causes(error: &RequestError) -> impl Iterator<Item = &Cause> {
    std::iter::successors(error.source(), |cause| (*cause).source())
}
