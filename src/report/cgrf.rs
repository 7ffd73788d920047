//! CGRF's page.

mod figures;

use std::path::Path;

use super::charts::Courses;
use super::figure::Axis;
use super::prose::{self, TIBSHIRANI, list, number};
use super::search::{Measured, Search, Series, symbols};
use super::{MAX_EDGES, NETWORK, Page};
use crate::enrichment::{Cluster, Study};
use crate::io::frame::Column;
use crate::io::graphml::GraphMl;
use crate::pipeline::cgrf::{Analysis, Options, Role, Target};
use crate::regulation::{Edge, MAX_LFDR};
use crate::table::Table;
use crate::text::{count, some_of};
use crate::{Result, preprocess};

/// The files that only this page can make.
pub const FILES: [&str; 7] = [
    NETWORK,
    figures::TARGETS,
    figures::REGULATORS,
    figures::NETWORK,
    figures::RANKING,
    figures::CLUSTERS,
    figures::GAP,
];
/// The most targets that the findings and figures show.
const MAX_TARGETS: usize = 6;

const HU: &str = "Hu et al. (2023). BMC Bioinformatics. doi:10.1186/s12859-023-05458-y.";
const OPGEN_RHEIN: &str = "Opgen-Rhein R, Strimmer K (2007). Learning causal networks from systems \
                           biology time course data. BMC Bioinformatics 8(Suppl 2):S3.";
const STRIMMER: &str = "Strimmer K (2008). A unified approach to false discovery rate estimation. \
                        BMC Bioinformatics 9:303.";

struct View<'a> {
    analysis: &'a Analysis,
    options: &'a Options,
    courses: Courses<'a>,
    /// Those that are shown.
    targets: &'a [Target],
}

/// The page of an analysis of `table`, which went through `steps`. The analysis has written its
/// tables into `folder`.
///
/// # Errors
/// If those cannot be read.
pub fn page(
    analysis: &Analysis,
    options: &Options,
    table: &Table,
    steps: &preprocess::Options,
    folder: &Path,
) -> Result<Page> {
    let Analysis { profiles, targets, .. } = analysis;
    let courses = Courses { times: &profiles.times, unit: profiles.unit, values: &profiles.values };
    let view =
        View { analysis, options, courses, targets: &targets[..targets.len().min(MAX_TARGETS)] };
    let mut page = Page {
        title: "Candidate regulators (CGRF)",
        findings: view.findings(),
        figures: view.figures(),
        network: Some(view.network()),
        study: view.study(table),
        ..Page::default()
    };
    page.methods.push(prose::preparation(steps));
    view.add_methods(&mut page);
    let caption = "The strongest edges into each target. lfdr is the chance that an edge is noise.";
    page.add_table(folder, "regulators.tsv", "Regulators", caption)?;
    page.add_table(
        folder,
        "ranking.tsv",
        "Ranking",
        "Every feature, by distance from each target.",
    )?;
    page.add_table(
        folder,
        "edges.tsv",
        "Edges",
        "The significant edges, and at least the strongest 150.",
    )?;
    page.add_table(folder, "distances.tsv", "Distances", "What each distance would select.")?;
    page.search = Some(Search {
        layers: vec![Measured::new("", table)?],
        shape_name: "",
        shapes: Some(Series::new(&profiles.times, &profiles.values)),
        shaped: profiles.rows.clone(),
        time_label: Axis::time("Time", profiles.unit).label,
        table: "ranking",
        clusterings: vec!["cluster".to_owned()],
        example: profiles.rows[targets[0].feature],
    });
    Ok(page)
}

fn is_significant(edge: &Edge) -> bool {
    edge.evidence.lfdr < MAX_LFDR
}

