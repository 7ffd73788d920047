// Writes the block's correlations over the samples that each pair shares, for stored_tile.wgsl.
// A pair whose f32 result is unreliable is listed, and the host scores it in f64.
// Requires block.wgsl and dot.wgsl.
// Dispatch: 2 x 2 workgroups per tile, 4 x 4 pairs per thread. Loop bound: sample_count + 20.

// Mirrors `PairwiseConfig` in src/engine/gpu/pairwise.rs.
struct Config {
    // 1 to centre the rows on the samples that they share, else 0.
    centring: f32,
}

@group(0) @binding(0) var<storage, read_write> scores: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> unreliable_count: atomic<u32>;
// Indices of f32 cells in `scores`.
@group(0) @binding(2) var<storage, read_write> unreliable_cells: array<u32>;
@group(0) @binding(6) var<storage> rows: array<vec4f>;
@group(0) @binding(7) var<storage> columns: array<vec4f>;

// Mirrors `MISSING` in src/engine/gpu/series.rs.
const MISSING = 2.0;
// Mirrors `MIN_VARIANCE_FRACTION` in src/engine/correlation.rs.
const MIN_VARIANCE_FRACTION = 0.25;

// Sums over the shared samples, for 4 x 4 pairs.
struct Moments {
    n: mat4x4f,
    x: mat4x4f,
    y: mat4x4f,
    xx: mat4x4f,
    yy: mat4x4f,
    xy: mat4x4f,
}

fn write_row(offset: vec2u, sums: Moments, i: u32) {
    let centring = parameters.config.centring / max(sums.n[i], vec4(1.0));
    let x_variance = sums.xx[i] - sums.x[i] * sums.x[i] * centring;
    let y_variance = sums.yy[i] - sums.y[i] * sums.y[i] * centring;
    let covariance = sums.xy[i] - sums.x[i] * sums.y[i] * centring;
    let is_reliable = (sums.n[i] >= vec4(3.0))
        & (x_variance > MIN_VARIANCE_FRACTION * sums.xx[i] + 1e-15)
        & (y_variance > MIN_VARIANCE_FRACTION * sums.yy[i] + 1e-15);
    let r = covariance * inverseSqrt(max(x_variance * y_variance, vec4(1e-30)));
    let index = (offset.y + i) * get_padded_width() + offset.x;
    scores[index / 4u] = select(vec4(0.0), r, is_reliable);

    let size = parameters.block.end - parameters.block.start;
    let is_in_block = (offset.x + vec4(0u, 1u, 2u, 3u) < vec4(size.x)) & vec4(offset.y + i < size.y);
    var lanes = dot(select(vec4(0u), vec4(1u, 2u, 4u, 8u), is_in_block & !is_reliable), vec4(1u));
    for (; lanes != 0u; lanes &= lanes - 1u) {
        unreliable_cells[atomicAdd(&unreliable_count, 1u)] = index + firstTrailingBit(lanes);
    }
}

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let offset = thread.xy * 4u;
    if !is_tile_required(offset / TILE) {
        return;
    }
    var index = get_series_index(offset / TILE) + offset % TILE / 4u;
    var sums: Moments;
    for (var sample = 0u; sample < parameters.block.sample_count.y; sample++) {
        // 1 for a value within [-1, 1] and 0 for MISSING, in one instruction.
        let has_x = saturate(MISSING - rows[index.y]);
        let has_y = saturate(MISSING - columns[index.x]);
        let x = rows[index.y] * has_x;
        let y = columns[index.x] * has_y;
        sums.n = add_terms(sums.n, has_x, has_y);
        sums.x = add_terms(sums.x, x, has_y);
        sums.y = add_terms(sums.y, has_x, y);
        sums.xx = add_terms(sums.xx, x * x, has_y);
        sums.yy = add_terms(sums.yy, has_x, y * y);
        sums.xy = add_terms(sums.xy, x, y);
        index += TILE / 4u;
    }
    write_row(offset, sums, 0u);
    write_row(offset, sums, 1u);
    write_row(offset, sums, 2u);
    write_row(offset, sums, 3u);
}
