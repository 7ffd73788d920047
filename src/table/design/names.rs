//! The design that sample names spell out, judged from all of them together.

use std::collections::{BTreeMap, BTreeSet};

use super::stamp::Stamp;
use super::times::{self, Dots, Doubt, TimeHints};
use super::{Design, Sample, spelling};
use crate::table::TimeUnit;
use crate::table::vocabulary::among;

/// The trait that holds the label in names like `WT_ZT4`.
const CONDITION: &str = "condition";
const REPLICATE_WORDS: &str = "rep r replicate repl br biorep n";
const TECHNICAL_WORDS: &str = "lane run tech techrep tr inj";
const SUBJECT_WORDS: &str =
    " x s p m id subject subj sub patient pt donor mouse rat animal ind series sample";

impl Design {
    /// Reads times, replicates, subjects and conditions from names like `WT_ZT4_rep2`.
    ///
    /// Any names give a design. If they give no times, [`Self::time_points`] says why.
    pub fn from_names(names: &[String], hints: TimeHints) -> Self {
        let mut design =
            Self { samples: names.iter().map(|n| named(n)).collect(), ..Self::default() };
        if design.samples.iter().all(|sample| sample.is_pool) {
            design.samples.iter_mut().for_each(|s| (s.is_pool, s.batch) = (false, None));
        }
        let columns: Vec<usize> = design.specimens().map(|(column, _)| column).collect();
        let specimens: Vec<&str> = columns.iter().map(|&column| names[column].as_str()).collect();
        design.doubt = design.read_names(&specimens, &columns, hints).err();
        design.number_replicates();
        design
    }

    fn read_names(&mut self, names: &[&str], at: &[usize], hints: TimeHints) -> Result<(), Doubt> {
        let mut stamps = stamps(names)?;
        spelling::settle(&mut stamps, hints.unit)?;
        let labels = Labels::around(&stamps);
        if labels.has_amounts && !names.iter().any(|name| states_time(name)) {
            return Err(format!(
                "either number in the sample name \"{}\" may be its time; mark the time (ZT4, 4h), or \
                 pass a sample sheet with --samples",
                names[0]
            ));
        }
        let mut replicates = labels.replicates;
        let mut renamed_by_r = false;
        let is_open = !stamps.iter().any(|stamp| stamp.closed) && replicates.is_none();
        if is_open && hints.dots.map_or_else(|| times::dots(&stamps, false), Ok)? == Dots::Replicate
        {
            renamed_by_r = stamps.iter().any(|stamp| !stamp.digits.contains('.'));
            replicates = Some(times::split_replicates(&mut stamps));
        }

        let (mut times, unit) = times::in_one_unit(&stamps)?;
        if unit.is_none_or(|unit| unit == TimeUnit::Hour) {
            let mut series: BTreeMap<_, Vec<usize>> = BTreeMap::new();
            for index in 0..names.len() {
                let replicate = replicates.as_ref().filter(|_| !renamed_by_r).map(|r| r[index]);
                let labels = (&labels.conditions[index], &labels.subjects[index]);
                series.entry((labels, replicate)).or_default().push(index);
            }
            let is_clock = stamps.iter().all(Stamp::is_clock);
            for series in series.values() {
                times::settle_restarts(&mut times, series, is_clock, hints.restarts)?;
            }
        }

        self.unit = unit;
        if labels.conditions.iter().any(|label| !label.is_empty()) {
            self.conditions.push(CONDITION.to_owned());
        }
        for (index, &column) in at.iter().enumerate() {
            let sample = &mut self.samples[column];
            sample.time = Some(times[index]);
            sample.replicate =
                replicates.as_ref().filter(|_| !renamed_by_r).map_or(0, |r| r[index]);
            sample.subject = Some(labels.subjects[index].clone()).filter(|s| !s.is_empty());
            if !labels.conditions[index].is_empty() {
                sample.traits.push((CONDITION.to_owned(), labels.conditions[index].clone()));
            }
        }
        self.take_as_subjects(at.iter().copied().zip(labels.specimens.iter().map(String::as_str)));
        Ok(())
    }
}

/// Whether a name says that its number is a time, as `ZT4` does and `4` does not.
pub(crate) fn states_time(name: &str) -> bool {
    !Stamp::marked(name).is_empty()
}

