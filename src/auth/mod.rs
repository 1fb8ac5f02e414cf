//! Who is calling and what they may see.
//!
//! A [`Token`] says who; the [`Directory`], this node's copy of the access tables, turns it into a
//! [`Grant`] as of now. [`Grant::sees`] is the one visibility rule of every channel.

pub mod catalogue;
pub mod client;
mod directory;
mod grant;
mod issuer;
pub mod journal;
mod jwks;
pub mod organization;
mod rate_limit;
pub mod scope;
mod token;
mod type_access;
pub mod user;

pub use client::{Client, EnvelopeFormat};
pub use directory::Directory;
pub use grant::{Grant, Hidden};
pub use issuer::Issuer;
pub use organization::Organization;
pub use rate_limit::{EXPIRED_WINDOWS, FailureLimiter, RateLimit, RateLimiter};
pub use scope::Scopes;
pub use token::{IssuedToken, Token, Tokens};
