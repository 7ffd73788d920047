//! One omics layer, from its raw table to the rhythms worth clustering.

use serde::{Deserialize, Serialize};

use super::need;
use crate::error::ensure;
use crate::io::{checkpoint, has_echo_fits, take_echo_fits};
use crate::pipeline::Resources;
use crate::preprocess::{self, SetAside, Transform};
use crate::rhythm::{self, Fits, Periods, Rhythm, Test};
use crate::table::{Table, TimeUnit};
use crate::{Progress, Result};

/// How measurements become curves.
#[derive(Clone, Debug, Serialize)]
pub struct Fitting {
    /// The steps before fitting.
    pub preprocess: preprocess::Options,
    /// How to fit rhythms; `None` takes replicate means instead.
    pub rhythms: Option<rhythm::Options>,
    /// Whether to filter by ECHO's q-value, as the paper does, rather than the calibrated one.
    pub as_published: bool,
    /// The q-value to stay below, if not that test's usual one.
    pub max_q: Option<f64>,
}

impl Default for Fitting {
    fn default() -> Self {
        let (preprocess, rhythms) = Default::default();
        Self { preprocess, rhythms: Some(rhythms), as_published: false, max_q: None }
    }
}

/// A layer that is ready to be clustered.
#[derive(Serialize, Deserialize)]
pub struct Layer {
    /// What results and messages call it.
    pub name: String,
    /// Its preprocessed measurements, with a row for every feature.
    pub table: Table,
    /// For each row, why preprocessing set it aside.
    pub set_aside: Vec<Option<SetAside>>,
    /// The transform that its values got.
    pub transform: Transform,
    /// Its rhythms, and the test that they have to pass, unless means are clustered.
    pub rhythms: Option<(Fits, Test)>,
}

impl Layer {
    /// Preprocesses, fits and tests named tables.
    ///
    /// # Errors
    /// If a table does not allow one of the steps. The message names its layer.
    pub(super) fn prepare_all(
        tables: Vec<(String, Table)>,
        fitting: &Fitting,
        resources: &Resources,
    ) -> Result<Vec<Self>> {
        need::fitting(&tables, fitting).check(resources.memory)?;
        let fitted = tables.iter().filter(|(_, table)| has_echo_fits(table)).count();
        if let (1.., Some(option)) = (fitted, fitting.rhythms.as_ref().and_then(shaping_option)) {
            let why = format!("{option} cannot change the fits in ECHO's results");
            ensure!(fitted < tables.len(), "{why}; drop it, or give the table that ECHO was given");
            log::warn!("{why}, and applies only to the other layers");
        }
        let prepare = |(name, table): (String, Table)| {
            Self::prepare(&name, table, fitting, resources.progress)
                .map_err(|error| error.in_file(name.as_ref()))
        };
        tables.into_iter().map(prepare).collect()
    }

    fn prepare(
        name: &str,
        mut table: Table,
        fitting: &Fitting,
        progress: &dyn Progress,
    ) -> Result<Self> {
        table.design.time_points()?;
        let name = name.to_owned();
        let echo = fitting.rhythms.as_ref().map(|_| take_echo_fits(&mut table)).transpose()?;
        if let Some(fits) = echo.flatten() {
            log::warn!(
                "{name}: using ECHO's fits and its q-values, which pass too much noise; for \
                 calibrated ones, give the table that ECHO was given"
            );
            let test = Test::new(true, fitting.max_q);
            fits.announce(&name, test);
            let (set_aside, transform) = (vec![None; table.ids.len()], Transform::None);
            return Ok(Self { name, table, set_aside, transform, rhythms: Some((fits, test)) });
        }

        log::info!("{name}: {} features by {} samples", table.ids.len(), table.values.ncols());
        let prepared = preprocess::run(table, &fitting.preprocess, progress)?;
        let fit = |options| -> Result<_> {
            let fits = rhythm::fit(&prepared, options, progress)?;
            let test = Test::new(fitting.as_published, fitting.max_q);
            fits.announce(&name, test);
            Ok((fits, test))
        };
        let rhythms = fitting.rhythms.as_ref().map(fit).transpose()?;
        let preprocess::Prepared { table, set_aside, transform, .. } = prepared;
        Ok(Self { name, table, set_aside, transform, rhythms })
    }

    /// A row's fit, if it has one.
    pub fn rhythm(&self, row: usize) -> Option<&Rhythm> {
        self.rhythms.as_ref()?.0.rows[row].as_ref().ok()
    }

    /// The status of a row that was not clustered.
    pub(super) fn why_left_out(&self, row: usize) -> &'static str {
        match (&self.rhythms, self.set_aside[row]) {
            (_, Some(reason)) => reason.name(),
            (Some((fits, test)), _) => match &fits.rows[row] {
                Err(reason) => reason.name(),
                Ok(rhythm) if test.passes(rhythm) => SetAside::Constant.name(),
                Ok(_) => "not_rhythmic",
            },
            (None, _) if self.table.values.row(row).sum().is_nan() => SetAside::Missing.name(),
            (None, _) => SetAside::Constant.name(),
        }
    }
}

/// An option that was passed to shape the fits.
pub(crate) fn shaping_option(options: &rhythm::Options) -> Option<&'static str> {
    let passed = [
        ("--periods", matches!(options.periods, Periods::Between(..))),
        ("--max-damping", options.max_damping.is_some()),
        ("--detrend", options.detrend),
        ("--smooth", options.smooth),
    ];
    passed.into_iter().find_map(|(option, is_passed)| is_passed.then_some(option))
}

/// Gives all tables the first one's unit of time.
pub(super) fn in_one_unit(mut tables: Vec<(String, Table)>) -> Vec<(String, Table)> {
    let unit = tables.first().and_then(|(_, table)| table.design.unit);
    for (_, Table { design, .. }) in &mut tables {
        let [from, to] = [design.unit, unit].map(|unit| unit.unwrap_or(TimeUnit::Hour));
        for time in design.samples.iter_mut().filter_map(|sample| sample.time.as_mut()) {
            *time = from.convert(*time, to);
        }
        design.unit = unit;
    }
    tables
}

/// What stood for a layer in the key of a checkpoint of version 1.
pub(super) fn first_identity(table: &Table, fitting: &Fitting) -> checkpoint::Key {
    let Table { ids, annotations, design, values } = table;
    let annotations: Vec<_> = annotations.iter().map(|column| &column.cells).collect();
    let samples: Vec<_> = design.samples.iter().map(|s| (s.time, &s.batch, s.is_pool)).collect();
    checkpoint::digest(&(ids, annotations, samples, design.unit, values, fitting))
}
