//! Feedgate: live feeds, replay and webhooks from one Postgres event table.
//!
//! There is one ordered log, and every consumer is a cursor into it:
//!
//! ```text
//! GraphQL, REST --> publish --+                      +--> feed (WebSocket, SSE, multipart)
//!                             +--> log --> tail -----+
//! SQL ----------> outbox -----+     |                +--> webhook
//!                                   +--> replay
//! ```
//!
//! A module imports only from the rows below its own. `tests/it/layout.rs` checks this table.
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`] | The commands, their flags, and the private Postgres of `feedgate dev` |
//! | [`node`] | Builds one running gateway, watches its tasks, and shuts it down |
//! | [`api`] | HTTP, GraphQL and WebSocket: decodes a request, calls the code below, encodes the reply |
//! | [`maintenance`] | Runs the batched background jobs, such as retention |
//! | [`service`] | What a caller can do that spans several of the modules below |
//! | [`webhook`] | Manages webhooks and sends their events |
//! | [`publish`], [`feed`], [`replay`], [`idempotency`] | The ways into and out of the log |
//! | [`poll`] | Asks the database what is new, and knows whether this node is up to date |
//! | [`tail`], [`connections`] | The recent events in memory; the open sockets and streams |
//! | [`log`], [`access`] | The event table; who may see and do what |
//! | [`catalogue`] | An organization's event types |
//! | [`scope`], [`journal`] | The names of permissions; the journal of access changes |
//! | [`event`] | An event's id, route and envelope, and filters. No I/O |
//! | [`resources`] | The node's memory, CPU and connections, as budgets that callers share |
//! | [`limits`] | Every limit that the docs state |
//! | [`infra`] | Database connections, budgets, encryption, hashes, metrics and the error type |
//!
//! The library exists for the binary and its tests, and promises no stable interface.

pub mod access;
pub mod api;
pub mod catalogue;
pub mod cli;
pub mod connections;
pub mod event;
pub mod feed;
pub mod idempotency;
pub mod infra;
pub mod journal;
pub mod limits;
pub mod log;
pub mod maintenance;
pub mod node;
pub mod poll;
pub mod publish;
pub mod replay;
pub mod resources;
pub mod scope;
pub mod service;
pub mod tail;
pub mod webhook;