/// Whether a name can be read as a time.
pub(crate) fn may_be_time(name: &str) -> bool {
    states_time(name) || Stamp::leading(name).is_some()
}

/// A sample of which only the name is known, and whether it is a control like `pool_01`.
pub(super) fn named(name: &str) -> Sample {
    let is_pool = !states_time(name)
        && parts(&name.to_lowercase()).any(|part| among(split_number(part).0, "pool pooled"));
    let number = parts(name).last().and_then(|part| split_number(part).1.parse::<u32>().ok());
    let batch = number.filter(|_| is_pool).map(|number| number.to_string());
    Sample { name: name.to_owned(), is_pool, batch, ..Sample::default() }
}

/// The one stamp in each name that is its time.
fn stamps<'a>(names: &[&'a str]) -> Result<Vec<Stamp<'a>>, Doubt> {
    let mut marked: Vec<Vec<Stamp>> = names.iter().map(|name| Stamp::marked(name)).collect();
    // Beside `4A`, the letter in `4D` is a replicate and not a unit.
    let is_lettered = |name: &&str| Stamp::leading(name).is_some_and(|s| s.after.len() == 1);
    let has_unit = |name: &&str| name.ends_with(['s', 'm', 'h', 'd']);
    if marked.iter().any(Vec::is_empty)
        && names.iter().all(is_lettered)
        && !names.iter().all(has_unit)
    {
        marked.iter_mut().for_each(Vec::clear);
    }
    let most = marked.iter().map(Vec::len).max().unwrap_or(0);
    let varies = |&position: &usize| {
        let mut stamps = marked.iter().map(|all| all.get(position).map(|s| (s.digits, s.unit)));
        let first = stamps.next();
        stamps.any(|other| Some(other) != first)
    };
    let varying: Vec<usize> = (0..most.min(8)).filter(varies).collect();
    if varying.len() > 1 && marked.iter().all(|all| !all.is_empty()) {
        let example = marked.iter().position(|all| all.len() == most).map_or("", |at| names[at]);
        return Err(format!(
            "the sample name \"{example}\" holds more than one time; pass a sample sheet with \
             --samples"
        ));
    }
    let position = varying.first().copied().unwrap_or(0);
    let stamp = |(name, marked): (&&'a str, Vec<Stamp<'a>>)| {
        let stamp = marked.into_iter().nth(position).or_else(|| Stamp::leading(name));
        stamp.ok_or_else(|| super::no_time(name))
    };
    names.iter().zip(marked).map(stamp).collect()
}

/// The words of a text. A sign at the end of a word belongs to it, as in `Dex-` and `+/-`.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"+-/".contains(c));
    let parts = words.flat_map(|word| {
        let is_signed = word.ends_with(['+', '-']);
        word.split(move |c| !is_signed && "-/".contains(c))
    });
    parts.filter(|part| !part.is_empty())
}

/// `rep12` as `rep` and `12`.
pub(super) fn split_number(part: &str) -> (&str, &str) {
    part.split_at(part.trim_end_matches(|c: char| c.is_ascii_digit()).len())
}

/// What the names say besides the time. An empty label is none.
#[derive(Default)]
struct Labels {
    replicates: Option<Vec<u32>>,
    /// The field that the replicates come from, and how clearly it says so.
    specimens: Vec<String>,
    clarity: u8,
    /// Whether a condition is a bare number, such as a dose.
    has_amounts: bool,
    subjects: Vec<String>,
    conditions: Vec<String>,
}

impl Labels {
    fn around(stamps: &[Stamp]) -> Self {
        let blank = vec![String::new(); stamps.len()];
        let mut labels = Self { subjects: blank.clone(), conditions: blank, ..Self::default() };
        for follows_time in [false, true] {
            let side = |stamp: &Stamp| match follows_time {
                true => fields(stamp.after),
                false => fields(stamp.before.strip_suffix('-').unwrap_or(stamp.before)),
            };
            let fields: Vec<Vec<String>> = stamps.iter().map(side).collect();
            for position in 0..fields.iter().map(Vec::len).max().unwrap_or(0) {
                let column = fields.iter().map(|all| all.get(position).map_or("", String::as_str));
                labels.add(&column.collect::<Vec<_>>(), follows_time);
            }
        }
        labels
    }

