//! How a node's total of connections is divided.

use std::str::FromStr;

/// One each for polling, the access cache, listening, publishing, the outbox, positions, the webhook lease,
/// recording attempts, maintenance, and checking on connections that do not answer.
const LOOPS: usize = 10;
const MIN_TOTAL: usize = LOOPS + 3;

/// The most connections that a node opens.
#[derive(Debug, Clone, Copy)]
pub struct PoolSizes {
    pub requests: usize,
    /// Replay, catching up and erasure.
    pub history: usize,
    pub webhook_retries: usize,
}

impl FromStr for PoolSizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let total = text.parse::<u16>().map(usize::from).ok().filter(|total| *total >= MIN_TOTAL);
        let pooled = total.ok_or(format!("must be a number from {MIN_TOTAL} to 65535"))? - LOOPS;
        let webhook_retries = (pooled / 8).max(1);
        let history = (pooled - webhook_retries) / 2;
        Ok(Self { requests: pooled - webhook_retries - history, history, webhook_retries })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_total_is_used_exactly_and_leaves_no_pool_empty() {
        for total in MIN_TOTAL..200 {
            let sizes: PoolSizes = total.to_string().parse().unwrap();
            let pools = [sizes.requests, sizes.history, sizes.webhook_retries];
            assert!(!pools.contains(&0));
            assert_eq!(LOOPS + pools.iter().sum::<usize>(), total);
        }
        assert!("12".parse::<PoolSizes>().is_err());
    }
}
