//! The limits, deadlines and shares that `docs/limits.md` states.
//!
//! `infra` cannot import this module, so it has two of its own: the brief wait of a budget, and the share of a
//! database pool.

use std::time::Duration;

use crate::infra::budget::Shares;
use crate::infra::error::{Error, Result};
use crate::infra::metrics::METRICS;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

// Events and names

pub const ENVELOPE: Limit =
    Limit::bytes("envelope", 256 * KIB, "makes the envelope larger than {}");
/// What each of an event's further recipients counts for in [`ENVELOPE`], besides its id.
pub const RECIPIENT_BYTES: usize = 24;
pub const PAYLOAD_DEPTH: Limit = Limit::count("payload_depth", 64, "is nested more than {} deep");
pub const EVENTS_PER_CALL: Limit = Limit::count("events_per_call", 1000, "at most {} per call");
/// Filters, groups, devices and scopes.
pub const LIST_ENTRIES: Limit = Limit::count("list_entries", 1000, "holds more than {} entries");
pub const NAME_BYTES: usize = 255;
pub const DESCRIPTION_BYTES: usize = 2000;
pub const URL_BYTES: usize = 2048;
pub const PAGE_SIZE: i64 = 500;
pub const CONDITIONS: Limit = Limit::count("conditions", 16, "holds more than {} conditions");
pub const CONDITION_BYTES: Limit = Limit::bytes("condition_bytes", 64 * KIB, "is larger than {}");
/// Migration 0015 has the same number.
pub const GROUPS_PER_MEMBER: Limit =
    Limit::count("groups_per_member", 1000, "a user may be a member of at most {} groups");

// Requests

pub const HEADER_BYTES: usize = 64 * KIB;
/// For a client that may publish, erase or define event types.
pub const BULK_BODY: Limit = Limit::bytes("request_body", 8 * MIB, "is larger than {}");
pub const CLIENT_BODY: Limit = Limit::bytes("request_body", MIB, "is larger than {}");
pub const USER_BODY: Limit = Limit::bytes("request_body", 256 * KIB, "is larger than {}");
/// A request without a token can only introspect, which needs little.
pub const ANONYMOUS_BODY: Limit = Limit::bytes("request_body", 128 * KIB, "is larger than {}");
pub const TOKEN_FORM: Limit = Limit::bytes("request_body", 64 * KIB, "is larger than {}");
pub const SOCKET_MESSAGE: Limit = Limit::bytes("socket_message", 256 * KIB, "is larger than {}");
/// A request of up to this size that only acknowledges does not count against the rate limit.
pub const FREE_ACKNOWLEDGEMENT_BYTES: usize = 4 * KIB;

// GraphQL

pub const DOCUMENT: Limit = Limit::bytes("document", 64 * KIB, "is larger than {}");
pub const DOCUMENT_DEPTH: Limit = Limit::count("document_depth", 32, "is nested more than {} deep");
pub const FIELDS: Limit =
    Limit::count("fields", 1000, "has more than {} fields once its fragments are expanded");
pub const FRAGMENTS: Limit = Limit::count("fragments", 2000, "expands to more than {} fragments");
/// The validator checks a fragment's arguments again for each operation that uses it.
pub const ARGUMENT_VALUES: Limit = Limit::count(
    "argument_values",
    50_000,
    "has more than {} values once its fragments are expanded",
);
/// One value stands for a list of it, so each level of a variable's type can multiply its memory.
pub const VARIABLE_LIST_DEPTH: Limit =
    Limit::count("variable_list_depth", 2, "has a variable whose type nests more than {} lists");
/// Nesting the lists of introspection that lead back to types multiplies the reply.
pub const INTROSPECTION_LISTS: Limit =
    Limit::count("introspection_lists", 2, "nests more than {} introspection lists");
/// Each use of a variable copies it, so these two count every use.
pub const VARIABLE_BYTES: Limit =
    Limit::bytes("variable_bytes", 16 * MIB, "come to over {}, counting every use of each");
pub const VARIABLE_VALUES: Limit =
    Limit::count("variable_values", 100_000, "hold over {} values, counting every use of each");
/// For `variables`, `extensions` and input objects. The objects inside a payload have no such limit.
pub const OBJECT_FIELDS: usize = 10_000;
pub const REPLY: Limit = Limit::bytes("reply", 64 * MIB, "asks for more than {} in one reply");
pub const ENVELOPES_PER_MESSAGE: Limit =
    Limit::count("envelopes_per_message", 16, "selects `data` and `envelope` more than {} times");

// Subscriptions

pub const SUBSCRIPTIONS_PER_SOCKET: Limit =
    Limit::count("subscriptions_per_socket", 200, "a socket may have at most {}");
