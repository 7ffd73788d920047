// Writes a panel of the adjacency matrix: the weights, with zeros on the diagonal and in the
// padding. Requires a tile and soft_threshold.wgsl.

// In the layout of block.wgsl. Each column is a series, and each row a sample.
@group(0) @binding(0) var<storage, read_write> panel: array<vec4f>;

fn consume(row: u32, column: u32, scores: vec4f) {
    let block = parameters.block;
    let config = parameters.config;
    let cell_columns = column + vec4(0u, 1u, 2u, 3u);
    let is_diagonal = (cell_columns == vec4(row)) & vec4(block.is_self_comparison == 1u);
    let is_padding = (cell_columns >= vec4(block.end.x)) | vec4(row >= block.end.y);
    let series = column - config.origin.x;
    let index = (series / TILE * config.row_stride + row) * TILE + series % TILE;
    panel[index / 4u] = select(compute_weights(config.rule, scores), vec4(0.0), is_diagonal | is_padding);
}

fn process_tile(tile: vec2u) {
    compute_tile(tile, 0u, parameters.block.sample_count.y);
}
