// Writes scores or weights to a row-major matrix. A power of 0 leaves the scores as they are.
// Requires a tile and soft_threshold.wgsl.

@group(0) @binding(0) var<storage, read_write> matrix: array<vec4f>;

fn consume(row: u32, column: u32, scores: vec4f) {
    let config = parameters.config;
    var cells = scores;
    if config.rule.power > 0.0 {
        cells = compute_weights(config.rule, scores);
    }
    matrix[((row - config.origin.y) * config.row_stride + column - config.origin.x) / 4u] = cells;
}

fn process_tile(tile: vec2u) {
    compute_tile(tile, 0u, parameters.block.sample_count.y);
}
