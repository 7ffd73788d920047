//! What is known of the samples, as numbers and categories to test against.

mod subjects;

use std::collections::{HashMap, HashSet};

pub use self::subjects::Subjects;
use super::Decimal;
use super::number::{Notation, is_number};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::stats::association::Trait;
use crate::table::vocabulary::{Role, Spellings, among, is_missing, key};
use crate::table::{Design, Sample};
use crate::text::some_of;

/// Levels that others are compared with, and so come first.
const BASELINES: &str = "control ctrl wt wildtype normal healthy untreated vehicle mock placebo \
                         none baseline before pre";

/// A column about the samples, as it can be tested.
pub struct Reading {
    /// As a person would read it. Time is a category.
    pub usual: Trait,
    /// Time as a number, for when too few samples share their time for it to be a category.
    pub trend: Option<Trait>,
}

/// The time, the batch and the traits of the samples.
///
/// # Errors
/// If a number can be read in two ways.
pub fn of(design: &Design, decimal: Option<Decimal>) -> Result<Vec<Reading>> {
    let samples = || design.samples.iter();
    let batches = ("batch", samples().map(|sample| sample.batch.as_deref()).collect::<Vec<_>>());
    let column = |name| (name, samples().map(|sample| sample.trait_value(name)).collect());
    let columns = [batches].into_iter().chain(design.trait_names().into_iter().map(column));
    let known = columns.filter(|(_, cells)| cells.iter().any(Option::is_some));
    let traits = known.map(|(name, cells)| typed(name, &tidied(&cells), decimal));
    times(&design.samples).map(Ok).into_iter().chain(traits).collect()
}

fn times(samples: &[Sample]) -> Option<Reading> {
    let mut times: Vec<f64> = samples.iter().filter_map(|sample| sample.time).collect();
    times.sort_by(f64::total_cmp);
    times.dedup();
    let with = |value: &dyn Fn(f64) -> f64, levels| Trait {
        name: "time".to_owned(),
        values: samples.iter().map(|sample| sample.time.map_or(f64::NAN, value)).collect(),
        levels,
    };
    let level = |time| times.partition_point(|&earlier| earlier < time) as f64;
    (!times.is_empty()).then(|| Reading {
        usual: with(&level, times.iter().map(f64::to_string).collect()),
        trend: Some(with(&|time| time, Vec::new())),
    })
}

/// Gives each level one spelling, and blanks what means "missing". Numbers lose a unit they share.
fn tidied<'a>(cells: &[Option<&'a str>]) -> Vec<&'a str> {
    let has_signs = cells.contains(&Some("+"));
    let is_level = |cell: &&str| {
        !is_missing(cell) || among(&key(cell), "none nil") || (has_signs && *cell == "-")
    };
    let mut spellings = Spellings::default();
    // Case is all that tells the genotypes `AA`, `Aa` and `aa` apart.
    let is_genotype = |cell| matches!(key(cell).as_bytes(), [a @ b'a'..=b'z', b] if a == b);
    let mut spelt = |cell| if is_genotype(cell) { cell } else { spellings.of(cell) };
    let tidy = |cell: &Option<&'a str>| cell.filter(is_level).map_or("", &mut spelt);
    let cells: Vec<&str> = cells.iter().map(tidy).collect();
    let amount = |cell: &&'a str| cell.trim_end_matches(|c: char| !c.is_ascii_digit());
    let known = || cells.iter().filter(|cell| !cell.is_empty());
    let units: HashSet<_> = known().map(|c| c[amount(c).len()..].trim().to_lowercase()).collect();
    let are_amounts = units.len() == 1 && known().map(amount).all(is_number);
    if are_amounts { cells.iter().map(amount).collect() } else { cells }
}

