//! Every eigengene against every trait.

use rayon::prelude::*;

use crate::cluster::Module;
use crate::io::traits::{Reading, Subjects};
use crate::preprocess::Prepared;
use crate::stats::association::{Outcome, Scope, Test, Trait};
use crate::stats::fdr::benjamini_hochberg;
use crate::stats::summary::observed;
use crate::text::some_of;

/// The traits of the samples, and how the modules go with them.
pub struct Traits {
    /// All that is known of the samples, tested or not.
    pub known: Vec<Trait>,
    /// The number of subjects.
    pub subjects: usize,
    /// Each test, with the index of its trait.
    pub tests: Vec<(usize, Test)>,
    /// By module, then by test.
    pub associations: Vec<Association>,
}

/// One module in one test.
#[derive(Clone, Copy, Debug)]
pub struct Association {
    /// The module's index.
    pub module: usize,
    /// The test's index.
    pub test: usize,
    /// What it found.
    pub outcome: Outcome,
    /// Benjamini and Hochberg's, over all modules and tests.
    pub q_value: f64,
}

impl Traits {
    pub(super) fn test(
        prepared: &Prepared,
        mut readings: Vec<Reading>,
        of_samples: &Subjects,
        modules: &[Module],
    ) -> Self {
        let subjects = &of_samples.firsts;
        readings.retain(|reading| Some(&reading.usual.name) != of_samples.column.as_ref());
        // Times that few samples share, or only by chance, would lose many as a category.
        let covers = |tests: &[Test], known: &Trait| {
            let samples = observed(&known.values).count();
            tests
                .iter()
                .any(|test| 10 * test.samples() >= 9 * samples || test.scope == Scope::Within)
        };
        let prepare = |Reading { usual, trend }| match (usual.tests(subjects), trend) {
            (tests, Some(trend)) if !covers(&tests, &usual) => (trend.tests(subjects), trend),
            (tests, _) => (tests, usual),
        };
        let (tests, known): (Vec<_>, Vec<_>) = readings.into_par_iter().map(prepare).unzip();
        known.iter().zip(&tests).for_each(|(known, tests)| warn_of_lone_levels(known, tests));
        let untested = known.iter().zip(&tests).filter(|(_, tests)| tests.is_empty());
        if let names @ [_, ..] = &Vec::from_iter(untested.map(|(known, _)| &*known.name))[..] {
            log::warn!(
                "not tested: {}; a trait must vary, and be a plain number or have levels that \
                 recur in several subjects",
                names.join(", ")
            );
        }
        let numbered = |(at, tests): (usize, Vec<Test>)| tests.into_iter().map(move |t| (at, t));
        let tests: Vec<_> = tests.into_iter().enumerate().flat_map(numbered).collect();
        if !tests.is_empty() && !prepared.surrogates.trends().is_empty() {
            log::warn!(
                "--batch removes variation that its design does not explain, so the p-values of \
                 the design are too small and other traits may be hidden"
            );
        }

        let associate = |at: usize| {
            let (module, test) = (at / tests.len(), at % tests.len());
            let outcome = tests[test].1.run(&modules[module].eigengene.values);
            Association { module, test, outcome, q_value: f64::NAN }
        };
        let mut associations: Vec<_> =
            (0..modules.len() * tests.len()).into_par_iter().map(associate).collect();
        let p_values: Vec<_> = associations.iter().map(|found| found.outcome.p_value).collect();
        let q_values = benjamini_hochberg(&p_values);
        associations.iter_mut().zip(q_values).for_each(|(found, q)| found.q_value = q);

        let samples = subjects.len();
        let subjects = of_samples.count();
        if !tests.is_empty() {
            match subjects < samples {
                true => {
                    log::info!("the tests take the {samples} samples as from {subjects} subjects")
                }
                false => log::info!(
                    "the tests take each sample as from another subject; if some share one, name \
                     it in a column `subject` for --samples"
                ),
            }
        }
        Self { known, subjects, tests, associations }
    }

    /// The trait of a test.
    pub fn trait_of(&self, test: usize) -> &Trait {
        &self.known[self.tests[test].0]
    }
}

/// A level that one subject alone has is as likely a slip of the pen as a category.
fn warn_of_lone_levels(known: &Trait, tests: &[Test]) {
    let Some(test) = tests.first() else { return };
    let lone = known.levels.iter().enumerate().filter(|(at, _)| !test.levels().contains(at));
    let lone = some_of(lone.map(|(_, level)| format!("\"{level}\"")));
    if !lone.is_empty() {
        log::warn!(
            "{} is tested without {lone}, which no two subjects share; check the spelling",
            known.name
        );
    }
}
