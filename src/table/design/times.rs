//! Turning the stamps of all samples into times. Where two readings fit, neither is taken.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::stamp::Stamp;
use crate::table::TimeUnit;
use crate::table::vocabulary::among;

/// What the point in a name like `CT2.1` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Dots {
    /// Time 2, and a replicate number
    Replicate,
    /// Time 2.1
    Decimal,
}

/// What it means when the times start over, as in `ZT0 ... ZT20, ZT0 ... ZT20`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Restarts {
    /// The same day: equal times are replicates
    Replicates,
    /// The next day: 24 hours are added
    Days,
}

/// The user's word on times that can be read in two ways.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeHints {
    /// The meaning of a point.
    pub dots: Option<Dots>,
    /// The meaning of times that start over.
    pub restarts: Option<Restarts>,
    /// The unit of times that state none. Those that state one are converted to it.
    pub unit: Option<TimeUnit>,
}

/// Why the times cannot be told, and what to pass.
pub(super) type Doubt = String;

/// The stamps' values in one unit: hours if some are in hours, or else the smallest.
pub(super) fn in_one_unit(stamps: &[Stamp]) -> Result<(Vec<f64>, Option<TimeUnit>), Doubt> {
    let units: BTreeSet<TimeUnit> = stamps.iter().filter_map(|stamp| stamp.unit).collect();
    let common = units.get(&TimeUnit::Hour).or(units.first()).copied();
    let time = |stamp: &Stamp| match (stamp.value(), stamp.unit.zip(common)) {
        (Some(value), Some((unit, common))) => Ok(unit.convert(value, common)),
        (Some(value), None) if value == 0.0 || units.len() <= 1 => Ok(value),
        _ => Err(format!(
            "the time {} is not valid or lacks its unit; correct it, or pass a sample sheet with \
             --samples",
            stamp.digits
        )),
    };
    Ok((stamps.iter().map(time).collect::<Result<_, _>>()?, common))
}

/// What the points in these stamps mean. In a sheet they are decimal unless they look otherwise.
pub(super) fn dots(stamps: &[Stamp], in_sheet: bool) -> Result<Dots, Doubt> {
    let Some(example) = stamps.iter().find(|stamp| stamp.digits.contains('.')) else {
        return Ok(Dots::Decimal);
    };
    let mut suffixes: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for stamp in stamps {
        let (stem, suffix) = stamp.digits.split_once('.').unwrap_or((stamp.digits, ""));
        suffixes.entry((stamp.negative, stem)).or_default().insert(suffix);
    }
    let counts_up = |set: &BTreeSet<&str>| {
        let numbered = set.len() - usize::from(set.contains(""));
        (1..=numbered).all(|number| set.contains(number.to_string().as_str()))
    };
    let stems_with = |suffix| suffixes.values().filter(|set| set.contains(suffix)).count();
    // ECHO numbers every replicate; R leaves the first of equal names bare.
    let like_echo = stems_with("") == 0;
    let like_r = stems_with("") == suffixes.len() && 2 * stems_with("1") > suffixes.len();
    let replicates =
        suffixes.len() > 1 && (like_echo || like_r) && suffixes.values().all(counts_up);

    let all = || suffixes.values().flatten();
    let usual = |s: &&str| among(s.trim_end_matches('0'), " 5 25 75 33 67 66 17 83");
    let mut values: Vec<f64> = stamps.iter().filter_map(Stamp::value).collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    let even = values.windows(3).all(|v| (v[2] - 2.0 * v[1] + v[0]).abs() < 1e-9);
    // R writes 08:30 as X08.30, and a spreadsheet shortens 8.30 to 8.3.
    let like_clock = !all().all(usual)
        && (all().all(|s| among(s, "00 15 30 45"))
            || (all().all(|s| among(s, " 0 00 15 3 30 45"))
                && stems_with("3") + stems_with("30") > 1));
    let decimals = !like_clock && (even || all().all(usual) || all().any(|s| s.len() > 2));

    match (replicates, decimals) {
        (false, _) if like_clock => Err(format!(
            "the time {} may be hours and minutes; write it like 8:30 in the names or in a sheet for \
             --samples, or pass --dots decimal",
            example.digits
        )),
        (false, _) | (true, true) if in_sheet => Ok(Dots::Decimal),
        (true, false) if !in_sheet => Ok(Dots::Replicate),
        (true, true) if all().all(|&suffix| suffix == "1") => Ok(Dots::Replicate),
        (false, true) => Ok(Dots::Decimal),
        _ => Err(format!(
            "{} may be a time and a replicate, or a decimal time; pass --dots \
             replicate, --dots decimal, or a sample sheet with --samples",
            example.digits
        )),
    }
}

/// Takes the replicate numbers off stamps like `2.1`. A stamp without one gives 0.
pub(super) fn split_replicates(stamps: &mut [Stamp]) -> Vec<u32> {
    let split = |stamp: &mut Stamp| {
        let (stem, suffix) = stamp.digits.split_once('.').unwrap_or((stamp.digits, "0"));
        stamp.digits = stem;
        suffix.parse().unwrap_or(0)
    };
    stamps.iter_mut().map(split).collect()
}

/// Settles times that start over among the samples of one `series`, which are in file order.
pub(super) fn settle_restarts(
    times: &mut [f64],
    series: &[usize],
    is_clock: bool,
    chosen: Option<Restarts>,
) -> Result<(), Doubt> {
    let written: Vec<f64> = series.iter().map(|&sample| times[sample]).collect();
    let steps_back = |pair: &[f64]| pair[1] < pair[0];
    let Some(back) = written.windows(2).position(steps_back) else { return Ok(()) };
    let within_a_day = written.iter().all(|time| (0.0..=24.0).contains(time));
    let mut runs: Vec<u64> = written.chunk_by(|a, b| a == b).map(|run| run[0].to_bits()).collect();
    runs.sort_unstable();
    let recurs = runs.windows(2).any(|pair| pair[0] == pair[1]);
    match chosen {
        Some(Restarts::Days) => {
            let mut day = 0.0;
            for (pair, &sample) in written.windows(2).zip(&series[1..]) {
                day += f64::from(steps_back(pair));
                times[sample] += 24.0 * day;
            }
            Ok(())
        }
        None if within_a_day && (recurs || is_clock) => Err(format!(
            "the times start over after {}, which may mean the next day or more replicates; pass \
             --restarts days, --restarts replicates, or a sample sheet with --samples",
            written[back]
        )),
        _ => Ok(()),
    }
}