fn typed(name: &str, cells: &[&str], decimal: Option<Decimal>) -> Result<Reading> {
    let mut levels: Vec<&str> = cells.iter().copied().filter(|cell| !cell.is_empty()).collect();
    levels.sort_unstable();
    levels.dedup();
    let (numbers, words): (Vec<&str>, Vec<&str>) = levels.iter().partition(|cell| is_number(cell));
    // The mark that was chosen for the table need not be that of its sheet.
    let notations = [decimal, None].map(|chose| Notation::of(cells.iter().copied(), b'\t', chose));
    let unread = |notation: Notation| numbers.iter().find(|cell| notation.parse(cell).is_none());
    let notation = notations.into_iter().find(|&n| unread(n).is_none()).unwrap_or(notations[0]);
    let number = |cell: &str| notation.parse(cell).filter(|value| value.is_finite());
    let as_number = || Trait {
        name: name.to_owned(),
        values: cells.iter().map(|cell| number(cell).unwrap_or(f64::NAN)).collect(),
        levels: Vec::new(),
    };

    let role = Role::of(name);
    let is_code = match role {
        // Nobody has a dozen treatments that are all coded by numbers.
        Role::Condition => key(name) != "dose" && numbers.len() <= 12,
        Role::Other => among(&key(name), "site centre center cohort subtype cluster family cage"),
        Role::Pseudotime => false,
        _ => true,
    };
    // A few words among many numbers, such as "<5" or "unknown", do not make them categories.
    let fewest = if words.is_empty() { 1 } else { 10.max(2 * words.len()) };
    if !is_code && numbers.len() > fewest {
        if let Some(cell) = unread(notation) {
            let reads_all =
                |mark| unread(Notation::of([].into_iter(), b'\t', Some(mark))).is_none();
            ensure!(
                reads_all(Decimal::Point) || reads_all(Decimal::Comma),
                "among the samples' {name}, \"{cell}\" has another decimal mark than the rest; \
                 write them alike"
            );
            return Err(invalid!("among the samples' {name}, {}", Notation::complaint(cell)));
        }
        if !words.is_empty() {
            log::warn!(
                "{name} is taken as a number, without the samples that have {}; correct those in \
                 the sample sheet to use them",
                some_of(words.iter().map(|word| format!("\"{word}\"")))
            );
        }
        return Ok(Reading { usual: as_number(), trend: None });
    }

    let rank = |cell: &str| (!among(&key(cell), BASELINES), number(cell).unwrap_or(f64::MAX));
    levels.sort_by(|a, b| rank(a).partial_cmp(&rank(b)).expect("no rank is NaN"));
    let index: HashMap<_, _> = levels.iter().zip((0..).map(f64::from)).collect();
    let values = cells.iter().map(|cell| index.get(cell).copied().unwrap_or(f64::NAN)).collect();
    let is_time = role.is_time() && levels.iter().all(|level| number(level).is_some());
    let levels = levels.into_iter().map(str::to_owned).collect();
    let usual = Trait { name: name.to_owned(), values, levels };
    Ok(Reading { usual, trend: is_time.then(as_number) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, cells: &str, decimal: Option<Decimal>) -> Result<(String, String)> {
        let cells = tidied(&Vec::from_iter(cells.split(';').map(Some)));
        let Trait { values, levels, .. } = typed(name, &cells, decimal)?.usual;
        Ok((Vec::from_iter(values.iter().map(f64::to_string)).join(" "), levels.join(" ")))
    }

    #[test]
    fn columns_are_numbers_or_categories_as_a_person_would_read_them() {
        for (name, cells, values, levels) in [
            ("bmi", "21,5;;30;-", "21.5 NaN 30 NaN", ""),
            ("dose", "0;10;100", "0 10 100", ""),
            ("age", "45 years;na;7 Years", "45 NaN 7", ""),
            ("group", "Case;control;case;-", "1 0 1 NaN", "control Case"),
            ("er", "+;-", "0 1", "+ -"),
            ("plate", "10;2;2", "1 0 0", "2 10"),
            ("stage", "1;2;2b;", "0 1 2 NaN", "1 2 2b"),
            ("drug", "none;A;none", "0 1 0", "none A"),
            ("age", "1;2;3;4;5;6;7;8;9;10;11;>89", "1 2 3 4 5 6 7 8 9 10 11 NaN", ""),
            ("snp", "AA;Aa;aa;Aa", "0 1 2 1", "AA Aa aa"),
            ("dose", "0;3.125;25;200", "0 3.125 25 200", ""),
            ("dose", "1,5;3;1,776", "1.5 3 1.776", ""),
            ("weight", "1,776 g;950 g;2,010.5 g", "1776 950 2010.5", ""),
            ("reads", "1,776;1,204,330", "1776 1204330", ""),
        ] {
            assert_eq!(read(name, cells, None).unwrap(), (values.into(), levels.into()), "{name}");
        }
    }

    #[test]
    fn a_number_with_two_readings_needs_the_decimal_mark() {
        for cells in ["1,776;950;2,310", "1,776;2,310", "1.770;950"] {
            let message = read("weight", cells, None).expect_err(cells).to_string();
            assert!(message.contains("weight") && message.contains("--decimal"), "{message}");
        }
        assert!(read("weight", "1,5;2.5;3,5", None).unwrap_err().to_string().contains("alike"));
        let values = |cells, decimal| read("weight", cells, Some(decimal)).unwrap().0;
        assert_eq!(values("1,776;950", Decimal::Point), "1776 950");
        assert_eq!(values("1,776;950", Decimal::Comma), "1.776 950");
        assert_eq!(values("1,5;2", Decimal::Point), "1.5 2");
    }
}
