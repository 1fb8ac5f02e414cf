//! Who a part of a budget is counted against.

/// One caller of one organization. Both are hashes, so an owner is small enough to copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Owner {
    pub organization: i64,
    pub caller: u64,
    pub kind: OwnerKind,
}

/// The kind decides how large a caller's share is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum OwnerKind {
    /// The node's own work, or the operator's. No share limits it.
    Node,
    Client,
    User,
    /// The sending of webhooks. It is counted apart from their client's calls.
    Webhooks,
}

impl Owner {
    pub const NODE: Self = Self { organization: 0, caller: 0, kind: OwnerKind::Node };

    pub fn new(organization: i64, kind: OwnerKind, caller: uuid::Uuid) -> Self {
        // The second half of every kind of id is random.
        Self { organization, caller: caller.as_u64_pair().1, kind }
    }

    /// Callers without a token count as the users of one organization, and are told apart by address.
    pub fn anonymous(address: std::net::IpAddr) -> Self {
        let bits = match address.to_canonical() {
            std::net::IpAddr::V4(address) => address.to_bits().into(),
            // One IPv6 host usually has a whole /64 to itself.
            std::net::IpAddr::V6(address) => (address.to_bits() >> 64) as u64,
        };
        Self { organization: 1, caller: bits, kind: OwnerKind::User }
    }
}
