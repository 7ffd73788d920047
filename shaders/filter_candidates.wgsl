// Appends each score that reaches its row's cutoff to that row's list, and each that reaches
// `pair_cutoff` to one list of pairs. A count above the capacity indicates an overflow.
// If only the upper tiles are computed, a score is also tested against its column's cutoff.
// Requires a tile and candidates.wgsl. Loop bound: 64, beyond the tile's.

// Mirrors `Pair` in src/engine/gpu/select/pairs.rs.
struct Pair {
    row: u32,
    candidate: Candidate,
}

struct PairList {
    count: atomic<u32>,
    pairs: array<Pair>,
}

// Two views of one buffer.
@group(0) @binding(0) var<storage> cutoffs: array<f32>;
@group(0) @binding(1) var<storage> cutoff_vectors: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> row_lists: array<Candidate>;
@group(0) @binding(4) var<storage, read_write> column_lists: array<Candidate>;
@group(0) @binding(5) var<storage, read_write> pair_list: PairList;

// The pair count saturates here, so that it cannot wrap around.
const MAX_PAIR_COUNT = 0x80000000u;

// Whether this tile also represents its mirror image across the diagonal.
var<private> is_mirrored: bool;

fn append_pair(pair: Pair) {
    let slot = atomicAdd(&pair_list.count, 1u);
    if slot < parameters.config.pair_capacity {
        pair_list.pairs[slot] = pair;
    } else if slot >= MAX_PAIR_COUNT {
        atomicMin(&pair_list.count, MAX_PAIR_COUNT);
    }
}

fn append_cell(row: u32, column: u32, score: f32, row_cutoff: f32, column_cutoff: f32) {
    let block = parameters.block;
    let config = parameters.config;
    if row >= block.end.y || column >= block.end.x || (block.is_self_comparison == 1u && column == row) {
        return;
    }
    if score >= row_cutoff {
        let slot = atomicAdd(&counts[row - config.partition_start], 1u);
        if slot < config.list_capacity {
            row_lists[(row - config.row_block_start) * config.list_capacity + slot] = Candidate(column, score);
        }
    }
    if score >= column_cutoff {
        let slot = atomicAdd(&counts[column - config.partition_start], 1u);
        if slot < config.list_capacity {
            column_lists[(column - config.column_block_start) * config.list_capacity + slot] = Candidate(row, score);
        }
    }
    if score >= config.pair_cutoff && (config.is_symmetric == 0u || column > row) {
        append_pair(Pair(row, Candidate(column, score)));
    }
}

fn consume(row: u32, column: u32, scores: vec4f) {
    let config = parameters.config;
    var row_cutoff = MAX_SCORE;
    var column_cutoffs = vec4(MAX_SCORE);
    if config.k > 0u {
        row_cutoff = cutoffs[row - config.partition_start];
    }
    if is_mirrored {
        column_cutoffs = cutoff_vectors[(column - config.partition_start) / 4u];
    }
    let passes = scores >= min(column_cutoffs, vec4(min(row_cutoff, config.pair_cutoff)));
    if any(passes) {
        var lanes = dot(select(vec4(0u), vec4(1u, 2u, 4u, 8u), passes), vec4(1u));
        for (; lanes != 0u; lanes &= lanes - 1u) {
            let lane = firstTrailingBit(lanes);
            append_cell(row, column + lane, scores[lane], row_cutoff, column_cutoffs[lane]);
        }
    }
}

fn process_tile(tile: vec2u) {
    let start = get_tile_start(tile);
    is_mirrored = parameters.block.is_upper_only == 1u && start.x > start.y && parameters.config.k > 0u;
    compute_tile(tile, 0u, parameters.block.sample_count.y);
}
