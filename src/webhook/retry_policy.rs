//! Retry policies. Each is turned into a list of waits, which is all that the sender needs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::infra::error::{Error, Result};

const MAX_RETRIES: usize = 10;
const MAX_WAIT_SECONDS: i32 = 7 * 86400;
pub(super) const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
const MAX_JITTER: f64 = 0.1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum RetryPolicy {
    Exponential,
    Fixed,
    Stepped,
    Custom,
    None,
}

impl RetryPolicy {
    /// The waits in seconds. A list that is shorter than `max_retries` repeats its last wait.
    pub(super) fn schedule(
        self,
        max_retries: Option<i32>,
        custom: Option<&[i32]>,
    ) -> Result<Vec<i32>> {
        let (waits, default): (&[i32], _) = match (self, custom) {
            (Self::Custom, Some(waits)) => (waits, waits.len()),
            (Self::Custom, None) => {
                return Err(Error::invalid("retrySchedule", "is required by CUSTOM"));
            }
            (_, Some(_)) => {
                return Err(Error::invalid("retrySchedule", "is for the CUSTOM policy only"));
            }
            (Self::Exponential, _) => (&std::array::from_fn::<_, MAX_RETRIES, _>(|n| 120 << n), 5),
            (Self::Fixed, _) => (&[300], 5),
            (Self::Stepped, _) => (&[1, 5, 30, 120, 600], 4),
            (Self::None, _) => (&[], 0),
        };
        let is_valid = |wait: &i32| (0..=MAX_WAIT_SECONDS).contains(wait);
        if self == Self::Custom
            && !((1..=MAX_RETRIES).contains(&waits.len()) && waits.iter().all(is_valid))
        {
            return Err(Error::invalid(
                "retrySchedule",
                "must be 1 to 10 waits of 0 to 604800 seconds",
            ));
        }
        let count =
            max_retries.map_or(Ok(default), usize::try_from).ok().filter(|n| *n <= MAX_RETRIES);
        let count = count.ok_or_else(|| Error::invalid("maxRetries", "must be from 0 to 10"))?;
        Ok(waits.iter().chain(waits.last().into_iter().cycle()).copied().take(count).collect())
    }
}

/// How long to wait after `failed` attempts have failed, or `None` if it was the last. `jitter` is in `0..1`.
pub(super) fn wait(
    schedule: &[i32],
    failed: i32,
    retry_after: Option<Duration>,
    jitter: f64,
) -> Option<Duration> {
    let planned = Duration::from_secs(*schedule.get(failed as usize - 1)? as u64);
    let asked = retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
    Some(planned.mul_f64(1.0 + jitter * MAX_JITTER).max(asked))
}

#[cfg(test)]
mod tests {
    use super::RetryPolicy::*;
    use super::*;

    #[test]
    fn each_policy_comes_to_its_documented_waits() {
        let waits = |policy: RetryPolicy, max, custom| policy.schedule(max, custom).unwrap();
        let unset = Option::None;
        let own = Some(&[3, 9][..]);
        assert_eq!(waits(Exponential, Option::None, unset), [120, 240, 480, 960, 1920]);
        assert_eq!(waits(Fixed, Some(2), unset), [300, 300]);
        assert_eq!(waits(Stepped, Option::None, unset), [1, 5, 30, 120]);
        assert_eq!(waits(Stepped, Some(6), unset), [1, 5, 30, 120, 600, 600]);
        assert_eq!(waits(Custom, Option::None, own), [3, 9]);
        assert_eq!(waits(Custom, Some(3), own), [3, 9, 9]);
        assert!(waits(None, Some(5), unset).is_empty());
        assert!(Fixed.schedule(Some(11), unset).is_err() && Fixed.schedule(Some(1), own).is_err());
    }

    #[test]
    fn a_receiver_can_lengthen_a_wait_but_not_shorten_or_add_one() {
        let seconds = |failed, asked, jitter| {
            wait(&[10], failed, Some(Duration::from_secs(asked)), jitter).map(|wait| wait.as_secs())
        };
        assert_eq!(seconds(1, 1, 0.0), Some(10));
        assert_eq!(seconds(1, 1, 1.0), Some(11));
        assert_eq!(seconds(1, 90, 0.5), Some(90));
        assert_eq!(seconds(1, 86400, 0.5), Some(3600));
        assert_eq!(seconds(2, 90, 0.5), Option::None);
    }
}
