//! CGRF's tables of results.

use std::path::Path;

use super::{Analysis, Target};
use crate::Result;
use crate::io::network::write_edges;
use crate::io::tsv::{self, Lines};

/// The files that [`Analysis::write`] makes. The last two have rows only if their step was taken.
pub const FILES: [&str; 7] = [
    "ranking.tsv",
    "edges.tsv",
    "regulators.tsv",
    "templates.tsv",
    "centres.tsv",
    "gap.tsv",
    "distances.tsv",
];

impl Analysis {
    /// Writes the results into a folder that exists.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let [ranking, edges, regulators, templates, centres, gap, distances] =
            FILES.map(|name| folder.join(name));
        self.write_ranking(&ranking)?;
        let id = |node| self.node_id(node);
        write_edges(&edges, self.network.reported(), id)?;
        let into_targets = self.targets.iter().flat_map(|target| self.regulators(target));
        write_edges(&regulators, &Vec::from_iter(into_targets.copied()), id)?;
        self.write_templates(&templates)?;
        self.write_centres(&centres)?;
        let curve = self.gap.as_ref().map_or(&[][..], |gap| &gap.curve);
        tsv::write(&gap, &["clusters", "gap", "error"], curve.len(), |at, line| {
            line.integer(curve[at].clusters).number(curve[at].gap).number(curve[at].error).end();
        })?;
        self.write_alternatives(&distances)
    }

    fn write_ranking(&self, path: &Path) -> Result<()> {
        let header = "id distance rank cluster selected membership mirrored";
        self.write_by_target(path, header, self.profiles.ids.len(), |target, place, line| {
            let feature = target.ranking.order[place];
            let cluster = self.clusters.partition.labels()[feature] as usize;
            line.text(&self.profiles.ids[feature]).number(target.ranking.distances[feature]);
            line.integer(place + 1).integer(cluster + 1).text(target.cut.roles[feature].name());
            line.number(self.clusters.memberships[[feature, cluster]].into());
            line.text(&target.ranking.mirrored[feature].to_string());
        })
    }

    fn write_templates(&self, path: &Path) -> Result<()> {
        let times = &self.profiles.times;
        self.write_by_target(
            path,
            "time profile smooth template",
            times.len(),
            |target, at, line| {
                line.exact(times[at]).number(self.profiles.values[[target.feature, at]]);
                line.number(target.smooth.as_ref().map_or(f64::NAN, |smooth| smooth.fitted[at]));
                line.number(target.template[at]);
            },
        )
    }

    fn write_centres(&self, path: &Path) -> Result<()> {
        let times = self.profiles.times.iter().map(f64::to_string);
        let header: Vec<_> = ["cluster".to_owned()].into_iter().chain(times).collect();
        tsv::write(path, &header, self.clusters.centres.nrows(), |cluster, line| {
            let centre = self.clusters.centres.row(cluster);
            centre.iter().fold(line.integer(cluster + 1), |line, &value| line.number(value)).end();
        })
    }

    fn write_alternatives(&self, path: &Path) -> Result<()> {
        let (header, metrics) =
            ("metric target_rank core rescued shared", self.targets[0].alternatives.len());
        self.write_by_target(path, header, metrics, |target, at, line| {
            let found = target.alternatives[at];
            line.text(&found.metric.to_string());
            line.exact(found.target_rank.map_or(f64::NAN, |rank| rank as f64));
            line.integer(found.core).integer(found.rescued).integer(found.shared);
        })
    }

    /// Writes `rows` lines for each target: its id, then the `cells` under the words of `header`.
    fn write_by_target(
        &self,
        path: &Path,
        header: &str,
        rows: usize,
        cells: impl Fn(&Target, usize, &mut Lines) + Sync,
    ) -> Result<()> {
        let header: Vec<_> = ["target"].into_iter().chain(header.split(' ')).collect();
        tsv::write(path, &header, self.targets.len() * rows, |index, line| {
            let target = &self.targets[index / rows];
            cells(target, index % rows, line.text(&self.profiles.ids[target.feature]));
            line.end();
        })
    }
}
