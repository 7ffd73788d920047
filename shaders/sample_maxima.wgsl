// Divides each row's scores with the sampled columns into groups, and keeps each group's maximum.
// Requires a tile and candidates.wgsl.

// Keys, by row of the row block and then by group. They start at zero.
@group(0) @binding(0) var<storage, read_write> maxima: array<atomic<u32>>;

fn consume(row: u32, column: u32, scores: vec4f) {
    let halves = max(scores.xy, scores.zw);
    let index = (row - parameters.config.row_block_start) * GROUP_COUNT + column / 4u % GROUP_COUNT;
    atomicMax(&maxima[index], encode_key(max(halves.x, halves.y)));
}

fn process_tile(tile: vec2u) {
    compute_tile(tile, 0u, parameters.block.sample_count.y);
}
