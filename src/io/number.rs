//! Numbers as people and programs spell them.

use std::cmp::Ordering;

use serde::Serialize;

pub(super) use crate::table::vocabulary::is_missing;

/// Marks that only ever group thousands.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// The mark between the whole part of a number and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Decimal {
    /// The number that `text` starts with, if it has no groups, and its length.
    #[inline(always)]
    pub(super) fn leading_number(self, text: &[u8]) -> Option<(f64, usize)> {
        /// More than the digits of an f64 with its sign and exponent.
        const LONGEST: usize = 32;
        if self == Self::Point {
            return fast_float2::parse_partial(text).ok();
        }
        let mut swapped = text.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; LONGEST];
            padded[..text.len()].copy_from_slice(text);
            padded
        });
        for byte in &mut swapped {
            *byte ^= if matches!(byte, b',' | b'.') { b',' ^ b'.' } else { 0 };
        }
        fast_float2::parse_partial(swapped).ok().filter(|&(_, length)| length < LONGEST)
    }

    /// The decimal mark, and the one that is then left to group thousands.
    fn marks(self) -> (char, char) {
        if self == Self::Point { ('.', ',') } else { (',', '.') }
    }
}

/// How one file spells its numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Notation {
    pub decimal: Decimal,
    /// Whether `1,234` is known to be a thousand and more, rather than a slip for `1.234`.
    grouped: bool,
}

impl Notation {
    /// What the user `chose`, or else what these value cells show.
    pub fn of<'a>(
        cells: impl Iterator<Item = &'a str> + Clone,
        delimiter: u8,
        chose: Option<Decimal>,
    ) -> Self {
        if let Some(decimal) = chose {
            return Self { decimal, grouped: true };
        }
        let reads = |decimal, cell| Self { decimal, grouped: true }.parse(cell).is_some();
        let has = |mark: char| cells.clone().filter(move |cell| cell.contains(mark));
        let only = |this, other| {
            let marked = has(',').chain(has('.'));
            marked.filter(|cell| reads(this, cell) && !reads(other, cell)).count()
        };
        // Points that could all group thousands may do so, unless the other numbers rule it out.
        let is_whole = |cell: &&str| cell.bytes().all(|byte| byte.is_ascii_digit()) && *cell != "0";
        let wholes = || cells.clone().filter(|cell| !cell.is_empty()).filter(is_whole);
        let points_may_group = || {
            let is_telling = || has('.').count() >= 10 || has('.').any(|cell| cell.ends_with('0'));
            has('.').all(|cell| reads(Decimal::Comma, cell))
                && wholes().next().is_some()
                && (delimiter == b';' || (is_telling() && wholes().all(|cell| cell.len() <= 3)))
        };
        let comma = match (has(',').next(), has('.').next()) {
            (None, None) => delimiter == b';',
            (None, Some(_)) => points_may_group(),
            _ => match only(Decimal::Comma, Decimal::Point)
                .cmp(&only(Decimal::Point, Decimal::Comma))
            {
                Ordering::Equal => delimiter == b';',
                ordering => ordering.is_gt(),
            },
        };
        let decimal = if comma { Decimal::Comma } else { Decimal::Point };
        let (mark, group) = decimal.marks();
        let proves_groups = |cell: &str| cell.contains(mark) || cell.matches(group).count() > 1;
        Self { decimal, grouped: has(group).any(|c| proves_groups(c) && reads(decimal, c)) }
    }

    /// The value of a cell, with NaN for a missing one, or `None` if it is something else.
    pub fn parse(self, cell: &str) -> Option<f64> {
        if let Some((value, length)) = self.decimal.leading_number(cell.as_bytes())
            && length == cell.len()
        {
            return Some(value);
        }
        if is_missing(cell) {
            return Some(f64::NAN);
        }
        let (mark, group) = self.decimal.marks();
        let unsigned = cell.strip_prefix(['-', '\u{2212}']);
        let digits = unsigned.unwrap_or(cell);
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let groups_with = |c| c == group || GROUP_MARKS.contains(&c);
        let mut plain = String::with_capacity(cell.len() + 1);
        plain.extend(unsigned.map(|_| '-'));
        if whole.contains(groups_with) {
            let sound = |(index, part): (usize, &str)| match index {
                0 => (1..=3).contains(&part.len()) && !part.starts_with('0'),
                _ => part.len() == 3,
            };
            let sure = self.grouped || digits.contains(mark) || whole.matches(group).count() != 1;
            (sure && whole.split(groups_with).enumerate().all(sound)).then_some(())?;
        }
        plain.extend(whole.split(groups_with));
        if digits.contains(mark) {
            plain.extend([".", fraction]);
        }
        fast_float2::parse(plain).ok()
    }

    /// Why a cell is not a value, and what to do.
    pub fn complaint(cell: &str) -> String {
        if is_number(cell) {
            return format!(
                "{} is not spelled like the other numbers, or can be read in two ways; correct \
                 it, or pass --decimal point or --decimal comma",
                quoted(cell)
            );
        }
        format!("{} is not a number; correct it, or write NA if it is missing", quoted(cell))
    }
}

