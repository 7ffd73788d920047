//! A dendrogram over bars of module colours. It is drawn on a grid of pixels, where lines that
//! coincide become one, so its size does not grow with the number of leaves.

use std::collections::HashSet;

use super::colour;
use crate::cluster::Tree;
use crate::pipeline::modules::Analysis;
use crate::report::figure::{Axis, BLACK, Figure, Mark, Panel, Place, Ticks};
use crate::report::prose::number;

pub(super) const FILE: &str = "figures/dendrogram.svg";
/// The grid. The tree stands on its row 0, and the bars lie below that.
const COLUMNS: usize = 800;
const ROWS: usize = 260;
/// How far a leaf hangs below its join, in rows.
const HANG: usize = 6;

pub(super) fn figure(analysis: &Analysis) -> Figure {
    let (merges, places) = (&analysis.tree.merges, places(&analysis.tree));
    let [low, high] = [0, merges.len() - 1].map(|at| f64::from(merges[at].height));
    let span = (high - low).max(1e-6);
    let row = |height: f64| HANG as f64 + (height - low) / span * (ROWS - HANG) as f64;
    let mut marks = lines(&analysis.tree, &places, row);

    let labels = analysis.labels();
    marks.extend(bar(&branch_labels(analysis, &labels), &places, -16.0));
    marks.extend(bar(&labels, &places, -38.0));
    marks.extend(numbers(analysis, &places, -58.0));

    let step = 10_f64.powf((span / 2.5).log10().floor());
    let step = [step, 2.0 * step, 5.0 * step].into_iter().find(|s| span / s <= 7.0).unwrap_or(step);
    let heights = ((low / step).ceil() as i32..).map(|at| f64::from(at) * step);
    let heights = heights.take_while(|&height| height <= high).map(|h| (row(h), number(h, 6)));
    let bars = [(-38.0, "Modules".to_owned()), (-16.0, "Branches".to_owned())];
    let ticks = Ticks::Named(bars.into_iter().chain(heights).collect());
    let y =
        Axis { ticks, ..Axis::new("1 − topological overlap") }.between(-66.0, ROWS as f64 + 2.0);
    let x = Axis { ticks: Ticks::Hidden, ..Axis::new("Features") }.between(0.0, COLUMNS as f64);
    let caption = "Every clustered feature is a leaf. The upper bar shows the branches that were cut \
                   from the tree, and the lower the modules that pruning and merging made of them. \
                   Pale grey is in none.";
    let panels = vec![Panel::new("", x, y, marks)];
    Figure { height: 328.0, ..Figure::new(FILE, "Dendrogram", caption.to_owned(), panels) }
}

/// For each row, its branch. A module's largest branch has its number, and so its colour.
fn branch_labels(analysis: &Analysis, modules: &[Option<usize>]) -> Vec<Option<usize>> {
    let mut by_size: Vec<_> = analysis.branches.iter().collect();
    by_size.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
    let (mut labels, mut taken) = (vec![None; modules.len()], HashSet::new());
    for (rows, spare) in by_size.into_iter().zip(analysis.modules.len()..) {
        let own = rows.iter().find_map(|&row| modules[row]).filter(|&module| taken.insert(module));
        rows.iter().for_each(|&row| labels[row] = own.or(Some(spare)));
    }
    labels
}

/// Where each node stands, from 0 to [`COLUMNS`].
fn places(tree: &Tree) -> Vec<f64> {
    let leaves = tree.merges.len() + 1;
    let size = |node: usize| node.checked_sub(leaves).map_or(1, |at| tree.merges[at].size);
    let mut firsts = vec![0; 2 * leaves - 1];
    for (at, merge) in tree.merges.iter().enumerate().rev() {
        let ([left, right], first) = (merge.nodes, firsts[leaves + at]);
        (firsts[left], firsts[right]) = (first, first + size(left));
    }
    let place = |&first: &usize| (first as f64 + 0.5) / leaves as f64 * COLUMNS as f64;
    let mut places: Vec<_> = firsts[..leaves].iter().map(place).collect();
    for merge in &tree.merges {
        places.push(places[merge.nodes[0]].midpoint(places[merge.nodes[1]]));
    }
    places
}

fn lines(tree: &Tree, places: &[f64], row: impl Fn(f64) -> f64) -> Vec<Mark> {
    let leaves = tree.merges.len() + 1;
    let level = |at: usize| row(tree.merges[at].height.into()).round() as usize;
    // Each is the column or row that it lies in, then its start and its end.
    let (mut upright, mut across) = (Vec::new(), Vec::new());
    for (at, merge) in tree.merges.iter().enumerate() {
        let (top, [left, right]) = (level(at), merge.nodes.map(|node| places[node] as usize));
        across.extend((right > left).then_some([top, left, right]));
        for (node, column) in merge.nodes.into_iter().zip([left, right]) {
            upright.push([column, node.checked_sub(leaves).map_or(top - HANG, level), top]);
        }
    }
    let line = |ends: [[usize; 2]; 2]| {
        Mark::Line(ends.map(|[x, y]| [x as f64 + 0.5, y as f64]).to_vec(), BLACK, 0.8)
    };
    let upright = united(upright).map(|[x, from, to]| line([[x, from], [x, to]]));
    upright.chain(united(across).map(|[y, from, to]| line([[from, y], [to, y]]))).collect()
}

/// Joins the stretches of a column or row that touch.
fn united(mut stretches: Vec<[usize; 3]>) -> impl Iterator<Item = [usize; 3]> {
    stretches.sort_unstable();
    stretches.dedup_by(|next, kept| {
        let touches = next[0] == kept[0] && next[1] <= kept[2];
        kept[2] = if touches { kept[2].max(next[2]) } else { kept[2] };
        touches
    });
    stretches.into_iter().filter(|[_, from, to]| from < to)
}

/// The colours of the leaves, of an even sample of them if there are more than columns.
fn bar(labels: &[Option<usize>], places: &[f64], middle: f64) -> Vec<Mark> {
    let mut leaves: Vec<_> = (0..labels.len()).collect();
    leaves.sort_by(|&a, &b| places[a].total_cmp(&places[b]));
    let label = |column: usize| labels[leaves[(2 * column + 1) * leaves.len() / (2 * COLUMNS)]];
    let columns: Vec<_> = (0..COLUMNS).collect();
    let block = |run: &[usize]| {
        let corners = [[run[0] as f64, middle - 9.0], [(run[0] + run.len()) as f64, middle + 9.0]];
        Mark::Block(corners, colour(label(run[0])))
    };
    columns.chunk_by(|&a, &b| label(a) == label(b)).map(block).collect()
}

/// Each module's number under its median leaf, unless a larger module's is there.
fn numbers(analysis: &Analysis, places: &[f64], y: f64) -> Vec<Mark> {
    let (mut taken, mut marks) = (Vec::<f64>::new(), Vec::new());
    for (module, number) in analysis.modules.iter().zip(1..) {
        let mut own: Vec<_> = module.rows.iter().map(|&row| places[row]).collect();
        let (_, &mut x, _) = own.select_nth_unstable_by(module.rows.len() / 2, f64::total_cmp);
        if taken.iter().all(|other| (x - other).abs() > 20.0) {
            taken.push(x);
            marks.push(Mark::Text([x, y], usize::to_string(&number), BLACK, Place::Centre));
        }
    }
    marks
}
