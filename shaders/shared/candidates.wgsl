// Shared by the kernels of selection, which run in this order: sample_maxima, select_cutoff,
// filter_candidates, trim_candidates.
//
// The rows whose candidate lists are resident form a partition. Cutoffs and counts are indexed by
// row of the partition. Lists are indexed by row of a row block, which has a buffer of its own.

// Mirrors `SelectionConfig` in src/engine/gpu/select/config.rs.
struct Config {
    // The first row of the partition, and of the row blocks of the tile's columns and rows.
    partition_start: u32,
    column_block_start: u32,
    row_block_start: u32,
    // Neighbours per row; 0 for none.
    k: u32,
    // The rank of the group maximum that is a row's cutoff, from 1; 0 lets every score pass.
    cutoff_rank: u32,
    // Candidates per row before trimming, and per row block after it.
    list_capacity: u32,
    trimmed_capacity: u32,
    pair_capacity: u32,
    // The score that a pair must reach to be listed.
    pair_cutoff: f32,
    // Twice the error bound: a score this far below the k-th best cannot be among the k best.
    margin: f32,
    // 1 if a pair is listed under its lower row only.
    is_symmetric: u32,
    padding: u32,
}

// Mirrors `Candidate` in src/engine/kernels.rs.
struct Candidate {
    column: u32,
    score: f32,
}

// Mirrors `GROUP_COUNT` in src/engine/sampling.rs.
const GROUP_COUNT = 64u;
// Above any score. A shader compiler may assume that infinity never occurs.
const MAX_SCORE = 1e38f;

// An integer that sorts as the score does.
fn encode_key(score: f32) -> u32 {
    let bits = bitcast<u32>(score);
    return bits ^ select(0xffffffffu, 0x80000000u, bits < 0x80000000u);
}

fn decode_key(key: u32) -> f32 {
    return bitcast<f32>(key ^ select(0x80000000u, 0xffffffffu, key < 0x80000000u));
}
