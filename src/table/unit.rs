//! Units of time.

use serde::{Deserialize, Serialize};

/// What a design's times are counted in.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum TimeUnit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

/// Each unit's length in seconds, and its spellings with ours first. A year is 365.25 days.
const UNITS: [(TimeUnit, f64, &str); 7] = [
    (TimeUnit::Second, 1.0, "s sec secs second seconds"),
    (TimeUnit::Minute, 60.0, "min mins minute minutes"),
    (TimeUnit::Hour, 3600.0, "h hr hrs hour hours hpi hpf hpt"),
    (TimeUnit::Day, 86_400.0, "d day days dpi dpf dpt"),
    (TimeUnit::Week, 604_800.0, "wk w wks week weeks wpi"),
    (TimeUnit::Month, 2_629_800.0, "mo mon month months"),
    (TimeUnit::Year, 31_557_600.0, "yr y yrs year years"),
];

impl TimeUnit {
    /// The unit that a word in small letters stands for.
    pub(crate) fn from_word(word: &str) -> Option<Self> {
        UNITS.iter().find(|(.., words)| super::vocabulary::among(word, words)).map(|unit| unit.0)
    }

    /// Its short form, such as `min`.
    pub fn symbol(self) -> &'static str {
        UNITS[self as usize].2.split(' ').next().unwrap_or_default()
    }

    /// An amount of this unit in another.
    pub fn convert(self, amount: f64, to: Self) -> f64 {
        if self == to { amount } else { amount * UNITS[self as usize].1 / UNITS[to as usize].1 }
    }
}