pub const SUBSCRIPTIONS_PER_USER: Limit =
    Limit::count("subscriptions_per_user", 1000, "a user may have at most {} on one node");
pub const CONSUMERS_PER_USER: Limit =
    Limit::count("consumers_per_user", 1000, "a user may have at most {} named positions");
pub const CONSUMERS_PER_CLIENT: Limit =
    Limit::count("consumers_per_client", 100_000, "a client may have at most {} named positions");
pub const CONSUMER_FILTER: Limit =
    Limit::bytes("consumer_filter", 64 * KIB, "may have at most {} of filters");
/// `pending` stops counting here.
pub const PENDING_EVENTS: usize = 1000;
/// Past these, a caller's least recently used ones are deleted.
pub const UNNAMED_POSITIONS_PER_USER: usize = 2000;
pub const UNNAMED_POSITIONS_PER_CLIENT: usize = 250_000;

// What an organization stores, which every node keeps in memory

pub const TYPES_PER_CALL: Limit = Limit::count("types_per_call", 1000, "at most {} per call");
pub const EXAMPLE: Limit = Limit::bytes("example", 16 * KIB, "is larger than {}");
pub const SCHEMA: Limit = Limit::bytes("schema", 32 * KIB, "is larger than {}");
pub const SCHEMA_PARTS: Limit = Limit::count(
    "schema_parts",
    5000,
    "has more than {} subschemas and listed values once its references are expanded",
);
pub const SCHEMA_DEPTH: Limit = Limit::count(
    "schema_depth",
    24,
    "nests subschemas more than {} deep once its references are expanded",
);
pub const SCHEMA_PATTERNS: Limit = Limit::count("schema_patterns", 32, "has more than {} patterns");
/// Each of these can double the work of what lies inside it.
pub const SCHEMA_UNEVALUATED: Limit = Limit::count(
    "schema_unevaluated",
    3,
    "nests unevaluatedProperties or unevaluatedItems more than {} deep",
);
pub const SCHEMA_COMBINATIONS: Limit = Limit::count(
    "schema_combinations",
    100_000,
    "has more than {} combinations of its allOf, anyOf and oneOf",
);
pub const EVENT_TYPES: Limit = Limit::count("event_types", 5000, "a catalogue holds at most {}");
pub const CATALOGUE_BYTES: Limit =
    Limit::bytes("catalogue_bytes", 16 * MIB, "a catalogue may take at most {}");
pub const CLIENTS: Limit = Limit::count("clients", 5000, "an organization may have at most {}");
pub const CLIENT_BYTES: Limit = Limit::bytes(
    "client_bytes",
    16 * MIB,
    "the scopes, groups and devices of an organization's clients may take at most {}",
);
pub const WEBHOOKS_PER_CLIENT: Limit =
    Limit::count("webhooks_per_client", 100, "a client may have at most {}");
pub const WEBHOOKS: Limit = Limit::count("webhooks", 20_000, "an organization may have at most {}");
pub const WEBHOOK_BYTES: Limit = Limit::bytes(
    "webhook_bytes",
    16 * MIB,
    "the URLs, descriptions, headers and filters of an organization's webhooks may take at most {}",
);
pub const WEBHOOK_HEADERS: Limit =
    Limit::count("webhook_headers", 20, "holds more than {} headers");
pub const WEBHOOK_HEADER_BYTES: Limit =
    Limit::bytes("webhook_header_bytes", 8 * KIB, "come to more than {}");
pub const OVERLAPS: Limit = Limit::count(
    "overlaps",
    5,
    "at most {} earlier secrets may still sign; rotate with no overlap to end them",
);
pub const RESENDS: Limit =
    Limit::count("resends", 10, "a webhook may have at most {} periods waiting to be sent again");
pub const REVOKED_USERS: Limit = Limit::count(
    "revoked_users",
    1_000_000,
    "an organization may revoke at most {} users in 31 days; suspend the client that issued the token instead",
);
/// What each entry of a stored list counts for, besides its text. `feedgate.list_bytes` has the same number.
pub const LIST_ENTRY_BYTES: usize = 64;

// Deadlines

/// This also closes idle connections, so it is longer than the 60 s for which load balancers keep theirs.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
pub const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// A connection ends if its peer takes no byte of a reply for this long.
pub const STALLED_REPLY_TIMEOUT: Duration = Duration::from_secs(30);
pub const INIT_TIMEOUT: Duration = Duration::from_secs(10);
pub const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
pub const QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// It is long enough to erase millions of events.
pub const MUTATION_TIMEOUT: Duration = Duration::from_secs(300);

// Shares of a node

