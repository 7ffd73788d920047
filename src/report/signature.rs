//! The signature pipeline's page.

mod figures;

use std::path::Path;

pub use self::figures::FILES;
use super::Page;
use super::charts::Courses;
use super::figure::Axis;
use super::prose::{self, TIBSHIRANI, duration, list, number, percent, word};
use super::search::{Measured, Search, Series};
use crate::Result;
use crate::cluster::{Count, Method};
use crate::io::enrichment::study_of;
use crate::pipeline::signature::{Analysis, MEMBER_PIP, Options};
use crate::preprocess::{Denoise, Denoising, Df};
use crate::text::count;

/// With fewer members, a signature is too small for any but the strongest term to show.
const FEWEST_MEMBERS: usize = 10;

const CHUNG: &str = "Chung NC et al. (2020). Identifying temporal molecular signatures underlying \
                     cardiovascular diseases. github.com/UCLA-BD2K/CV.Signature.TCP.";
const JACKSTRAW: &str = "Chung NC (2020). Statistical significance of cluster membership for \
                         unsupervised evaluation of cell identities. Bioinformatics 36:3107.";

struct View<'a> {
    analysis: &'a Analysis,
    shapes: Courses<'a>,
    /// Each cluster's rows, and those of them that pass the test.
    clusters: Vec<[Vec<u32>; 2]>,
}

/// The page of an analysis that has written its tables into `folder`. If its clusters are to be
/// `enriched`, it warns of those with too few members.
///
/// # Errors
/// If the tables cannot be read.
pub fn page(analysis: &Analysis, enriched: bool, folder: &Path) -> Result<Page> {
    let (table, times) = (&analysis.prepared.table, analysis.courses.times());
    let split = |rows: &[u32]| {
        [
            rows.to_vec(),
            rows.iter().copied().filter(|&row| analysis.is_member(row as usize)).collect(),
        ]
    };
    let view = View {
        analysis,
        shapes: Courses { times: &times, unit: table.design.unit, values: &analysis.shapes },
        clusters: analysis.clustering.partition.members().iter().map(split).collect(),
    };
    let small = view.clusters.iter().filter(|[_, members]| members.len() < FEWEST_MEMBERS).count();
    if enriched && small > 0 {
        log::warn!(
            "enrichment tests only the features with a PIP above {MEMBER_PIP}, and {small} of {} have \
             under {FEWEST_MEMBERS} of those, too few to find much; to test whole clusters, run \
             `cotempo enrich` on clusters.tsv with --whole-clusters",
            count(view.clusters.len(), "cluster")
        );
    }

    let mut page =
        Page { title: "Temporal signatures", findings: view.findings(), ..Page::default() };
    page.figures = view.figures();
    view.add_methods(&mut page);
    let caption = "Cluster 0 means set aside. The PIP is the probability that a feature belongs to \
                   its cluster.";
    page.add_table(folder, "clusters.tsv", "Features", caption)?;
    page.add_table(folder, "cluster_summary.tsv", "Clusters", "Sizes before and after the test.")?;
    page.add_table(folder, "scree.tsv", "Numbers of clusters", "How well each number fits.")?;
    page.study = study_of(&page.tables[0].frame, &["cluster".to_owned()], true)?;
    let (rows, f) = (&analysis.courses.rows, &analysis.membership.f);
    page.search = Some(Search {
        layers: vec![Measured::new("", table)?],
        shape_name: "Denoised",
        shapes: Some(Series::new(&times, &analysis.denoised.values)),
        shaped: rows.clone(),
        time_label: Axis::time("Time", table.design.unit).label,
        table: "clusters",
        clusterings: vec!["cluster".to_owned(), "pip".to_owned()],
        example: rows[(0..f.len()).max_by(|&a, &b| f[a].total_cmp(&f[b])).unwrap_or(0)],
    });
    Ok(page)
}

