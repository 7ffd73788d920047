//! The tables of modules.

use std::path::Path;

use ndarray::Array2;

use super::{Analysis, Association};
use crate::Result;
use crate::io::{clusters, tsv};
use crate::pipeline::write_powers;
use crate::stats::association::Scope;

/// The files that [`Analysis::write`] can make.
pub const FILES: [&str; 7] = [
    "modules.tsv",
    "module_summary.tsv",
    "eigengenes.tsv",
    "kme.tsv",
    "hubs.tsv",
    "traits.tsv",
    "powers.tsv",
];

impl Analysis {
    /// Writes the results into a folder that exists.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let [features, summary, eigengenes, kme, hubs, traits, powers] =
            FILES.map(|name| folder.join(name));
        self.write_features(&features)?;
        self.write_summary(&summary)?;
        let design = self.prepared.table.design.clone();
        let cell = |(at, sample): (usize, usize)| self.modules[at].eigengene.values[sample];
        let profiles = Array2::from_shape_fn((self.modules.len(), design.samples.len()), cell);
        clusters::write_centres(&eigengenes, design, &profiles)?;
        self.write_kme(&kme)?;
        self.write_hubs(&hubs)?;
        self.write_traits(&traits)?;
        self.powers.as_ref().map_or(Ok(()), |table| write_powers(&powers, table))
    }

    /// The id of a clustered row.
    pub fn id(&self, row: usize) -> &str {
        &self.prepared.table.ids[self.rows[row]]
    }

    fn write_features(&self, path: &Path) -> Result<()> {
        let (labels, header) = (self.labels(), ["cluster", "kme", "status"]);
        clusters::write_features(path, &self.prepared.table, &header, |row, line| {
            let clustered = self.rows.binary_search(&row).ok();
            match clustered.and_then(|row| Some([row, labels[row]?])) {
                Some(cell @ [_, module]) => line.integer(module + 1).number(self.kme[cell]),
                None => line.integer(0).text("NA"),
            };
            line.text(self.prepared.set_aside[row].map_or("ok", |reason| reason.name()));
        })
    }

    fn write_summary(&self, path: &Path) -> Result<()> {
        let header = ["cluster", "size", "variance_explained", "hub"];
        tsv::write(path, &header, self.modules.len(), |at, line| {
            let module = &self.modules[at];
            line.integer(at + 1).integer(module.rows.len()).number(module.eigengene.explained);
            line.text(self.id(self.hubs(at)[0])).end();
        })
    }

    fn write_kme(&self, path: &Path) -> Result<()> {
        let names = (1..=self.modules.len()).map(|number| format!("module{number}"));
        let header: Vec<_> = ["id".to_owned()].into_iter().chain(names).collect();
        tsv::write(path, &header, self.rows.len(), |row, line| {
            line.text(self.id(row));
            self.kme.row(row).iter().fold(line, |line, &kme| line.number(kme)).end();
        })
    }

    fn write_hubs(&self, path: &Path) -> Result<()> {
        let annotations = &self.prepared.table.annotations;
        let mut header = ["id", "cluster", "rank", "kme"].map(str::to_owned).to_vec();
        annotations.iter().for_each(|column| tsv::add_input_column(&mut header, &column.name));
        tsv::write(path, &header, self.modules.len(), |module, line| {
            for (row, rank) in self.hubs(module).into_iter().zip(1..) {
                line.text(self.id(row)).integer(module + 1).integer(rank);
                line.number(self.kme[[row, module]]);
                let cells = annotations.iter().map(|column| &column.cells[self.rows[row]]);
                cells.fold(&mut *line, |line, cell| line.text(cell)).end();
            }
        })
    }

    fn write_traits(&self, path: &Path) -> Result<()> {
        let header = "cluster trait type comparison correlation highest p_value q_value f df1 df2 \
                      samples subjects";
        let (header, traits) = (Vec::from_iter(header.split(' ')), &self.traits);
        tsv::write(path, &header, traits.associations.len(), |at, line| {
            let Association { module, test, outcome, q_value } = traits.associations[at];
            let (known, test) = (traits.trait_of(test), &traits.tests[test].1);
            line.integer(module + 1).text(&known.name);
            line.text(if known.levels.is_empty() { "numeric" } else { "categorical" });
            line.text(if test.scope == Scope::Within { "within" } else { "between" });
            line.number(outcome.correlation);
            line.text(outcome.highest.map_or("NA", |level| &known.levels[level]));
            line.number(outcome.p_value).number(q_value).number(outcome.f);
            line.number(outcome.df[0]).number(outcome.df[1]);
            line.integer(test.samples()).integer(test.subjects()).end();
        })
    }
}
