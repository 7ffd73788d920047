//! The signature pipeline's tables of results.

use std::path::Path;

use super::Analysis;
use crate::Result;
use crate::io::{self, ValueStyle, clusters, tsv};
use crate::stats::summary::median;
use crate::table::{Design, Table};

/// The files that [`Analysis::write`] makes.
pub const FILES: [&str; 6] =
    ["clusters.tsv", "cluster_summary.tsv", "centres.tsv", "denoised.tsv", "scree.tsv", "tree.tsv"];

impl Analysis {
    /// A sample for each time point.
    pub fn design(&self) -> Design {
        self.prepared.table.design.one_per_time(&self.courses.points)
    }

    /// Writes the results into a folder that exists.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let [features, summary, centres, denoised, scree, tree] =
            FILES.map(|name| folder.join(name));
        self.write_features(&features)?;
        self.write_summary(&summary)?;
        clusters::write_centres(&centres, self.design(), &self.clustering.centres)?;
        let ids = self.courses.rows.iter().map(|&row| self.prepared.table.ids[row].clone());
        let table = Table::new(ids.collect(), self.design(), self.denoised.values.clone());
        io::write_values(&denoised, &table, ValueStyle::default())?;
        self.tree.iter().try_for_each(|merges| clusters::write_tree(&tree, merges))?;
        clusters::write_scree(&scree, &self.scree)
    }

    fn write_features(&self, path: &Path) -> Result<()> {
        let header = "cluster member f p_value q_value pip observed df correlation \
                      mean_squared_difference extrapolated status";
        let header: Vec<_> = header.split(' ').collect();
        let (test, samples) = (&self.membership, self.design().samples);
        clusters::write_features(path, &self.prepared.table, &header, |row, line| {
            let Ok(index) = self.courses.rows.binary_search(&row) else {
                (3..header.len()).fold(line.integer(0).text("false"), |line, _| line.text("NA"));
                line.text(self.prepared.set_aside[row].map_or("NA", |reason| reason.name()));
                return;
            };
            line.integer(self.clustering.partition.labels()[index] + 1);
            line.text(&self.is_member(index).to_string());
            for column in [&test.f, &test.p_values, &test.q_values, &test.pips] {
                line.number(column[index]);
            }
            let quality = self.denoised.quality[index];
            line.integer(self.observed(index)).number(quality.df);
            line.number(quality.correlation).number(quality.mean_squared_difference);
            let beyond: Vec<_> =
                self.courses.extrapolated(index).map(|j| &*samples[j].name).collect();
            line.text(&if beyond.is_empty() { "NA".to_owned() } else { beyond.join(";") })
                .text("ok");
        })
    }

    fn write_summary(&self, path: &Path) -> Result<()> {
        let members = self.clustering.partition.members();
        let clusters: Vec<&[u32]> = members.iter().collect();
        let header = ["cluster", "size", "members", "median_pip"];
        tsv::write(path, &header, clusters.len(), |cluster, line| {
            let rows = || clusters[cluster].iter().map(|&index| index as usize);
            line.integer(cluster + 1).integer(rows().len());
            line.integer(rows().filter(|&index| self.is_member(index)).count());
            line.number(median(rows().map(|index| self.membership.pips[index]))).end();
        })
    }
}
