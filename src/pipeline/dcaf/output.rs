//! D-CAF's tables of results.

use std::path::Path;

use super::choice::Flaw;
use super::{Analysis, summary};
use crate::io::clusters;
use crate::io::rhythms::{RHYTHM_COLUMNS, add_rhythm, time_names};
use crate::io::tsv::{self, Lines};
use crate::pipeline::write_powers;
use crate::robustness::Model;
use crate::{Partition, Result};

/// The files that [`Analysis::write`] can make. The last two are only for some weighted models.
pub const FILES: [&str; 9] = [
    "clusters.tsv",
    "cluster_summary.tsv",
    "models.tsv",
    "robustness.tsv",
    "curves.tsv",
    "neighborhoods.tsv",
    "shared_neighbors.tsv",
    "powers.tsv",
    "cluster_counts.tsv",
];

/// A chosen model's clusters.
pub(super) struct Clustering<'a> {
    pub approach: &'static str,
    pub partition: &'a Partition,
    pub stability: Vec<f64>,
}

impl Analysis {
    /// Writes the results into a folder that exists.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let models = self.plan.models();
        let clustering = |&model: &usize| {
            let partition = &self.base.fits[model].partition;
            let stability = self.summaries[model].stability(partition);
            Clustering { approach: models[model].approach(), partition, stability }
        };
        let clusterings: Vec<_> = self.chosen.iter().map(clustering).collect();
        let [clusters, described, models_file, robustness, curves, near, sharing, powers, counts] =
            FILES.map(|name| folder.join(name));
        self.write_clusters(&clusters, &clusterings)?;
        summary::write(&described, self, &clusterings)?;
        self.write_curves(&curves)?;
        self.diagnostics.write(&near, &sharing)?;
        self.powers.iter().try_for_each(|table| write_powers(&powers, table))?;
        self.counts.iter().try_for_each(|table| table.write(&counts))?;
        self.write_models(&models_file, &models)?;
        self.write_robustness(&robustness, &models)
    }

    fn write_clusters(&self, path: &Path, clusterings: &[Clustering]) -> Result<()> {
        let (layers, mut header) = (&self.layers, vec!["layer".to_owned()]);
        header.extend(clusterings.iter().map(|c| c.approach.to_owned()));
        header.extend(clusterings.iter().map(|c| format!("{}_stability", c.approach)));
        header.push("status".to_owned());
        if layers.iter().all(|layer| layer.rhythms.is_some()) {
            header.extend(RHYTHM_COLUMNS.map(String::from));
        }
        let tables: Vec<_> = layers.iter().map(|layer| &layer.table).collect();
        clusters::write_stacked(path, &tables, &header, |feature @ (layer, row), line| {
            let (layer, curve) =
                (&layers[layer], self.curves.features.binary_search(&feature).ok());
            line.text(&layer.name);
            for clustering in clusterings {
                line.integer(curve.map_or(0, |curve| clustering.partition.labels()[curve] + 1));
            }
            for clustering in clusterings {
                line.number(curve.map_or(f64::NAN, |curve| clustering.stability[curve]));
            }
            line.text(curve.map_or_else(|| layer.why_left_out(row), |_| "clustered"));
            if let Some((fits, _)) = &layer.rhythms {
                add_rhythm(line, layer.rhythm(row), &fits.limits);
            }
        })
    }

    fn write_curves(&self, path: &Path) -> Result<()> {
        let (layers, mut header) = (&self.layers, vec!["id".to_owned(), "layer".to_owned()]);
        header.extend(time_names(&self.curves.times, &layers[0].table.design));
        tsv::write(path, &header, self.curves.features.len(), |curve, line| {
            let (layer, row) = self.curves.features[curve];
            line.text(&layers[layer].table.ids[row]).text(&layers[layer].name);
            self.curves.values.row(curve).iter().fold(line, |line, &z| line.number(z)).end();
        })
    }

    fn write_models(&self, path: &Path, models: &[Model]) -> Result<()> {
        let header = "network method edges clusters singletons largest modularity ami_baseline \
                      ami_baseline_sd ami_mean ami_noisiest ami_noisiest_sd flaw chosen";
        tsv::write(path, &header.split(' ').collect::<Vec<_>>(), models.len(), |model, line| {
            let (fit, summary) = (&self.base.fits[model], &self.summaries[model]);
            let partition = &fit.partition;
            names(line, &models[model]).exact(fit.edges.round()).integer(partition.clusters());
            line.integer(partition.singletons())
                .integer(partition.sizes()[0])
                .number(fit.modularity);
            let [baseline, noisiest] = [0.0, self.plan.noisiest()].map(|sigma| summary.ami(sigma));
            line.number(baseline.0).number(baseline.1).number(summary.robustness());
            line.number(noisiest.0).number(noisiest.1);
            line.text(Flaw::of(partition).map_or("NA", Flaw::describe));
            line.text(&self.chosen.contains(&model).to_string()).end();
        })
    }

    fn write_robustness(&self, path: &Path, models: &[Model]) -> Result<()> {
        let header = ["network", "method", "sigma", "repeat", "ami", "clusters"];
        tsv::write(path, &header, models.len(), |model, line| {
            for score in &self.summaries[model].scores {
                names(line, &models[model]).exact(score.trial.sigma).integer(score.trial.repeat);
                line.number(score.ami).integer(score.clusters).end();
            }
        })
    }
}

fn names<'a>(line: &'a mut Lines, model: &Model) -> &'a mut Lines {
    model.names().iter().fold(line, |line, name| line.text(name))
}