pub const MEMORY_SHARES: Shares = Shares {
    organization: 0.5,
    client: 0.75,
    all_users: 0.75,
    user: 1.0 / 6.0,
    webhooks: 0.25,
    user_limit: usize::MAX,
};
/// One organization may well have most of a node's subscribers, and a backend may open them all.
pub const CONNECTION_SHARES: Shares = Shares {
    organization: 0.9,
    client: 0.9,
    all_users: 0.9,
    user: 0.5,
    webhooks: 0.0,
    user_limit: 250,
};
pub const OUTGOING_SHARES: Shares = Shares { webhooks: 0.75, ..Shares::of_turns(0.5) };
pub const HISTORY_SHARES: Shares = Shares::of_turns(0.5);
pub const CPU_SHARES: Shares = Shares::of_turns(0.5);
/// These three have buffers that no share covers. So a node may have one of each for this many bytes of
/// its memory budget, which keeps their memory in proportion.
pub const MEMORY_PER_WEBHOOK_REQUEST: usize = 1 << 20;
pub const MEMORY_PER_UNIDENTIFIED_CONNECTION: usize = 1 << 20;
pub const MEMORY_PER_UNIDENTIFIED_SOCKET: usize = 256 * 1024;
/// Each DNS lookup blocks a thread. Tokio has 512 such threads, and connecting to Postgres needs them too.
pub const LOOKUPS: usize = 64;

/// A limit past which a call is refused as too large.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    /// The label of its refusals in the metrics.
    name: &'static str,
    pub max: usize,
    is_bytes: bool,
    /// The error's text, with `{}` where the maximum goes.
    cause: &'static str,
}

impl Limit {
    const fn count(name: &'static str, max: usize, cause: &'static str) -> Self {
        Self { name, max, is_bytes: false, cause }
    }

    const fn bytes(name: &'static str, max: usize, cause: &'static str) -> Self {
        Self { name, max, is_bytes: true, cause }
    }

    /// `field` is the part of the input that the error names.
    #[inline]
    pub fn check(&self, field: &str, amount: usize) -> Result<()> {
        if amount > self.max { Err(self.refuse(field)) } else { Ok(()) }
    }

    /// Counts a refusal, and returns its error.
    pub fn refuse(&self, field: &str) -> Error {
        METRICS.count_refusal(self.name);
        Error::too_large(field, self.cause.replace("{}", &self.max_text()))
    }

    fn max_text(&self) -> String {
        match self.max {
            count if !self.is_bytes => indicatif::HumanCount(count as u64).to_string(),
            bytes if bytes >= MIB => format!("{} MiB", bytes / MIB),
            bytes => format!("{} KiB", bytes / KIB),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_state_every_limit_with_its_name_and_value() {
        #[rustfmt::skip]
        let limits = [
            ENVELOPE, PAYLOAD_DEPTH, EVENTS_PER_CALL, LIST_ENTRIES, BULK_BODY, CLIENT_BODY, USER_BODY,
            ANONYMOUS_BODY, TOKEN_FORM, SOCKET_MESSAGE, DOCUMENT, DOCUMENT_DEPTH, FIELDS, FRAGMENTS,
            ARGUMENT_VALUES, VARIABLE_LIST_DEPTH, INTROSPECTION_LISTS, VARIABLE_BYTES, VARIABLE_VALUES,
            REPLY, ENVELOPES_PER_MESSAGE, SUBSCRIPTIONS_PER_SOCKET, SUBSCRIPTIONS_PER_USER,
            CONSUMERS_PER_USER, CONSUMERS_PER_CLIENT, TYPES_PER_CALL, EXAMPLE, EVENT_TYPES,
            CATALOGUE_BYTES, CLIENTS, CLIENT_BYTES, WEBHOOKS_PER_CLIENT, WEBHOOKS, WEBHOOK_BYTES,
            REVOKED_USERS, CONDITIONS, CONDITION_BYTES, GROUPS_PER_MEMBER, CONSUMER_FILTER, SCHEMA,
            SCHEMA_PARTS, SCHEMA_DEPTH, SCHEMA_PATTERNS, SCHEMA_UNEVALUATED, SCHEMA_COMBINATIONS,
            WEBHOOK_HEADERS, WEBHOOK_HEADER_BYTES, OVERLAPS, RESENDS,
        ];
        let is_definition = |line: &&str| line.starts_with("pub const") && line.contains(": Limit");
        assert_eq!(include_str!("limits.rs").lines().filter(is_definition).count(), limits.len());

        for limit in limits {
            let cells = format!("| {} | `{}` |", limit.max_text(), limit.name);
            assert!(include_str!("../docs/limits.md").contains(&cells), "no row ends in {cells}");
        }
    }
}
