//! The transports for GraphQL: plain HTTP, WebSocket, server-sent events and multipart.
//!
//! [`http`] is the entry for all of them. Both kinds of long-lived connection send events through
//! [`subscribers`].

mod accept_header;
mod http;
mod stream;
mod stream_format;
mod subscribers;
mod websocket;

pub(super) use http::handle;
