// Computes a tile of scores in f32. Requires block.wgsl, and dot.wgsl or norm.wgsl.
//
// A kernel that uses a tile defines two functions. `process_tile(tile)` calls `compute_tile`, which
// passes each four adjacent cells of a row to `consume(row, column, scores)`, padding included.
// A given cell always goes to the same thread.
//
// Series pass through workgroup memory in coalesced loads. Each thread keeps 8 x 8 sums in
// registers, as four quadrants that are 64 cells apart.
// Dispatch: one workgroup per tile. Loop bound: sample_count / 8.

@group(0) @binding(6) var<storage> rows: array<vec4f>;
@group(0) @binding(7) var<storage> columns: array<vec4f>;

const WG_SIZE = 256u;
const HALF = TILE / 2u;

// In each quadrant, vector i holds the thread's row i at its four columns.
struct Quadrants {
    top_left: mat4x4f,
    top_right: mat4x4f,
    bottom_left: mat4x4f,
    bottom_right: mat4x4f,
}

// Eight samples of the tile's 128 series.
var<workgroup> sh_rows: array<vec4f, WG_SIZE>;
var<workgroup> sh_columns: array<vec4f, WG_SIZE>;

var<private> thread: u32;

// Four series of `sh_rows` or `sh_columns` at two consecutive samples.
struct Operands {
    first: vec4f,
    second: vec4f,
}

fn add_operands(sums: mat4x4f, a: Operands, b: Operands) -> mat4x4f {
    return add_terms(add_terms(sums, a.first, b.first), a.second, b.second);
}

// Two samples per quadrant at a time let a compiler fuse their maxima without extra registers.
fn add_samples(sums: Quadrants, sample: u32, position: vec2u) -> Quadrants {
    let index = sample * 32u + position;
    let top = Operands(sh_rows[index.y], sh_rows[index.y + 32u]);
    let left = Operands(sh_columns[index.x], sh_columns[index.x + 32u]);
    let top_left = add_operands(sums.top_left, top, left);
    let right = Operands(sh_columns[index.x + 16u], sh_columns[index.x + 48u]);
    let top_right = add_operands(sums.top_right, top, right);
    let bottom = Operands(sh_rows[index.y + 16u], sh_rows[index.y + 48u]);
    return Quadrants(
        top_left,
        top_right,
        add_operands(sums.bottom_left, bottom, left),
        add_operands(sums.bottom_right, bottom, right),
    );
}

fn consume_quadrant(start: vec2u, sums: mat4x4f) {
    let scores = convert_to_scores(sums);
    consume(start.y, start.x, scores[0]);
    consume(start.y + 1u, start.x, scores[1]);
    consume(start.y + 2u, start.x, scores[2]);
    consume(start.y + 3u, start.x, scores[3]);
}

// Sums over the samples from `first_sample`, a multiple of 16, up to `end_sample`.
fn compute_tile(tile: vec2u, first_sample: u32, end_sample: u32) {
    let position = vec2(thread % 16u, thread / 16u);
    var index = get_series_index(tile) + first_sample * 32u + thread;
    var next_rows = rows[index.y];
    var next_columns = columns[index.x];
    var sums: Quadrants;
    for (var sample = first_sample; sample < end_sample; sample += 8u) {
        workgroupBarrier();
        sh_rows[thread] = next_rows;
        sh_columns[thread] = next_columns;
        workgroupBarrier();
        // The arithmetic below hides the latency of this prefetch.
        if sample + 8u < end_sample {
            index += WG_SIZE;
            next_rows = rows[index.y];
            next_columns = columns[index.x];
        }
        sums = add_samples(add_samples(sums, 0u, position), 2u, position);
        sums = add_samples(add_samples(sums, 4u, position), 6u, position);
    }
    let start = get_tile_start(tile) + position * 4u;
    consume_quadrant(start, sums.top_left);
    consume_quadrant(start + vec2(HALF, 0u), sums.top_right);
    consume_quadrant(start + vec2(0u, HALF), sums.bottom_left);
    consume_quadrant(start + HALF, sums.bottom_right);
}

@compute @workgroup_size(WG_SIZE)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) index: u32) {
    thread = index;
    if is_tile_required(get_tile(workgroup)) {
        process_tile(get_tile(workgroup));
    }
}
