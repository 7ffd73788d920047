//! Checks of the shaders that need no device.

use std::mem::offset_of;

use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::adjacency::{PartialSumsConfig, RowSumsConfig};
use super::block::BlockParameters;
use super::dtw::DtwConfig;
use super::kernel::Kernel::{self, *};
use super::kernel::{DtwShape, FragmentShape, Tile};
use super::overlap::OverlapConfig;
use super::pairwise::PairwiseConfig;
use super::scores::{ScoresConfig, WeightRule};
use super::select::config::SelectionConfig;
use super::select::pairs::Pair;
use super::series::NoiseConfig;
use super::vectors::{ScaleConfig, WidthsConfig};
use crate::engine::kernels::Candidate;
use crate::engine::{Norm, StepPattern};

const DTW: Kernel = ScoreDtw(DtwShape {
    pattern: StepPattern::SymmetricP1,
    height: 3,
    is_banded: true,
    has_boundaries: true,
});

fn parse_kernel(kernel: Kernel) -> naga::Module {
    let source = kernel.get_source();
    naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)))
}

/// Validates `kernel`, and translates it to SPIR-V.
fn assert_compiles(kernel: Kernel, capabilities: Capabilities) {
    let module = parse_kernel(kernel);
    let mut validator =
        Validator::new(ValidationFlags::all(), capabilities | Capabilities::IMMEDIATES);
    let info = validator.validate(&module).unwrap_or_else(|error| {
        panic!("{kernel:?}: {}", error.emit_to_string(&kernel.get_source()))
    });
    let options = naga::back::spv::Options { lang_version: (1, 5), ..Default::default() };
    naga::back::spv::write_vec(&module, &info, &options, None)
        .unwrap_or_else(|error| panic!("{kernel:?}: {error}"));
}

#[test]
fn scalar_kernels_compile_without_optional_features() {
    let standalone = [
        AddNoise,
        SelectCutoff,
        TrimCandidates,
        SumPowers,
        MultiplyVectors,
        AddPartialSums,
        ScaleVectors,
        CombineVectors,
        ComputeInnerProducts,
        ScorePairwise,
        PatchScores,
        DTW,
        MeasureScalarPeak,
    ];
    let consumers = [Tile::Dot, Tile::Norm(Norm::Cubic), Tile::Stored].map(|tile| {
        [WriteScores, SampleMaxima, FilterCandidates, WriteAdjacency].map(|kernel| kernel(tile))
    });
    for kernel in [&standalone, consumers.as_flattened(), &[ComputeOverlap(Tile::Dot)]].concat() {
        assert_compiles(kernel, Capabilities::empty());
    }
}

#[test]
fn cooperative_kernels_compile_for_both_fragment_sizes() {
    let capabilities =
        Capabilities::COOPERATIVE_MATRIX | Capabilities::SHADER_FLOAT16 | Capabilities::SUBGROUP;
    for (side, max_subgroup_size) in [(8, 8), (8, 64), (16, 32), (16, 64)] {
        let shape = FragmentShape { side, max_subgroup_size };
        for kernel in [SampleMaxima, FilterCandidates, ComputeOverlap] {
            assert_compiles(kernel(Tile::Cooperative(shape)), capabilities);
        }
        assert_compiles(MeasureCooperativePeak(shape), capabilities);
    }
}

#[test]
fn structs_have_the_same_layout_in_rust_and_wgsl() {
    /// `$name` is a struct of `$kernel`. If it is a `Config`, the kernel's immediates are the
    /// `$prefix` bytes and then the Rust struct, including its padding.
    macro_rules! assert_layout {
        ($kernel:expr, $name:literal, $prefix:expr, $rust:ty: $($field:ident),+) => {
            let module = parse_kernel($kernel);
            let (_, wgsl) = module.types.iter().find(|(_, wgsl)| wgsl.name.as_deref() == Some($name)).unwrap();
            let naga::TypeInner::Struct { members, span } = &wgsl.inner else { panic!($name) };
            let actual = members.iter().map(|member| (member.name.as_deref().unwrap(), member.offset as usize));
            assert_eq!(Vec::from_iter(actual), [$((stringify!($field), offset_of!($rust, $field))),+]);
            assert!(*span as usize <= size_of::<$rust>());
            let (_, immediates) = module.global_variables.iter().find(|(_, variable)| variable.space == naga::AddressSpace::Immediate).unwrap();
            let size = if $name == "Config" { module.types[immediates.ty].inner.size(module.to_ctx()) - $prefix } else { *span };
            assert_eq!(size as usize, size_of::<$rust>(), "{:?}", $kernel);
        };
    }
    let (filter, block) = (FilterCandidates(Tile::Dot), size_of::<BlockParameters>() as u32);
    assert_layout!(filter, "Block", 0, BlockParameters:
        start, end, first_tile, sample_count, depth, is_self_comparison, is_upper_only);
    assert_layout!(filter, "Config", block, SelectionConfig:
        partition_start, column_block_start, row_block_start, k, cutoff_rank, list_capacity,
        trimmed_capacity, pair_capacity, pair_cutoff, margin, is_symmetric, padding);
    assert_layout!(filter, "Candidate", 0, Candidate: column, score);
    assert_layout!(filter, "Pair", 0, Pair: row, candidate);
    assert_layout!(AddNoise, "Config", 0, NoiseConfig: key, sigma, first_row, sample_count, depth);
    assert_layout!(DTW, "Config", block, DtwConfig: window, first_workgroup, first_point, end_point);
    assert_layout!(ScorePairwise, "Config", block, PairwiseConfig: centring);
    for kernel in [WriteScores(Tile::Dot), WriteAdjacency(Tile::Dot)] {
        assert_layout!(kernel, "WeightRule", 0, WeightRule: sign, power);
        assert_layout!(kernel, "Config", block, ScoresConfig: rule, origin, row_stride);
    }
    assert_layout!(ComputeOverlap(Tile::Dot), "Config", block, OverlapConfig: origin, panel_start, row_stride);
    assert_layout!(SumPowers, "Config", 0, RowSumsConfig: tile_count, depth, output_group_count, first_chunk);
    assert_layout!(AddPartialSums, "Config", 0, PartialSumsConfig: chunk_count, chunk_len);
    assert_layout!(ScaleVectors, "Config", 0, ScaleConfig: width, first_row, sum_stride);
    for kernel in [CombineVectors, ComputeInnerProducts] {
        assert_layout!(kernel, "Config", 0, WidthsConfig: input_width, output_width);
    }
}
