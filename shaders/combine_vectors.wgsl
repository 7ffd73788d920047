// Adds the product of a block of vectors and a small matrix to another block. A block is
// row-major, and padded with zeros. Dispatch: one thread per four output cells, in rows of
// workgroups that each cover a tile of rows. Loop bound: input_width.

// Mirrors `WidthsConfig` in src/engine/gpu/vectors.rs. Widths count vec4f.
struct Config {
    input_width: u32,
    output_width: u32,
}

var<immediate> config: Config;

@group(0) @binding(0) var<storage> input: array<vec4f>;
// Row-major, with a row for each input vector.
@group(0) @binding(1) var<storage> coefficients: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> output: array<vec4f>;

const TILE = 128u;

@compute @workgroup_size(TILE)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let width = config.output_width;
    let index = (workgroup.y * width + workgroup.x) * TILE + thread;
    var sums = output[index];
    for (var quad = 0u; quad < config.input_width; quad++) {
        let first = 4u * quad * width + index % width;
        let factors = mat4x4f(
            coefficients[first],
            coefficients[first + width],
            coefficients[first + 2u * width],
            coefficients[first + 3u * width],
        );
        sums += factors * input[index / width * config.input_width + quad];
    }
    output[index] = sums;
}
