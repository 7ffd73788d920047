// Scales rows of a block of vectors, before or after their product with the adjacency matrix.
// Blocks are laid out as in combine_vectors.wgsl.
// Dispatch: one thread per cell, in rows of workgroups that each cover a tile of rows.

// Mirrors `ScaleConfig` in src/engine/gpu/vectors.rs.
struct Config {
    // Values per row of a block.
    width: u32,
    first_row: u32,
    // 0 to scale `vectors`. Otherwise `sums` is scaled, and this is its padded row count.
    sum_stride: u32,
}

var<immediate> config: Config;

// For each row: the scale, and the weight of its self-loop.
@group(0) @binding(0) var<storage> scales: array<vec2f>;
@group(0) @binding(1) var<storage> vectors: array<f32>;
// A panel's product, by vector and then by row from `first_row`.
@group(0) @binding(2) var<storage> sums: array<f32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

const TILE = 128u;

@compute @workgroup_size(TILE)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let offset = (workgroup.y * config.width + workgroup.x) * TILE + thread;
    let index = config.first_row * config.width + offset;
    let scale = scales[index / config.width];
    if config.sum_stride == 0u {
        output[index] = scale.x * vectors[index];
    } else {
        let sum = sums[offset % config.width * config.sum_stride + offset / config.width];
        output[index] = scale.x * sum + scale.y * vectors[index];
    }
}
