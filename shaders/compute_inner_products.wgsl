// The inner products of two blocks of vectors over each tile of rows, for add_partial_sums.wgsl.
// Blocks are laid out as in combine_vectors.wgsl. Requires dot.wgsl.
// Dispatch: one workgroup per 16 x 16 products and per tile, one thread per 4 x 4. Loop bound: 128.

// Mirrors `WidthsConfig` in src/engine/gpu/vectors.rs. Widths count vec4f.
struct Config {
    input_width: u32,
    output_width: u32,
}

var<immediate> config: Config;

// The product has a row for each vector of `left`, and a column for each of `right`.
@group(0) @binding(0) var<storage> left: array<vec4f>;
@group(0) @binding(1) var<storage> right: array<vec4f>;
// By tile, then row-major.
@group(0) @binding(2) var<storage, read_write> partial_sums: array<vec4f>;

const TILE = 128u;

@compute @workgroup_size(4, 4)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let width = config.output_width;
    var sums: mat4x4f;
    for (var row = thread.z * TILE; row < (thread.z + 1u) * TILE; row++) {
        sums = add_terms(sums, left[row * config.input_width + thread.y], right[row * width + thread.x]);
    }
    let first = 4u * (thread.z * config.input_width + thread.y) * width + thread.x;
    partial_sums[first] = sums[0];
    partial_sums[first + width] = sums[1];
    partial_sums[first + 2u * width] = sums[2];
    partial_sums[first + 3u * width] = sums[3];
}
