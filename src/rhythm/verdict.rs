//! Deciding which rows are rhythmic, and saying so.

use serde::{Deserialize, Serialize};

use super::{Fits, Kind, Rhythm};
use crate::preprocess::SetAside;
use crate::text::count;

/// The q-value that a rhythmic row is below.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Test {
    /// The calibrated q-value.
    Calibrated(f64),
    /// ECHO's Benjamini-Hochberg value.
    Echo(f64),
}

impl Test {
    /// The calibrated test at 0.05 or the published one at 0.01, unless `max_q` says otherwise.
    pub fn new(as_published: bool, max_q: Option<f64>) -> Self {
        match as_published {
            true => Self::Echo(max_q.unwrap_or(0.01)),
            false => Self::Calibrated(max_q.unwrap_or(0.05)),
        }
    }

    /// Whether a fit counts as rhythmic. A cut of 1 passes every fit.
    pub fn passes(self, rhythm: &Rhythm) -> bool {
        let (q, cut) = match self {
            Self::Calibrated(cut) => (rhythm.q_value, cut),
            Self::Echo(cut) => (rhythm.q_echo, cut),
        };
        q < cut || cut >= 1.0
    }
}

impl std::fmt::Display for Test {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Calibrated(cut) => write!(f, "q < {cut}"),
            Self::Echo(cut) => write!(f, "ECHO's q < {cut}"),
        }
    }
}

impl Fits {
    /// The rows that pass a test, with their fits.
    pub fn passing(&self, test: Test) -> impl Iterator<Item = (usize, &Rhythm)> {
        let fitted =
            self.rows.iter().enumerate().filter_map(|(row, fit)| Some((row, fit.as_ref().ok()?)));
        fitted.filter(move |(_, rhythm)| test.passes(rhythm))
    }

    /// Logs how many rows pass a test, and what they are like. `source` names their table.
    pub fn announce(&self, source: &str, test: Test) {
        let unfitted = self.rows.iter().filter_map(|fit| fit.as_ref().err().copied());
        let unfitted = SetAside::tally(unfitted.filter(|&reason| reason >= SetAside::Constant));
        if !unfitted.is_empty() {
            log::info!("{source}: not fitted: {unfitted}");
        }
        let those =
            |keep: &dyn Fn(&Rhythm) -> bool| self.passing(test).filter(|(_, r)| keep(r)).count();
        let (passed, trends) = (those(&|_| true), those(&|rhythm| rhythm.kind == Kind::Trend));
        let fitted = count(self.rows.iter().flatten().count(), "fitted row");
        let mut line = format!("{source}: {passed} of {fitted} at {test}");
        if self.limits.free && self.limits.hour.is_some() {
            let daily = those(&|rhythm| self.limits.time_of_day(&rhythm.curve).is_some());
            line += &format!(", {daily} of them with periods of 20 to 28 h");
        }
        log::info!("{line}");
        if 4 * trends > passed {
            let advice = "; to look for daily rhythms, pass --periods 20,28 --detrend";
            log::warn!(
                "{source}: {trends} of the {passed} rows that pass drift rather than cycle, and \
                 have the type \"trend\"{}",
                self.limits.hour.map_or("", |_| advice)
            );
        }
        if let Test::Echo(cut) = test {
            let doubtful = those(&|rhythm| rhythm.q_value >= cut);
            if doubtful > 0 {
                log::warn!(
                    "{source}: {doubtful} of the {passed} rows that pass ECHO's test fail the \
                     calibrated one at the same level"
                );
            }
        }
    }
}