    /// Files the same field of every name under what it is.
    fn add(&mut self, fields: &[&str], follows_time: bool) {
        let levels: BTreeSet<String> = fields.iter().map(|field| field.to_lowercase()).collect();
        let words: BTreeSet<&str> = levels.iter().map(|level| split_number(level).0).collect();
        let numbers = || fields.iter().map(|field| split_number(field).1);
        let all_in = |list| words.iter().all(|word| among(word, list));
        let numbered = numbers().all(|number| !number.is_empty());
        let letters = levels.iter().zip('a'..='z').filter(|(l, c)| l.chars().eq([*c])).count();
        // The first replicate may go without its number.
        let is_replicate = |level: &String| match split_number(level) {
            (word, "") => word.is_empty(),
            (word, _) => among(word, REPLICATE_WORDS),
        };
        let says_replicate = levels.iter().all(is_replicate);
        let shares_no_label =
            words.len() == 1 || (words.len() > 4 && 2 * words.len() > fields.len());
        let is_own_id = levels.len() == fields.len() && shares_no_label;
        let is_lane = all_in("l") && numbers().all(|number| number.starts_with("00"));
        let counts = || numbers().map(|number| number.parse().unwrap_or(1));

        if !says_replicate && (levels.len() == 1 || is_own_id) {
            // A lone `_1` still shows that a point in the time is a decimal point.
            if levels.len() == 1 && follows_time && all_in("") {
                self.replicates.get_or_insert_with(|| vec![0; fields.len()]);
            }
        } else if numbered && (is_lane || all_in(TECHNICAL_WORDS)) {
            // These tell apart measurements, not specimens.
        } else if says_replicate {
            self.offer_replicates(3, fields, counts());
        } else if follows_time && all_in("") {
            if 2 * levels.len() <= fields.len() && !count_up(&counts().collect()) {
                self.has_amounts = true;
                append(&mut self.conditions, fields.iter().copied());
            } else {
                self.offer_replicates(1, fields, counts());
            }
        } else if follows_time && letters == levels.len() {
            let rank =
                |field: &&str| u32::from(field.as_bytes()[0].to_ascii_lowercase() - b'a') + 1;
            self.offer_replicates(2, fields, fields.iter().map(rank));
        } else if numbered && words.len() == 1 && all_in(SUBJECT_WORDS) {
            append(&mut self.subjects, numbers());
        } else if numbered && words.len() > 1 && levels.len() > words.len() {
            append(&mut self.conditions, fields.iter().map(|field| split_number(field).0));
            append(&mut self.subjects, fields.iter().copied());
        } else {
            append(&mut self.conditions, fields.iter().copied());
        }
    }

    /// Of several fields that could number the replicates, the first of the clearest does.
    fn offer_replicates(
        &mut self,
        clarity: u8,
        fields: &[&str],
        numbers: impl Iterator<Item = u32>,
    ) {
        if clarity > self.clarity {
            (self.clarity, self.replicates) = (clarity, Some(numbers.collect()));
            self.specimens = fields.iter().map(|&field| field.to_owned()).collect();
        }
    }
}

/// Whether numbers run on as replicates do. One may have been dropped, unless they start at zero.
fn count_up(numbers: &BTreeSet<u32>) -> bool {
    let ends = numbers.first().zip(numbers.last());
    ends.is_none_or(|(&first, &last)| {
        ((last - first) as usize) < numbers.len() + usize::from(first > 0)
    })
}

/// The parts of a text, with `rep_2` as one.
fn fields(text: &str) -> Vec<String> {
    let mut fields: Vec<String> = Vec::new();
    for part in parts(text).filter(|part| !among(part, "am pm AM PM") || !text.starts_with(' ')) {
        let takes_number = |word: &str| {
            let word = word.to_lowercase();
            word.len() > 2 && (among(&word, REPLICATE_WORDS) || among(&word, SUBJECT_WORDS))
        };
        match fields.last_mut() {
            Some(last) if split_number(part).0.is_empty() && takes_number(last) => *last += part,
            _ => fields.push(part.to_owned()),
        }
    }
    fields
}

fn append<'a>(labels: &mut [String], parts: impl Iterator<Item = &'a str>) {
    for (label, part) in labels.iter_mut().zip(parts).filter(|(_, part)| !part.is_empty()) {
        label.extend([if label.is_empty() { "" } else { "_" }, part]);
    }
}
