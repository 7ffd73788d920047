//! Finding the time in one name or cell: `ZT4`, `liver_30min`, `02_1`, `08:30`.

use crate::table::TimeUnit;
use crate::table::vocabulary::among;

/// A number in a name that may be its time, and the text around it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Stamp<'a> {
    pub before: &'a str,
    /// Digits, perhaps with a point, a comma or colons among them.
    pub digits: &'a str,
    pub after: &'a str,
    pub negative: bool,
    /// Whether the minus follows a word, where it may be a hyphen: `ZT-4`.
    pub hyphenated: bool,
    pub unit: Option<TimeUnit>,
    /// Whether the unit follows the number, which then cannot end in a replicate.
    pub closed: bool,
}

impl<'a> Stamp<'a> {
    /// The numbers that a word before them or a unit after them marks as times.
    pub fn marked(name: &'a str) -> Vec<Self> {
        numbers(name).filter_map(Self::with_marks).collect()
    }

    /// The number that a name starts with, where R may have put an `X` first.
    pub fn leading(name: &'a str) -> Option<Self> {
        let mut stamp = numbers(name).next()?;
        // An exponent is part of the number.
        if name.parse::<f64>().is_ok() && stamp.after.starts_with(['e', 'E']) {
            (stamp.digits, stamp.after) = (&name[stamp.before.len()..], "");
        }
        let word = leading_word(stamp.after);
        let starts = matches!(stamp.before, "" | "X" | "-" | "\u{2212}" | "+") && word.len() <= 1;
        // `2024-03-01` and `3/1` are dates.
        let dashes = stamp.after.matches('-').count();
        let is_date = stamp.after.starts_with('/') || (stamp.after.starts_with('-') && dashes > 1);
        let negative = stamp.before.ends_with(['-', '\u{2212}']);
        let unit = stamp.is_clock().then_some(TimeUnit::Hour);
        (starts && !is_date).then_some(Self { before: "", negative, unit, ..stamp })
    }

    /// The time that a cell holds, if it holds no other number.
    pub fn of_cell(cell: &'a str) -> Option<Self> {
        let stamp = Self::marked(cell).pop().or_else(|| Self::leading(cell))?;
        let has_digits = |text: &str| text.contains(|c: char| c.is_ascii_digit());
        let is_whole = stamp.unit.is_some() || stamp.after.trim().chars().count() <= 1;
        (is_whole && !has_digits(stamp.before) && !has_digits(stamp.after)).then_some(stamp)
    }

    /// A minus after a word is a hyphen if every stamp has one.
    pub fn settle_hyphens(stamps: &mut [Self]) {
        if stamps.iter().all(|stamp| stamp.hyphenated) {
            stamps.iter_mut().for_each(|stamp| stamp.negative = false);
        }
    }

    pub fn is_clock(&self) -> bool {
        self.digits.contains(':')
    }

    /// The number, with a point read as a decimal point and a clock time in hours.
    pub fn value(&self) -> Option<f64> {
        let mut value = 0.0;
        for (part, per_whole) in self.digits.split(':').zip([1.0, 60.0, 3600.0]) {
            let amount: f64 = part.replace(',', ".").parse().ok()?;
            value += (per_whole == 1.0 || amount < 60.0).then_some(amount / per_whole)?;
        }
        // In the twelve-hour clock, 12 is the first hour.
        if let half @ ("am" | "pm") = leading_word(self.after.trim_start()).to_lowercase().as_str()
        {
            value = value % 12.0 + if half == "pm" { 12.0 } else { 0.0 };
        }
        value.is_finite().then_some(if self.negative { 0.0 - value } else { value })
    }

    fn with_marks(mut self) -> Option<Self> {
        let signless = self.before.strip_suffix(['-', '\u{2212}']);
        let before = signless.unwrap_or(self.before);
        self.hyphenated = signless.is_some() && before.ends_with(char::is_alphanumeric);

        let label = before.strip_suffix([' ', '_']).unwrap_or(before);
        let rest = label.trim_end_matches(char::is_alphabetic);
        let word = &label[rest.len()..];
        // `liverZT4` has no separator.
        let glued = ["ZT", "CT"].iter().find(|mark| {
            word.strip_suffix(*mark).is_some_and(|start| start.ends_with(char::is_lowercase))
        });
        let word = glued.map_or(word, |mark| mark);
        // A lone letter marks only a number that it touches, and follows no digit: `4h_1`, `1D2`.
        let is_word = !rest.trim_end_matches([' ', '_']).ends_with(|c: char| c.is_ascii_digit());
        let is_unit_of_another = rest.ends_with(|c: char| c.is_ascii_digit());
        let touches = label.len() == self.before.len() || (signless.is_some() && is_word);
        let prefix = match word.to_lowercase().as_str() {
            word if (word.len() == 1 && !touches) || is_unit_of_another => None,
            "zt" | "ct" => Some(Some(TimeUnit::Hour)),
            word if among(word, "t tp time timepoint") => Some(None),
            word if among(word, "s y") => None,
            word => TimeUnit::from_word(word).map(Some),
        };

        let after = self.after.strip_prefix([' ', '_', '.']).unwrap_or(self.after);
        let suffix = leading_word(after);
        let next = &after[suffix.len()..];
        // In `1913_d0` and `ZT4_D` the letter is not the unit of the number before it.
        let apart = after.len() < self.after.len();
        let taken = next.starts_with(|c: char| c.is_ascii_digit()) && apart;
        let is_label = suffix.len() == 1 && suffix != "h" && (apart || prefix.is_some());
        let unit = TimeUnit::from_word(&suffix.to_lowercase()).filter(|_| !taken && !is_label);

        if prefix.is_none() && unit.is_none() && !self.is_clock() {
            return None;
        }
        self.negative = signless.is_some() && (!self.hyphenated || prefix.is_some());
        self.before = if prefix.is_some() { &label[..label.len() - word.len()] } else { before };
        if unit.is_some() {
            (self.after, self.closed) = (next, true);
        }
        self.unit = unit.or(prefix.flatten()).or(self.is_clock().then_some(TimeUnit::Hour));
        Some(self)
    }
}

pub(super) fn leading_word(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches(char::is_alphabetic).len()]
}

/// Each number in a name: digits, then a fraction or up to two clock fields.
fn numbers(name: &str) -> impl Iterator<Item = Stamp<'_>> {
    let bytes = name.as_bytes();
    let after_digits =
        |from| from + bytes[from..].iter().take_while(|b| b.is_ascii_digit()).count();
    let extend = move |end: usize, marks: &[u8]| match bytes[end..] {
        [mark, digit, ..] if marks.contains(&mark) && digit.is_ascii_digit() => {
            Some(after_digits(end + 1))
        }
        _ => None,
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(u8::is_ascii_digit)?;
        end = after_digits(start);
        end = match extend(end, b":") {
            Some(minutes) => extend(minutes, b":").unwrap_or(minutes),
            None => extend(end, b".,").unwrap_or(end),
        };
        Some(Stamp {
            before: &name[..start],
            digits: &name[start..end],
            after: &name[end..],
            negative: false,
            hyphenated: false,
            unit: None,
            closed: false,
        })
    })
}
