//! The kernels, and the WGSL source of each: its own file after the shared files that it requires.

use crate::engine::{Norm, StepPattern};

/// A compute pipeline. Each is named after its file in `shaders/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kernel {
    AddNoise,
    WriteScores(Tile),
    SampleMaxima(Tile),
    SelectCutoff,
    FilterCandidates(Tile),
    TrimCandidates,
    WriteAdjacency(Tile),
    SumPowers,
    MultiplyVectors,
    AddPartialSums,
    ScaleVectors,
    CombineVectors,
    ComputeInnerProducts,
    ComputeOverlap(Tile),
    ScorePairwise,
    PatchScores,
    ScoreDtw(DtwShape),
    MeasureScalarPeak,
    MeasureCooperativePeak(FragmentShape),
}

/// How a kernel obtains a tile of scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Tile {
    /// Dot products in f32.
    Dot,
    /// Dot products on tensor cores.
    Cooperative(FragmentShape),
    Norm(Norm),
    /// Scores that another kernel has written.
    Stored,
}

/// The cooperative matrices of a device: square, with f16 operands and f32 sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FragmentShape {
    /// 8 or 16.
    pub side: u32,
    pub max_subgroup_size: u32,
}

/// What `shaders/score_dtw.wgsl` is specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct DtwShape {
    pub pattern: StepPattern,
    /// Points of x per strip.
    pub height: usize,
    pub is_banded: bool,
    /// Whether x has more than one strip.
    pub has_boundaries: bool,
}

macro_rules! wgsl {
    ($($file:literal),+) => {
        concat!($(include_str!(concat!("../../../shaders/", $file, ".wgsl"))),+)
    };
}

impl Kernel {
    pub fn get_source(self) -> String {
        let (prefix, body) = match self {
            Self::AddNoise => (String::new(), wgsl!("add_noise")),
            Self::WriteScores(tile) => {
                (tile.get_source(), wgsl!("shared/soft_threshold", "write_scores"))
            }
            Self::SampleMaxima(tile) => {
                (tile.get_source(), wgsl!("shared/candidates", "sample_maxima"))
            }
            Self::SelectCutoff => (String::new(), wgsl!("shared/candidates", "select_cutoff")),
            Self::FilterCandidates(tile) => {
                (tile.get_source(), wgsl!("shared/candidates", "filter_candidates"))
            }
            Self::TrimCandidates => (String::new(), wgsl!("shared/candidates", "trim_candidates")),
            Self::WriteAdjacency(tile) => {
                (tile.get_source(), wgsl!("shared/soft_threshold", "write_adjacency"))
            }
            Self::SumPowers => (String::new(), wgsl!("shared/row_sums", "sum_powers")),
            Self::MultiplyVectors => {
                (String::new(), wgsl!("shared/row_sums", "shared/dot", "multiply_vectors"))
            }
            Self::AddPartialSums => (String::new(), wgsl!("add_partial_sums")),
            Self::ScaleVectors => (String::new(), wgsl!("scale_vectors")),
            Self::CombineVectors => (String::new(), wgsl!("combine_vectors")),
            Self::ComputeInnerProducts => {
                (String::new(), wgsl!("shared/dot", "compute_inner_products"))
            }
            Self::ComputeOverlap(tile) => (tile.get_source(), wgsl!("compute_overlap")),
            Self::ScorePairwise => {
                (String::new(), wgsl!("shared/block", "shared/dot", "score_pairwise"))
            }
            Self::PatchScores => (String::new(), wgsl!("patch_scores")),
            Self::ScoreDtw(shape) => (shape.get_definitions(), wgsl!("shared/block", "score_dtw")),
            Self::MeasureScalarPeak => (String::new(), wgsl!("measure_scalar_peak")),
            Self::MeasureCooperativePeak(shape) => {
                (shape.get_definitions(), wgsl!("measure_cooperative_peak"))
            }
        };
        prefix + body
    }

    /// The variant's name, without its specialisation.
    pub fn get_name(self) -> String {
        format!("{self:?}").chars().take_while(|&character| character != '(').collect()
    }
}

impl Tile {
    fn get_source(self) -> String {
        match self {
            Self::Dot => wgsl!("shared/block", "shared/scalar_tile", "shared/dot").to_owned(),
            Self::Cooperative(shape) => {
                shape.get_definitions() + wgsl!("shared/block", "shared/cooperative_tile")
            }
            Self::Norm(norm) => {
                let files = wgsl!("shared/block", "shared/scalar_tile", "shared/norm");
                format!("const ORDER = {};\n{files}", norm as u8)
            }
            Self::Stored => wgsl!("shared/block", "shared/stored_tile").to_owned(),
        }
    }
}

impl FragmentShape {
    fn get_definitions(self) -> String {
        let Self { side, max_subgroup_size } = self;
        format!(
            "enable f16;
             enable wgpu_cooperative_matrix;
             const SIDE = {side}u;
             const MAX_SUBGROUP_SIZE = {max_subgroup_size}u;
             alias RowFragment = coop_mat{side}x{side}<f16, A>;
             alias ColumnFragment = coop_mat{side}x{side}<f16, B>;
             alias SumFragment = coop_mat{side}x{side}<f32, C>;\n"
        )
    }
}

impl DtwShape {
    fn get_definitions(self) -> String {
        let Self { pattern, height, is_banded, has_boundaries } = self;
        let (is_squared, reach) = (pattern.is_squared(), pattern.get_reach()[0]);
        let mut steps = pattern.get_steps();
        // The step from the cell just computed goes last, which shortens the dependency chain.
        steps.sort_by_key(|step| step.from == [1, 0]);
        let steps = steps.map(|step| {
            let ([a, b], [c, d]) = (step.from, step.via);
            format!("Step(vec2({a}u, {b}u), vec2({c}u, {d}u), {}f)", step.weight)
        });
        let unroll = |statement: &str| {
            (0..height).map(|h| statement.replace('#', &format!("{h}u"))).collect::<String>()
        };
        format!(
            "const HEIGHT = {height}u;
             const REACH = {reach}u;
             const IS_SQUARED = {is_squared};
             const IS_BANDED = {is_banded};
             const HAS_BOUNDARIES = {has_boundaries};
             const STEPS = array({});
             fn load_strip() {{ {} }}
             fn fill_column(is_origin: bool) {{ {} }}
             fn get_total(h: u32) -> f32 {{ var total = 0.0; {} return total; }}\n",
            steps.join(", "),
            unroll("load_row(#);"),
            unroll("fill_cell(#, is_origin);"),
            unroll("total = select(total, totals[0][# + 2u], h == #);"),
        )
    }
}
