//! Feedgate: live feeds, replay and webhooks from one Postgres event table.
//!
//! There is one ordered log, and every consumer is a cursor into it:
//!
//! ```text
//! GraphQL, REST --> publish --+                      +--> feed (WebSocket, SSE, multipart)
//!                             +--> log --> tail -----+
//! SQL --> outbox --> drain ---+     |                +--> webhook
//!                                   +--> replay
//! ```
//!
//! A module imports only from its own row and those below.
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`] | The commands |
//! | [`app`], [`config`] | Wiring, settings and the drain |
//! | [`api`] | HTTP, GraphQL and WebSocket: decode, call, encode |
//! | [`gateway`], [`erase`], [`maintenance`] | What spans the modules below |
//! | [`webhook`] | Endpoints, deliveries and the sender |
//! | [`publish`], [`feed`], [`replay`], [`idempotency`] | The ways in and out |
//! | [`tail`] | This node's view of the log and of access changes |
//! | [`log`], [`auth`] | The event table; who may see what |
//! | [`keys`], [`db`], [`metrics`], [`embedded`] | Encryption, connections, counters, a private Postgres |
//! | [`event`], [`error`], [`digest`], [`loopback`] | Values, with no I/O |
//!
//! The library exists for the binary and its tests, and promises no stable interface.

pub mod api;
pub mod app;
pub mod auth;
pub mod cli;
pub mod config;
pub mod db;
pub mod digest;
pub mod embedded;
pub mod erase;
pub mod error;
pub mod event;
pub mod feed;
pub mod gateway;
pub mod idempotency;
pub mod keys;
pub mod log;
pub mod loopback;
pub mod maintenance;
pub mod metrics;
pub mod publish;
pub mod replay;
pub mod tail;
pub mod webhook;
