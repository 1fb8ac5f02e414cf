//! The parts of the common contract that every Rust program in the rig shares.

pub mod envelope;
pub mod frame;

pub const MAX_EVENTS_PER_CALL: usize = 1000;

/// Settings that every server takes from `PORT` and `TOKEN`.
pub struct ServerEnv {
    pub addr: std::net::SocketAddr,
    /// The expected `Authorization` value.
    pub bearer: String,
}

impl ServerEnv {
    pub fn read() -> Result<Self, std::num::ParseIntError> {
        let port = std::env::var("PORT").map_or(Ok(4000), |port| port.parse())?;
        let token = std::env::var("TOKEN").unwrap_or_else(|_| "bench".into());
        Ok(Self { addr: ([127, 0, 0, 1], port).into(), bearer: format!("Bearer {token}") })
    }
}
