//! The signature pipeline's figures.

use super::View;
use crate::cluster::ScreePoint;
use crate::pipeline::signature::MEMBER_PIP;
use crate::report::charts::{self, MAX_CLUSTERS, choice, histogram, left_out};
use crate::report::figure::{Axis, BLACK, BLUE, Figure, GREY, Mark, Panel, Scale, Ticks};
use crate::report::prose::{number, percent};
use crate::stats::summary::median;

/// The files that only this page can make.
pub const FILES: [&str; 6] = [CLUSTERS, MEMBERS, HEAT_MAP, SCREE, TEST, DENOISING];
const CLUSTERS: &str = "figures/clusters.svg";
const MEMBERS: &str = "figures/members.svg";
const HEAT_MAP: &str = "figures/heat_map.svg";
const SCREE: &str = "figures/scree.svg";
const TEST: &str = "figures/p_values.svg";
const DENOISING: &str = "figures/denoising.svg";
/// The most rows and columns of the heat map.
const BANDS: usize = 160;
const COLUMNS: usize = 48;

impl View<'_> {
    pub(super) fn figures(&self) -> Vec<Figure> {
        let evidence = [self.heat_map(), self.scree(), self.test(), self.denoising()];
        [self.all_profiles()].into_iter().chain(self.member_profiles()).chain(evidence).collect()
    }

    /// A panel for each cluster's rows, or with `which` 1, its members.
    fn panels(&self, which: usize) -> Vec<Panel> {
        let colour = |row| if self.analysis.is_member(row) { BLUE } else { GREY };
        let panel = |(rows, number): (&[Vec<u32>; 2], usize)| {
            let title = format!("Cluster {number} (n = {})", rows[which].len());
            self.shapes.bundle(title, &rows[which], colour)
        };
        self.clusters.iter().zip(1..=MAX_CLUSTERS).map(panel).collect()
    }

    fn all_profiles(&self) -> Figure {
        let caption = format!(
            "The denoised profiles of up to 50 features from each cluster, and the mean of all.{}",
            left_out(self.clusters.len())
        );
        let figure =
            Figure::new(CLUSTERS, "Clusters before the PIP filter", caption, self.panels(0));
        figure.in_grid().with_legend([("member", BLUE), ("not a member", GREY), ("mean", BLACK)])
    }

    fn member_profiles(&self) -> Option<Figure> {
        let caption = format!("The same, for the features with a PIP above {MEMBER_PIP}.");
        let figure =
            Figure::new(MEMBERS, "Signatures after the PIP filter", caption, self.panels(1));
        (self.members() > 0)
            .then(|| figure.in_grid().with_legend([("member", BLUE), ("mean", BLACK)]))
    }

    fn heat_map(&self) -> Figure {
        let (times, p_values) = (self.shapes.times, &self.analysis.membership.p_values);
        let (band, step) = (p_values.len().div_ceil(BANDS), times.len().div_ceil(COLUMNS));
        let columns = times.len().div_ceil(step) as f64;
        let scale = Scale::diverging("Level (z-score)", 2.5);
        let (mut marks, mut borders, mut names, mut top) = (vec![], vec![], vec![], 0.0);
        for ([rows, _], number) in self.clusters.iter().zip(1..=MAX_CLUSTERS) {
            let mut rows = rows.clone();
            rows.sort_by(|&a, &b| p_values[a as usize].total_cmp(&p_values[b as usize]));
            names.push((top + rows.len() as f64 / 2.0, number.to_string()));
            for rows in rows.chunks(band) {
                let (mean, bottom) = (self.shapes.mean(rows).to_vec(), top + rows.len() as f64);
                for (cells, x) in mean.chunks(step).zip((0..).map(f64::from)) {
                    let colour = scale.colour(cells.iter().sum::<f64>() / cells.len() as f64);
                    marks.push(Mark::Block([[x - 0.5, top], [x + 0.5, bottom]], colour));
                }
                top = bottom;
            }
            borders.push(Mark::Line(vec![[-0.5, top], [columns - 0.5, top]], BLACK, 0.8));
        }
        marks.extend(borders);
        let label = Axis::time("Time point", self.shapes.unit).label;
        let x = Axis::named(&label, times.iter().step_by(step).map(|&time| number(time, 4)));
        let y = Axis { ticks: Ticks::Named(names), ..Axis::new("Cluster") }.between(top, 0.0);
        let mut caption = "Denoised profiles by cluster, the surest members first.".to_owned();
        if band > 1 {
            caption += &format!(" Each band is the mean of up to {band} features.");
        }
        caption += &left_out(self.clusters.len());
        let figure = Figure::new(HEAT_MAP, "Heat map", caption, vec![Panel::new("", x, y, marks)]);
        Figure { height: 420.0, scale: Some(scale), ..figure }
    }

    fn scree(&self) -> Figure {
        let (points, used) = (&self.analysis.scree.points, self.clusters.len());
        let panel = |label, measure: fn(&ScreePoint) -> f64| {
            let curve = points.iter().map(|point| [point.gap.clusters as f64, measure(point)]);
            choice(
                Axis::whole("Number of clusters"),
                Axis::new(label),
                curve.collect(),
                &[used as f64],
            )
        };
        let panels = vec![
            panel("Within-cluster sum of squares", |point| point.within),
            panel("Mean silhouette", |point| point.silhouette),
            charts::gap_curve(&Vec::from_iter(points.iter().map(|point| point.gap)), used),
        ];
        let caption =
            "Three measures of each number of clusters. The dashed line is the number used.";
        Figure::new(SCREE, "Choosing the number of clusters", caption.to_owned(), panels)
    }

    fn test(&self) -> Figure {
        let test = &self.analysis.membership;
        let mut p_values = histogram("p-value", [0.0, 1.0], test.p_values.iter().copied());
        let level = test.null_share * test.p_values.len() as f64 / 20.0;
        p_values.marks.push(Mark::Dashes(vec![[0.0, level], [1.0, level]], BLACK));
        let mut pips = histogram("PIP", [0.0, 1.0], test.pips.iter().copied());
        pips.marks.push(Mark::Cut(MEMBER_PIP));
        let caption = format!(
            "Features that belong to no cluster give flat p-values, at the dashed line; they are \
             taken to be {} of all. Members stand right of the cut in PIP.",
            percent(test.null_share)
        );
        Figure::new(TEST, "The test of membership", caption, vec![p_values, pips])
    }

    fn denoising(&self) -> Figure {
        let quality = &self.analysis.denoised.quality;
        let correlations = quality.iter().map(|row| row.correlation);
        let caption = format!(
            "How closely each denoised profile follows its measurements; the median correlation is \
             {:.2}. Near 1, little was removed; near 0, the feature is mostly noise or was smoothed \
             too much.",
            median(correlations.clone())
        );
        let differences = quality.iter().map(|row| row.mean_squared_difference);
        let panels = vec![
            histogram("Correlation of denoised with measured", [0.0, 1.0], correlations),
            histogram("Mean squared difference (z-scores)", [0.0, 1.0], differences),
        ];
        Figure::new(DENOISING, "Denoising", caption, panels)
    }
}
