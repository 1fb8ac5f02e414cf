//! A JSON number that compares exactly, however it is spelled and however many digits it has.

use std::cmp::Ordering;

use compact_str::CompactString;

/// The value is `0.digits` times ten to the power of `exponent`. So 120, 120.0 and 1.2e2 all have the digits
/// `12` and the exponent 3.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Decimal {
    /// -1, 0 or 1.
    sign: i8,
    exponent: i64,
    /// With no zero at either end.
    digits: CompactString,
}

impl Decimal {
    /// `text` must be a valid JSON number.
    pub fn parse(text: &str) -> Self {
        let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all_digits = CompactString::from_iter([whole, fraction]);
        let significant = all_digits.trim_start_matches('0');
        if significant.is_empty() {
            return Self::default();
        }
        let power_past_range = if power.starts_with('-') { i64::MIN } else { i64::MAX };
        let power = power.parse().unwrap_or(power_past_range);
        Self {
            sign: if mantissa.starts_with('-') { -1 } else { 1 },
            exponent: power.saturating_add(significant.len() as i64 - fraction.len() as i64),
            digits: significant.trim_end_matches('0').into(),
        }
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_size =
            self.exponent.cmp(&other.exponent).then_with(|| self.digits.cmp(&other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Spells a number of thousandths with a random exponent and random trailing zeros.
    fn spell(rng: &mut fastrand::Rng, thousandths: i128) -> String {
        let sign = if thousandths < 0 { "-" } else { "" };
        let places = rng.u32(..8);
        let scale = 10_u128.pow(places);
        let whole = thousandths.unsigned_abs() / scale;
        let fraction = thousandths.unsigned_abs() % scale;
        let zeros = "0".repeat(rng.usize(..3));
        let power = places as i32 - 3;
        match places as usize {
            0 => format!("{sign}{whole}E{power:+}"),
            width => format!("{sign}{whole}.{fraction:0width$}{zeros}e{power}"),
        }
    }

    #[test]
    fn numbers_compare_as_their_values_do_in_any_spelling() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let left = rng.i128(..) >> rng.u32(1..128);
            let right = if rng.bool() { left + rng.i128(-1..=1) } else { rng.i128(-2000..2000) };
            let texts = [spell(&mut rng, left), spell(&mut rng, right)];
            let [first, second] = texts.each_ref().map(|text| Decimal::parse(text));
            assert_eq!(first.cmp(&second), left.cmp(&right), "{texts:?}");
            assert_eq!(first == second, left == right, "{texts:?}");
        }
    }

    #[test]
    fn numbers_that_no_float_holds_keep_their_order() {
        let rising =
            ["-1e400", "-1e-400", "-0", "1e-400", "9007199254740992", "9007199254740993", "1e400"];
        assert!(rising.map(Decimal::parse).is_sorted_by(|left, right| left < right));
    }
}
