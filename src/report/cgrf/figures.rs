//! CGRF's figures.

use std::f64::consts::TAU;

use ndarray::aview1;
use plotters::style::Color;

use super::{View, is_significant};
use crate::pipeline::cgrf::{Role, Target};
use crate::regulation::{Edge, MAX_LFDR};
use crate::report::charts::{MAX_CLUSTERS, gap_curve, left_out, thinned};
use crate::report::figure::{
    Axis, BLACK, BLUE, Colour, Figure, GREY, Mark, ORANGE, Panel, Place, RED, Scale, Ticks,
};
use crate::report::prose::number;

pub(super) const TARGETS: &str = "figures/targets.svg";
pub(super) const REGULATORS: &str = "figures/regulators.svg";
pub(super) const NETWORK: &str = "figures/network.svg";
pub(super) const RANKING: &str = "figures/ranking.svg";
pub(super) const CLUSTERS: &str = "figures/clusters.svg";
pub(super) const GAP: &str = "figures/gap.svg";
const MAX_NODES: usize = 24;
const MAX_ARROWS: usize = 40;
const MAX_DOTS: usize = 500;

impl View<'_> {
    pub(super) fn figures(&self) -> Vec<Figure> {
        let gap = self.analysis.gap.as_ref().map(|gap| {
            let caption = "How much tighter each number of clusters is than in data without structure, \
                           with its standard error. The dashed line is the number used.";
            let panel = gap_curve(&gap.curve, self.analysis.clusters.centres.nrows());
            Figure::new(GAP, "Choosing the number of clusters", caption.to_owned(), vec![panel])
        });
        let figures =
            [self.templates(), self.regulators(), self.circle(), self.ranking(), self.clusters()];
        figures.into_iter().filter(|figure| !figure.panels.is_empty()).chain(gap).collect()
    }

    fn profile(&self, feature: usize) -> Vec<[f64; 2]> {
        thinned(&self.courses.points(self.courses.values.row(feature)), MAX_DOTS)
    }

    fn templates(&self) -> Figure {
        let panel = |target: &Target| {
            let profile = self.profile(target.feature);
            let line = match &target.smooth {
                Some(smooth) => thinned(&self.courses.points(aview1(&smooth.fitted)), MAX_DOTS),
                None => profile.clone(),
            };
            let radius = if profile.len() > 100 { 1.4 } else { 2.8 };
            let marks = vec![Mark::Dots(profile, BLACK, radius), Mark::Line(line, BLUE, 2.0)];
            self.courses.panel(self.id(target).to_owned(), marks)
        };
        let caption = "The smooth is the template that all features are compared with.".to_owned();
        let figure = Figure::new(
            TARGETS,
            "Target and smooth",
            caption,
            self.targets.iter().map(panel).collect(),
        );
        figure.in_grid().with_legend([("measured mean", BLACK), ("smooth", BLUE)])
    }

    fn regulators(&self) -> Figure {
        let mut panels = Vec::new();
        for target in self.targets {
            for edge in
                self.analysis.regulators(target).take(if self.targets.len() == 1 { 6 } else { 3 })
            {
                let source = self.analysis.nodes[edge.source as usize];
                let (name, lfdr) =
                    (&self.analysis.profiles.ids[source], number(edge.evidence.lfdr, 2));
                let title = match self.targets {
                    [_] => format!("{name}, lfdr {lfdr}"),
                    _ => format!("{name} → {}, lfdr {lfdr}", self.id(target)),
                };
                let lines = [(target.feature, BLACK, 1.0), (source, sign_colour(edge), 1.8)];
                let marks = lines.map(|(feature, colour, width)| {
                    Mark::Line(self.profile(feature), colour, width)
                });
                panels.push(self.courses.panel(title, marks.into()));
            }
        }
        let caption = format!(
            "The sources of the strongest edges into the target, which are significant only with an \
             lfdr below {MAX_LFDR}. A sign is that of the lagged association given all other selected \
             features, so it need not show in the profiles."
        );
        let figure = Figure::new(REGULATORS, "Top candidate regulators", caption, panels).in_grid();
        let legend = [("target", BLACK), ("source, positive", RED), ("source, negative", BLUE)];
        Figure { columns: figure.panels.len().min(3), height: 140.0, ..figure }.with_legend(legend)
    }

    /// The edges into the targets, then the strongest others, for as long as there is room.
    fn circle(&self) -> Figure {
        let analysis = self.analysis;
        let node_of =
            |target: &Target| analysis.nodes.partition_point(|&f| f < target.feature) as u32;
        let (mut nodes, mut edges) = (Vec::from_iter(self.targets.iter().map(node_of)), Vec::new());
        let each = (MAX_NODES / self.targets.len() - 1).min(6);
        let incoming =
            self.targets.iter().flat_map(|target| analysis.regulators(target).take(each));
        for edge in incoming.chain(analysis.network.reported().iter().take(2 * MAX_ARROWS)) {
            let new: Vec<_> =
                [edge.source, edge.target].into_iter().filter(|n| !nodes.contains(n)).collect();
            if nodes.len() + new.len() <= MAX_NODES
                && edges.len() < MAX_ARROWS
                && !edges.contains(&edge)
            {
                nodes.extend(new);
                edges.push(edge);
            }
        }
        // Seven steps at a time, neighbours in the list land apart, and their arrows have room.
        let step = if nodes.len() % 7 == 0 { 5 } else { 7 };
        let place = |node: u32| {
            let at =
                nodes.iter().position(|&known| known == node).unwrap_or(0) * step % nodes.len();
            let (sin, cos) = (TAU * (at as f64 + 0.25) / nodes.len() as f64).sin_cos();
            [-cos, sin]
        };
        let arrow = |edge: &&Edge| {
            let (opacity, width) = if is_significant(edge) { (1.0, 2.0) } else { (0.4, 1.0) };
            Mark::Arrow(
                [edge.source, edge.target].map(place),
                sign_colour(edge).mix(opacity),
                width,
            )
        };
        let mut marks: Vec<_> = edges.iter().rev().map(arrow).collect();
        for (at, &node) in nodes.iter().enumerate() {
            let (colour, radius) = if at < self.targets.len() { (BLACK, 8.0) } else { (GREY, 6.0) };
            let ([x, y], name) = (place(node), analysis.node_id(node as usize).to_owned());
            let side = if x < 0.0 { Place::Left } else { Place::Right };
            marks.push(Mark::Dots(vec![[x, y]], colour, radius));
            marks.push(Mark::Text([x + 0.05 * x.signum(), y * 1.06], name, BLACK, side));
        }
        let [x, y] = [1.9, 1.12]
            .map(|end| Axis { ticks: Ticks::Hidden, ..Axis::default() }.between(-end, end));
        let caption = format!(
            "The strongest edges into the target, and among the other selected features. An arrow \
             runs from a feature to one that it predicts a step later. Bold arrows are significant \
             (lfdr below {MAX_LFDR}): {} of the {} shown.",
            edges.iter().filter(|edge| is_significant(edge)).count(),
            edges.len()
        );
        let figure = Figure::new(NETWORK, "Network", caption, vec![Panel::new("", x, y, marks)]);
        Figure { height: 500.0, ..figure }.with_legend([
            ("target", BLACK),
            ("positive", RED),
            ("negative", BLUE),
        ])
    }

    fn ranking(&self) -> Figure {
        let roles = [
            (Role::No, "not selected", GREY),
            (Role::Core, "core", BLUE),
            (Role::Rescued, "rescued", ORANGE),
        ];
        let panel = |Target { ranking, cut, .. }: &Target, id: &str| {
            let last = ranking.order.iter().rposition(|&f| ranking.distances[f] <= cut.distance);
            let kept = last.map_or(0, |last| last + 1).min(cut.size());
            let ranked: Vec<_> =
                ranking.order.iter().copied().zip(1..).take((3 * kept).max(50)).collect();
            let ranked = thinned(&ranked, MAX_DOTS);
            let dots = roles.map(|(role, _, colour)| {
                let those = ranked.iter().filter(|(feature, _)| cut.roles[*feature] == role);
                let points =
                    those.map(|&(feature, rank)| [f64::from(rank), ranking.distances[feature]]);
                Mark::Dots(points.collect(), colour, 2.2)
            });
            let y = Axis::new(format!("Distance ({})", self.options.metric));
            let marks = dots.into_iter().chain([Mark::Cut(kept as f64 + 0.5)]).collect();
            Panel::new(id, Axis::whole("Rank"), y, marks)
        };
        let caption = "The features nearest the template. Left of the cut, those of the target's own \
                       cluster are the core, and the others are rescued.";
        let panels = self.targets.iter().map(|target| panel(target, self.id(target))).collect();
        let figure = Figure::new(RANKING, "Ranking and cut", caption.to_owned(), panels);
        figure.with_legend(roles.map(|(_, name, colour)| (name, colour)))
    }

    fn clusters(&self) -> Figure {
        let (clusters, scale) =
            (&self.analysis.clusters, Scale::sequential("Membership", [0.0, 1.0]));
        let panel = |(members, cluster): (&[u32], usize)| {
            let has_target = self.targets.iter().any(|t| members.contains(&(t.feature as u32)));
            let star = if has_target { " *" } else { "" };
            let title = format!("Cluster {} (n = {}){star}", cluster + 1, members.len());
            let colour = |feature| scale.colour(clusters.memberships[[feature, cluster]].into());
            self.courses.bundle(title, members, colour)
        };
        let panels = clusters.partition.members().iter().zip(0..MAX_CLUSTERS).map(panel).collect();
        let caption = format!(
            "Up to 50 features from each cluster, with the mean of all in black. * marks a target's \
             cluster.{}",
            left_out(clusters.partition.clusters())
        );
        Figure {
            scale: Some(scale),
            ..Figure::new(CLUSTERS, "Fuzzy clusters", caption, panels).in_grid()
        }
    }
}

fn sign_colour(edge: &Edge) -> Colour {
    if edge.partial_correlation > 0.0 { RED } else { BLUE }
}
