//! A limit on how many requests a caller may make, and how it is written.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use sqlx::Postgres;
use sqlx::postgres::{PgTypeInfo, PgValueRef};

const UNITS: [(&str, u32); 4] = [("s", 1), ("min", 60), ("h", 3600), ("d", 86400)];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub seconds: u32,
    pub requests: u32,
}

/// `none`, or windows such as `100/min,5000/h`, shortest first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RateLimit(pub(super) Vec<Window>);

impl RateLimit {
    pub(super) fn none() -> &'static Self {
        static NONE: RateLimit = RateLimit(Vec::new());
        &NONE
    }

    pub(super) fn for_clients() -> &'static Self {
        static LIMIT: LazyLock<RateLimit> =
            LazyLock::new(|| "100/min,5000/h".parse().expect("valid"));
        &LIMIT
    }

    pub fn for_users() -> &'static Self {
        static LIMIT: LazyLock<RateLimit> = LazyLock::new(|| "100/min".parse().expect("valid"));
        &LIMIT
    }

    pub(super) fn is_limited(&self) -> bool {
        !self.0.is_empty()
    }
}

impl FromStr for RateLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Self(Vec::new()));
        }
        let window = |part: &str| {
            let (requests, unit) = part.split_once('/')?;
            let (_, seconds) =
                UNITS.iter().find(|(name, _)| unit.trim().eq_ignore_ascii_case(name))?;
            let requests = requests.trim().parse().ok().filter(|requests| *requests > 0)?;
            Some(Window { seconds: *seconds, requests })
        };
        let mut windows: Vec<Window> = (text.split(',').map(window).collect::<Option<_>>())
            .ok_or("must be `none` or like `100/min,5000/h` (units: s, min, h, d)")?;
        windows.sort_by_key(|window| window.seconds);
        if windows.windows(2).any(|pair| pair[0].seconds == pair[1].seconds) {
            return Err("gives one unit twice");
        }
        Ok(Self(windows))
    }
}

impl fmt::Display for RateLimit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.0.iter().filter_map(|window| {
            let (unit, _) = UNITS.iter().find(|(_, seconds)| *seconds == window.seconds)?;
            Some(format!("{}/{unit}", window.requests))
        });
        let text = parts.collect::<Vec<_>>().join(",");
        f.write_str(if self.is_limited() { &text } else { "none" })
    }
}

impl sqlx::Type<Postgres> for RateLimit {
    fn type_info() -> PgTypeInfo {
        <&str as sqlx::Type<Postgres>>::type_info()
    }
}

impl sqlx::Decode<'_, Postgres> for RateLimit {
    fn decode(value: PgValueRef<'_>) -> Result<Self, sqlx::error::BoxDynError> {
        Ok(value.as_str()?.parse()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_read_back_as_they_print() {
        for (typed, printed) in
            [("None", "none"), ("5000/H, 100/min", "100/min,5000/h"), ("1/s,9/d", "1/s,9/d")]
        {
            assert_eq!(typed.parse::<RateLimit>().unwrap().to_string(), printed);
        }
        for typed in ["", "100", "0/min", "-1/s", "5/fortnight", "1/s,2/s"] {
            assert!(typed.parse::<RateLimit>().is_err(), "{typed}");
        }
    }
}