impl View<'_> {
    fn id(&self, target: &Target) -> &str {
        &self.analysis.profiles.ids[target.feature]
    }

    fn findings(&self) -> Vec<String> {
        let Analysis { profiles, clusters, network, targets, .. } = self.analysis;
        let describe = |edge: &Edge| {
            let sign = if edge.partial_correlation > 0.0 { "positive" } else { "negative" };
            let source = self.analysis.node_id(edge.source as usize);
            format!("{source} ({sign}, lfdr {})", number(edge.evidence.lfdr, 2))
        };
        let mut findings = Vec::new();
        for target in self.targets {
            let (id, edges) = (self.id(target), || self.analysis.regulators(target));
            findings.push(match some_of(edges().filter(|edge| is_significant(edge)).map(describe)) {
                none if none.is_empty() => format!(
                    "No feature's past predicts {id} significantly (lfdr below {MAX_LFDR}). The \
                     strongest leads, which may well be noise, are {}.",
                    list(edges().take(3).map(describe))
                ),
                sources => format!("{id} is predicted, one time point ahead, by {sources}."),
            });
            findings.push(format!(
                "Of {}, {} were selected for following {id}: {} from its own cluster (number {}), and \
                 {} from others.",
                count(profiles.ids.len(), "feature"),
                target.cut.size(),
                target.cut.count(Role::Core),
                clusters.partition.labels()[target.feature] + 1,
                target.cut.count(Role::Rescued)
            ));
        }
        if targets.len() > MAX_TARGETS {
            let all = targets.len();
            findings.push(format!(
                "The first {MAX_TARGETS} of {all} targets are shown; the tables have all."
            ));
        }
        findings.push(format!(
            "Among the {} selected features, {} of {} possible edges reached significance. An edge is a \
             lagged association: a lead to test, not a proven cause. Features that merely share a \
             strong time course can predict each other too.",
            network.fit.features,
            network.significant().len(),
            network.edges.len()
        ));
        findings
    }

    fn add_methods(&self, page: &mut Page) {
        let (Analysis { gap, clusters, network, .. }, options) = (self.analysis, self.options);
        let smoothing = |target: &Target| match &target.smooth {
            Some(smooth) => format!("{}: span {}", self.id(target), number(smooth.span, 3)),
            None => format!("{}: too short to smooth", self.id(target)),
        };
        let cut = match options.top {
            Some(top) => format!("The nearest {top} were selected"),
            None => {
                "The ranking was cut where the ranks of the target's cluster became worse than \
                     the best possible (rank-sum test, p < 0.05)"
                    .to_owned()
            }
        };
        page.references.extend(gap.as_ref().map(|_| TIBSHIRANI));
        let sentence = format!(
            "Following CGRF (Hu et al. 2023), z-scored replicate means were divided into {} by fuzzy \
             c-means (fuzzifier {}){}. Each target was smoothed by LOESS ({}), and all features were \
             ranked by their {} distance from it{}. {cut}. A first-order vector autoregression was \
             fitted to the {} selected features over {} transitions, with correlations shrunk by {} \
             (Opgen-Rhein and Strimmer 2007). Edges with a local false discovery rate below \
             {MAX_LFDR} (Strimmer 2008) were taken as significant.",
            count(clusters.centres.nrows(), "cluster"),
            number(clusters.fuzzifier, 3),
            gap.as_ref()
                .map_or("", |_| ", a number guided by the gap statistic (Tibshirani et al. 2001)"),
            some_of(self.analysis.targets.iter().map(smoothing)),
            options.metric,
            if options.mirror { " or its mirror image" } else { "" },
            network.fit.features,
            network.fit.observations,
            number(network.fit.shrinkage, 3)
        );
        page.add_method(sentence, &[HU, OPGEN_RHEIN, STRIMMER]);
    }

    /// Each target's selection, and the fuzzy clusters.
    fn study(&self, table: &Table) -> Study {
        let Analysis { profiles, clusters, targets, .. } = self.analysis;
        let selection = |target: &Target| Cluster {
            clustering: "selection".to_owned(),
            name: self.id(target).to_owned(),
            features: (0..profiles.ids.len())
                .filter(|&f| target.cut.roles[f] != Role::No)
                .collect(),
        };
        let cluster = |(members, number): (&[u32], usize)| Cluster {
            clustering: "cluster".to_owned(),
            name: number.to_string(),
            features: members.iter().map(|&feature| feature as usize).collect(),
        };
        let (members, symbols) = (clusters.partition.members(), symbols(table));
        Study {
            ids: profiles.ids.clone(),
            symbols: profiles.rows.iter().filter_map(|&row| symbols.get(row).cloned()).collect(),
            clusters: targets
                .iter()
                .map(selection)
                .chain(members.iter().zip(1..).map(cluster))
                .collect(),
        }
    }

    fn network(&self) -> GraphMl {
        let Analysis { profiles, clusters, targets, nodes, network, .. } = self.analysis;
        let edges = &network.reported()[..network.reported().len().min(MAX_EDGES)];
        let text = |name, cell: &dyn Fn(usize) -> String| {
            Column::text(name, nodes.iter().map(|&feature| cell(feature)).collect())
        };
        let numbers =
            |name, cell: fn(&Edge) -> f64| Column::numbers(name, edges.iter().map(cell).collect());
        let cluster = |&feature: &usize| f64::from(clusters.partition.labels()[feature] + 1);
        GraphMl {
            description: format!(
                "Its edges are the {} strongest lagged associations, of which {} reached significance.",
                edges.len(),
                network.significant().len().min(MAX_EDGES)
            ),
            directed: true,
            nodes: nodes.len(),
            node_attributes: vec![
                text("id", &|feature| profiles.ids[feature].clone()),
                text("is_target", &|feature| {
                    targets.iter().any(|t| t.feature == feature).to_string()
                }),
                Column::numbers("cluster", nodes.iter().map(cluster).collect()),
            ],
            edges: edges.iter().map(|edge| [edge.source, edge.target]).collect(),
            edge_attributes: vec![
                numbers("partial_correlation", |edge| edge.partial_correlation),
                numbers("coefficient", |edge| edge.coefficient),
                numbers("q_value", |edge| edge.evidence.q_value),
                numbers("lfdr", |edge| edge.evidence.lfdr),
            ],
        }
    }
}
