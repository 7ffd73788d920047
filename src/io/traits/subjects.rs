//! Which samples come from one subject, even where no column says so by its name.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::error::ensure;
use crate::table::vocabulary::{Role, Spellings, among, key};
use crate::table::{Design, states_time};
use crate::text::some_of;

/// Fewer groups are more likely conditions, and fewer repeats can agree in a trait by chance.
const FEWEST_GROUPS: usize = 5;
const FEWEST_REPEATS: usize = 8;

/// The subject of each sample.
pub struct Subjects {
    /// For each sample, the first sample of its subject.
    pub firsts: Vec<usize>,
    /// The trait that turned out to name them.
    pub column: Option<String>,
}

impl Subjects {
    /// Without a column of subjects or labels that act like one, each sample is a subject.
    ///
    /// # Errors
    /// If only some samples have a subject, as when cells were merged.
    pub fn of(design: &Design) -> Result<Self> {
        let samples = &design.samples;
        let lacking: Vec<_> = samples.iter().filter(|s| s.subject.is_none()).collect();
        if lacking.len() < samples.len() {
            ensure!(
                lacking.is_empty(),
                "there is no subject for {}; give every row of the sample sheet one, without merged \
                 cells",
                some_of(lacking.iter().map(|sample| &sample.name))
            );
            return Ok(Self { firsts: firsts(samples.iter().map(|s| &s.subject)), column: None });
        }
        Ok(Self::inferred(design)
            .unwrap_or_else(|| Self { firsts: (0..samples.len()).collect(), column: None }))
    }

    /// Labels like `P01` that recur, and within which another trait never varies. Whatever they
    /// stand for, their samples are not independent evidence about that trait.
    fn inferred(design: &Design) -> Option<Self> {
        let cells = |name| design.samples.iter().map(move |s| s.trait_value(name).unwrap_or(""));
        let names = design.trait_names();
        let traits: Vec<_> = names.iter().map(|name| firsts(cells(name))).collect();
        let columns = names.iter().filter(|name| Role::of(name) == Role::Other);
        let columns = columns.map(|&name| (Some(name), cells(name).collect::<Vec<_>>()));
        let field = |at| design.samples.iter().map(move |s| s.name.split(['_', '-', '.']).nth(at));
        let fields = (0..4).filter_map(|at| Some((None, field(at).collect::<Option<_>>()?)));

        let candidate = |(name, labels): (Option<&str>, Vec<&str>)| {
            let says_id = name.is_some_and(|name| key(name).ends_with("id"));
            let mut spellings = Spellings::default();
            let own = firsts(labels.iter().map(|label| spellings.of(label)));
            let is_nested = |other: &Vec<usize>| {
                (2..groups(&own)).contains(&groups(other))
                    && own.iter().zip(other).all(|(&first, &level)| other[first] == level)
            };
            let is_likely =
                labels.iter().all(|label| !label.is_empty() && (says_id || is_id(label)))
                    && (FEWEST_GROUPS..=own.len().saturating_sub(FEWEST_REPEATS))
                        .contains(&groups(&own))
                    && traits.iter().any(is_nested);
            let example = labels[0].to_owned();
            is_likely.then(|| (Self { firsts: own, column: name.map(str::to_owned) }, example))
        };
        let candidates = fields.chain(columns).filter_map(candidate);
        let (found, example) = candidates.max_by_key(|(found, _)| groups(&found.firsts))?;
        log::warn!(
            "labels like {example} in {} recur, so they are taken as subjects; if they are not, give \
             the sample sheet a column `subject`",
            found.column.as_deref().unwrap_or("the sample names")
        );
        Some(found)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        groups(&self.firsts)
    }
}

/// Letters and then a number, but no time or visit.
fn is_id(label: &str) -> bool {
    let word = label.trim_end_matches(|c: char| c.is_ascii_digit());
    word.len() < label.len()
        && word.starts_with(char::is_alphabetic)
        && !states_time(label)
        && !among(&key(word), "v visit rep r")
}

/// For each label, where it first occurs.
fn firsts<T: Eq + std::hash::Hash>(labels: impl Iterator<Item = T>) -> Vec<usize> {
    let mut seen = HashMap::new();
    labels.enumerate().map(|(at, label)| *seen.entry(label).or_insert(at)).collect()
}

fn groups(firsts: &[usize]) -> usize {
    firsts.iter().collect::<HashSet<_>>().len()
}
