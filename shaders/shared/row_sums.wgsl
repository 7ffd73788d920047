// Sums over the weights of each series of an adjacency panel, in chunks of 1,024 terms.
// Each thread keeps 16 outputs for four series. A kernel defines
// `add_term(sums, weights, term, output_group)`.
// Dispatch: x is the group of 16 outputs, y each two tiles, z the chunk. Loop bound: 256.

// Mirrors `RowSumsConfig` in src/engine/gpu/adjacency.rs.
struct Config {
    // The panel's tiles and depth, both with padding.
    tile_count: u32,
    depth: u32,
    output_group_count: u32,
    // The first chunk of this dispatch.
    first_chunk: u32,
}

var<immediate> config: Config;

@group(0) @binding(0) var<storage> panel: array<vec4f>;
// By chunk, then output, then series.
@group(0) @binding(1) var<storage, read_write> partial_sums: array<vec4f>;

// Mirrors `TERMS_PER_CHUNK` in src/engine/gpu/adjacency.rs.
const CHUNK = 1024u;

// Vector i of matrix m is output 4 m + i.
alias Sums = array<mat4x4f, 4>;

fn store_outputs(index: u32, sums: mat4x4f) {
    let stride = config.tile_count * 32u;
    partial_sums[index] = sums[0];
    partial_sums[index + stride] = sums[1];
    partial_sums[index + 2u * stride] = sums[2];
    partial_sums[index + 3u * stride] = sums[3];
}

@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let quad = workgroup.y * 64u + thread;
    let stride = config.tile_count * 32u;
    if quad >= stride {
        return;
    }
    let chunk = config.first_chunk + workgroup.z;
    var index = (quad / 32u * config.depth + chunk * CHUNK) * 32u + quad % 32u;
    var sums: Sums;
    for (var term = chunk * CHUNK; term < min((chunk + 1u) * CHUNK, config.depth); term += 4u) {
        let weights = mat4x4f(panel[index], panel[index + 32u], panel[index + 64u], panel[index + 96u]);
        sums = add_term(add_term(sums, weights[0], term, workgroup.x), weights[1], term + 1u, workgroup.x);
        sums = add_term(add_term(sums, weights[2], term + 2u, workgroup.x), weights[3], term + 3u, workgroup.x);
        index += 128u;
    }
    let first = (chunk * config.output_group_count + workgroup.x) * 16u * stride + quad;
    store_outputs(first, sums[0]);
    store_outputs(first + 4u * stride, sums[1]);
    store_outputs(first + 8u * stride, sums[2]);
    store_outputs(first + 12u * stride, sums[3]);
}
