// The block of the score matrix that one dispatch covers, in tiles of 128 x 128 scores.
// In every vec2u, x is the column and y is the row. The score of a distance is its negative.
//
// Series are stored by tile, then by sample, then by the tile's 128 series, and padded with zeros.

// Mirrors `BlockParameters` in src/engine/gpu/block.rs.
struct Block {
    // The first cell in the whole matrix, on a tile boundary, and the exclusive end.
    start: vec2u,
    end: vec2u,
    // The index of the first tile within the buffer of series.
    first_tile: vec2u,
    // Samples per series, without and with padding.
    sample_count: vec2u,
    depth: vec2u,
    // 1 if the rows and the columns are the same table.
    is_self_comparison: u32,
    // 1 if the tiles left of the diagonal are skipped.
    is_upper_only: u32,
}

// Each kernel defines its own `Config`.
struct Parameters {
    block: Block,
    config: Config,
}

var<immediate> parameters: Parameters;

const TILE = 128u;
// Tile rows whose workgroups are launched together, so that they share columns in the cache.
// Mirrors `TILE_ROWS_PER_GROUP` in src/engine/gpu/block.rs.
const TILE_ROWS_PER_GROUP = 8u;

// The tile of a workgroup, counted from the block's first tile.
fn get_tile(workgroup: vec3u) -> vec2u {
    return vec2(workgroup.y, workgroup.z * TILE_ROWS_PER_GROUP + workgroup.x);
}

// The first cell of a tile in the whole matrix.
fn get_tile_start(tile: vec2u) -> vec2u {
    return parameters.block.start + tile * TILE;
}

fn is_tile_required(tile: vec2u) -> bool {
    let start = get_tile_start(tile);
    return start.y < parameters.block.end.y && (parameters.block.is_upper_only == 0u || start.x >= start.y);
}

// The block's column count, padded to whole tiles.
fn get_padded_width() -> u32 {
    return (parameters.block.end.x - parameters.block.start.x + TILE - 1u) / TILE * TILE;
}

// The index of a tile's first vec4f in the buffers of series.
fn get_series_index(tile: vec2u) -> vec2u {
    return (parameters.block.first_tile + tile) * parameters.block.depth * (TILE / 4u);
}
