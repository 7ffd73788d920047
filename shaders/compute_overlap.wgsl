// Writes the topological overlap of two adjacency panels, which are the tile's rows and columns:
// ((a a)_ij + a_ij) / (min(k_i, k_j) + 1 - a_ij). Requires a tile of dot products.

// Mirrors `OverlapConfig` in src/engine/gpu/overlap.rs.
struct Config {
    // The cell at index 0 of `overlap`, and the first series of each panel.
    origin: vec2u,
    panel_start: vec2u,
    row_stride: u32,
}

@group(0) @binding(0) var<storage> row_degrees: array<f32>;
@group(0) @binding(1) var<storage> column_degrees: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> overlap: array<vec4f>;

// Terms per partial sum. In one long sum, f32 would lose the many small terms, and the truncation
// in tensor cores would accumulate.
const CHUNK = 512u;

var<private> first_term: u32;

fn consume(row: u32, column: u32, partial_sums: vec4f) {
    let block = parameters.block;
    let config = parameters.config;
    let index = ((row - config.origin.y) * config.row_stride + column - config.origin.x) / 4u;
    var cells = partial_sums;
    if first_term > 0u {
        cells += overlap[index];
    }
    if first_term + CHUNK >= block.sample_count.y {
        let series = vec2(column, row) - config.panel_start;
        let weights = columns[((series.x / TILE * block.depth.x + row) * TILE + series.x % TILE) / 4u];
        let degrees = min(vec4(row_degrees[series.y]), column_degrees[series.x / 4u]);
        cells = min((cells + weights) / (degrees + 1.0 - weights), vec4(1.0));
        cells = select(cells, vec4(1.0), column + vec4(0u, 1u, 2u, 3u) == vec4(row));
    }
    overlap[index] = cells;
}

fn process_tile(tile: vec2u) {
    let term_count = parameters.block.sample_count.y;
    for (first_term = 0u; first_term < term_count; first_term += CHUNK) {
        compute_tile(tile, first_term, min(first_term + CHUNK, term_count));
    }
}