impl View<'_> {
    fn members(&self) -> usize {
        self.clusters.iter().map(|[_, members]| members.len()).sum()
    }

    fn findings(&self) -> Vec<String> {
        let Analysis { prepared, courses, scree, .. } = self.analysis;
        let (rows, members) = (courses.rows.len(), self.members());
        let [elbow, silhouette, gap] =
            [Count::Elbow, Count::Silhouette, Count::Gap].map(|rule| scree.choose(rule));
        let mut findings = vec![
            format!(
                "{rows} of the {} were divided into {} by the shape of their time course. The elbow \
                 suggests {elbow}, the silhouette {silhouette} and the gap statistic {gap}.",
                count(prepared.table.ids.len(), "feature"),
                count(self.clusters.len(), "cluster")
            ),
            format!(
                "{members} of them ({}) follow their cluster closely enough to count as members of \
                 its signature, with a posterior inclusion probability (PIP) above {MEMBER_PIP}.",
                percent(members as f64 / rows as f64)
            ),
        ];
        for ([rows, members], number) in self.clusters.iter().zip(1..=6) {
            let mean = self.shapes.mean(rows);
            let mut points = self.shapes.points(mean.view());
            points.sort_by(|a, b| a[1].total_cmp(&b[1]));
            let [low, high] =
                [0, points.len() - 1].map(|at| duration(points[at][0], self.shapes.unit));
            findings.push(format!(
                "Cluster {number} is highest at time {high} and lowest at {low}. It has {} and {}.",
                count(rows.len(), "feature"),
                count(members.len(), "member")
            ));
        }
        findings
    }

    fn add_methods(&self, page: &mut Page) {
        let Options { preprocess, min_fold_change, within, denoise, method, as_published, .. } =
            &self.analysis.options;
        page.methods.push(prose::preparation(preprocess));
        let fold = min_fold_change.map(|fold| format!("changed less than {fold}-fold"));
        let bounds = within.first().map(|_| "were outside the bounds in the parameters".to_owned());
        page.methods.extend(
            fold.into_iter()
                .chain(bounds)
                .map(|why| format!("Features that {why} were set aside.")),
        );
        let method = match method {
            Method::KMeans => "k-means (the best of 25 starts)".to_owned(),
            Method::Hierarchical { metric, linkage } => {
                format!(
                    "hierarchical clustering ({})",
                    list([word(metric), word(linkage) + " linkage"])
                )
            }
        };
        let null = match as_published {
            true => "denoised profiles that were resampled",
            false => "profiles whose samples were shuffled before denoising",
        };
        let sentence = format!(
            "Following CV.Signature.TCP (Chung et al. 2020), replicate means were z-scored, {}, \
             z-scored again and divided into {} by {method}. Numbers of clusters were compared by the \
             sum of squares, the silhouette and the gap statistic (Tibshirani et al. 2001). Membership \
             was tested by the jackstraw, against {} {null}. Features with a posterior inclusion \
             probability above {MEMBER_PIP} (for a null share of {}) were taken as members.",
            denoised(denoise),
            count(self.clusters.len(), "cluster"),
            self.analysis.membership.nulls,
            number(self.analysis.membership.null_share, 2)
        );
        page.add_method(sentence, &[CHUNG, JACKSTRAW, TIBSHIRANI]);
    }
}

fn denoised(&Denoising { method, df, rank }: &Denoising) -> String {
    match (method, df) {
        (Denoise::None, _) => "completed from a smoothing spline where they had gaps".to_owned(),
        (Denoise::Spline, Df::Fixed(df)) => {
            format!(
                "denoised by a cubic smoothing spline with {} degrees of freedom",
                number(df, 3)
            )
        }
        (Denoise::Spline, _) => "denoised by a cross-validated cubic smoothing spline".to_owned(),
        _ => {
            let (components, method) = (count(rank.unwrap_or(0), "component"), word(method));
            format!("denoised by keeping {components} ({})", method.to_uppercase())
        }
    }
}
