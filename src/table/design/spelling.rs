//! Spellings of times that the first number alone would get wrong: `15m`, `1h30`, `0p5h`, `0400`.

use super::stamp::{Stamp, leading_word};
use super::times::Doubt;
use crate::table::TimeUnit;
use crate::table::vocabulary::among;

/// Settles what the stamps' neighbours and the `given` unit can, and doubts the rest.
pub(super) fn settle(stamps: &mut [Stamp], given: Option<TimeUnit>) -> Result<(), Doubt> {
    Stamp::settle_hyphens(stamps);
    settle_m(stamps, given)?;
    let doubt = |time: String, why: &str, instead: &str| {
        Err(format!("the time {time} may be {why}; write it like {instead}"))
    };
    let sheet = "in the names, or in a sheet for --samples";

    // Beside `4C`, the D of `4D` is no more than a letter.
    let has_unit = stamps.iter().any(|s| s.closed && s.unit > Some(TimeUnit::Hour));
    if let Some(stamp) = stamps.iter().find(|stamp| has_unit && is_lettered(stamp)) {
        let time = format!("{}{}", stamp.digits, leading_word(stamp.after));
        return doubt(time, "a replicate, or in an unknown unit", &format!("4h_rep1 {sheet}"));
    }
    // Replicates (`4h1`, `4h2`) do not come in fives.
    let glued = stamps.iter().filter(|s| s.closed).map(|s| (s, leading_digits(s.after)));
    let glued: Vec<_> = glued.filter(|(_, digits)| !digits.is_empty()).collect();
    let in_fives =
        glued.iter().all(|(_, digits)| digits.len() == 2 && digits.ends_with(['0', '5']));
    if let Some((stamp, rest)) = glued.first().filter(|_| in_fives) {
        let time = format!("{}{}{rest}", stamp.digits, stamp.unit.map_or("", TimeUnit::symbol));
        return doubt(time, "in two units", &format!("1.5h or 90min {sheet}"));
    }
    for stamp in stamps.iter() {
        let whole = stamp.before.strip_suffix('p').map(|text| super::names::split_number(text).1);
        let fraction = stamp.after.strip_prefix('p').map(leading_digits);
        let (whole, fraction) = match whole {
            Some(whole) => (whole, stamp.digits),
            None => (stamp.digits, fraction.unwrap_or("")),
        };
        if !whole.is_empty() && among(fraction, "5 25 75") {
            return doubt(format!("{whole}p{fraction}"), "a decimal", &format!("0.5h {sheet}"));
        }
    }
    let may_group = |stamp: &Stamp| {
        let parts = stamp.digits.split_once(',');
        parts.is_some_and(|(a, b)| a.len() <= 3 && !a.starts_with('0') && b.len() == 3)
    };
    let mut with_commas = stamps.iter().filter(|stamp| stamp.digits.contains(','));
    if let Some(stamp) = with_commas.clone().next().filter(|_| with_commas.all(may_group)) {
        let instead = ["", "."].map(|mark| stamp.digits.replace(',', mark)).join(" or ");
        return doubt(stamp.digits.to_owned(), "a whole number or a decimal", &instead);
    }
    let is_military = |stamp: &Stamp| {
        let is_round = ["00", "15", "30", "45"].iter().any(|end| stamp.digits.ends_with(end));
        let is_in_a_day = stamp.digits.parse().is_ok_and(|number: u32| number <= 2400);
        let may_be_hours = stamp.unit.is_none_or(|unit| unit == TimeUnit::Hour);
        stamp.digits.len() == 4 && is_round && is_in_a_day && may_be_hours
    };
    match stamps.first().filter(|_| given.is_none() && stamps.iter().all(is_military)) {
        Some(stamp) => doubt(
            stamp.digits.to_owned(),
            "a clock time",
            &format!("08:00 {sheet}, or pass --time-unit if it is a plain number"),
        ),
        None => Ok(()),
    }
}

fn is_lettered(stamp: &Stamp) -> bool {
    stamp.unit.is_none() && leading_word(stamp.after).len() == 1
}

/// An `m` is minutes beside hours or seconds, and no unit beside other letters (`4m`, `4f`).
fn settle_m(stamps: &mut [Stamp], given: Option<TimeUnit>) -> Result<(), Doubt> {
    let is_m =
        |stamp: &Stamp| stamp.unit.is_none() && leading_word(stamp.after.trim_start()) == "m";
    let Some(example) = stamps.iter().find(|stamp| is_m(stamp)) else { return Ok(()) };
    if stamps.iter().any(|stamp| is_lettered(stamp) && !is_m(stamp)) {
        return Ok(());
    }
    let is_brief = stamps.iter().filter_map(|stamp| stamp.unit).any(|unit| unit <= TimeUnit::Hour);
    let unit = is_brief.then_some(TimeUnit::Minute).or(given).ok_or_else(|| {
        format!(
            "the time {}m may be in minutes or months; pass --time-unit minute or --time-unit month",
            example.digits
        )
    })?;
    for stamp in stamps.iter_mut().filter(|stamp| is_m(stamp)) {
        (stamp.unit, stamp.after, stamp.closed) =
            (Some(unit), &stamp.after.trim_start()[1..], true);
    }
    Ok(())
}

fn leading_digits(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_digit).count()]
}