/// Whether a cell is a finite number in some notation.
pub(super) fn is_number(cell: &str) -> bool {
    let reads = |decimal| Notation { decimal, grouped: true }.parse(cell);
    looks_numeric(cell) && reads(Decimal::Point).or_else(|| reads(Decimal::Comma)).is_some()
}

/// Whether a cell is meant as a number, even if it is not one: `1.2.3`, `<0.1`, `5%`.
pub(super) fn looks_numeric(cell: &str) -> bool {
    let mantissa = cell.split_once(['e', 'E']).map_or(cell, |(mantissa, _)| mantissa);
    mantissa.bytes().any(|byte| byte.is_ascii_digit())
        && !cell.chars().any(|c| c.is_alphabetic() && !matches!(c, 'e' | 'E'))
}

/// A cell as a message shows it.
pub(super) fn quoted(cell: &str) -> String {
    const SHOWN: usize = 60;
    let shown: String = cell.chars().take(SHOWN).map(|c| if c < ' ' { ' ' } else { c }).collect();
    format!("\"{shown}{}\"", if shown.len() < cell.len() { "..." } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &str, delimiter: u8) -> Option<Vec<f64>> {
        let notation = Notation::of(cells.split('|'), delimiter, None);
        cells.split('|').map(|cell| notation.parse(cell)).collect()
    }

    #[test]
    fn the_other_cells_settle_what_a_mark_means() {
        assert_eq!(read("1,234|0,5|\u{2212}2e-1", b'\t').unwrap(), [1.234, 0.5, -0.2]);
        assert_eq!(read("1,234|2,000.5|1 000", b'\t').unwrap(), [1234.0, 2000.5, 1000.0]);
        assert_eq!(read("1.234|2.000,5", b';').unwrap(), [1234.0, 2000.5]);
        let long = format!("0,{}5|1,5e3", "0".repeat(40));
        assert_eq!(read(&long, b';').unwrap(), [5e-41, 1500.0]);
        assert_eq!(read("1,234|7", b';').unwrap(), [1.234, 7.0]);
        assert_eq!(read("1.234|7.000", b';').unwrap(), [1.234, 7.0]);
    }

    #[test]
    fn two_readings_or_a_slip_are_not_guessed() {
        for (cells, delimiter) in [
            ("1,234|7", b'\t'),
            ("1.500|7", b'\t'),
            ("1.234|7", b';'),
            ("1.5|2.5|1,234", b','),
            ("1,5|2,5|3.5", b';'),
        ] {
            assert_eq!(read(cells, delimiter), None, "{cells}");
        }
        for cell in ["1.2.3", "1 2", "--1", "5%", "1,23,4"] {
            assert_eq!(read(cell, b'\t'), None, "{cell}");
        }
    }
}
