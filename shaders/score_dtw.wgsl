// Dynamic time warping with one pair per thread. It writes the block's scores for stored_tile.wgsl.
// Requires block.wgsl.
//
// A thread keeps a strip of HEIGHT points of x in registers and advances it along y. If x has
// several strips, the last totals of one strip pass to the next through `boundaries`.
// The host defines HEIGHT, IS_SQUARED, IS_BANDED, HAS_BOUNDARIES, REACH (the rows that a step can
// go back) and the pattern's STEPS. It also defines `load_strip`, `fill_column` and `get_total`,
// which unroll over the rows of a strip so that every array index is a constant.
// Dispatch: one workgroup per row and 128 columns. Loop bound: the length of y for each strip.

// Mirrors `DtwConfig` in src/engine/gpu/dtw.rs.
struct Config {
    window: u32,
    // This dispatch's first workgroup within the block, and its range of points of x.
    first_workgroup: u32,
    first_point: u32,
    end_point: u32,
}

// A move: the offsets of the cell that it continues, and of a cell whose cost it adds `weight` times.
struct Step {
    origin: vec2u,
    via: vec2u,
    weight: f32,
}

// By workgroup of the dispatch, then point of y, then row of the boundary, then thread.
@group(0) @binding(0) var<storage, read_write> boundaries: array<f32>;
@group(0) @binding(1) var<storage, read_write> scores: array<f32>;
@group(0) @binding(6) var<storage> rows: array<f32>;
@group(0) @binding(7) var<storage> columns: array<f32>;

// The total outside the grid. A shader compiler may assume that infinity never occurs.
const OUTSIDE = 1e37f;

// The totals at the current point of y and the two before. Entry h + 2 is row h of the strip.
var<private> totals: array<array<f32, HEIGHT + 2u>, 3>;
// Entry h + 1 is row h of the strip.
var<private> xs: array<f32, HEIGHT + 1u>;
// The current point of y and the one before.
var<private> ys: vec2f;
// The indices of the strip's first point of x, and of the current point of y.
var<private> strip_start: u32;
var<private> y_index: u32;
// The indices of the thread's first values in `rows`, `columns` and `boundaries`.
var<private> first_x: u32;
var<private> first_y: u32;
var<private> first_boundary: u32;

fn get_cost(h: u32, via: vec2u) -> f32 {
    let difference = xs[h + 1u - via.x] - ys[via.y];
    return select(abs(difference), difference * difference, IS_SQUARED);
}

fn apply_step(h: u32, step: Step) -> f32 {
    let total = totals[step.origin.y][h + 2u - step.origin.x];
    return select(total, total + step.weight * get_cost(h, step.via), step.weight > 0.0);
}

// Outside the band, the difference of the indices wraps around or is too large.
fn is_in_band(i: u32, j: u32) -> bool {
    let window = parameters.config.window;
    return !IS_BANDED || i + window - j <= 2u * window;
}

fn fill_cell(h: u32, is_origin: bool) {
    let minimum = min(min(apply_step(h, STEPS[0]), apply_step(h, STEPS[1])), apply_step(h, STEPS[2]));
    var total = get_cost(h, vec2(0u)) + select(minimum, 0.0, h == 0u && is_origin);
    if IS_BANDED {
        // The lower bound is the same in all threads, so a GPU computes it on its scalar unit.
        total = max(total, select(OUTSIDE, 0.0, is_in_band(strip_start + h, y_index)));
    }
    totals[0][h + 2u] = total;
}

fn load_row(h: u32) {
    xs[h + 1u] = rows[first_x + min(strip_start + h, parameters.block.sample_count.y - 1u) * TILE];
    totals[0][h + 2u] = OUTSIDE;
    totals[1][h + 2u] = OUTSIDE;
}

// The total `distance` rows above the strip.
fn load_boundary(j: u32, distance: u32) -> f32 {
    if HAS_BOUNDARIES && distance <= REACH && strip_start >= distance && is_in_band(strip_start - distance, j) {
        return boundaries[first_boundary + (j * REACH + distance - 1u) * TILE];
    }
    return OUTSIDE;
}

// The inputs of column j: its point of y, and the totals one and two rows above the strip.
fn load_column(j: u32) -> vec3f {
    return vec3(columns[first_y + j * TILE], load_boundary(j, 1u), load_boundary(j, 2u));
}

fn advance_column(inputs: vec3f, is_origin: bool) {
    ys = vec2(inputs.x, ys.x);
    totals[2] = totals[1];
    totals[1] = totals[0];
    totals[0][1] = inputs.y;
    totals[0][0] = inputs.z;
    fill_column(is_origin);
    if HAS_BOUNDARIES {
        let index = first_boundary + y_index * REACH * TILE;
        boundaries[index] = totals[0][HEIGHT + 1u];
        if REACH > 1u {
            boundaries[index + TILE] = totals[0][HEIGHT];
        }
    }
    y_index++;
}

fn process_strip() {
    xs[0] = rows[first_x + (max(strip_start, 1u) - 1u) * TILE];
    load_strip();
    totals[0][0] = OUTSIDE;
    totals[0][1] = OUTSIDE;
    totals[1][1] = OUTSIDE;
    let window = parameters.config.window;
    let end = min(parameters.block.sample_count.x, strip_start + HEIGHT + window);
    y_index = max(strip_start, window + 2u) - window - 2u;
    // One to four columns come first, so that the main loop has no remainder and no origin.
    let main_start = min(y_index + 1u + (end - y_index - 1u) % 4u, end);
    while y_index < main_start {
        advance_column(load_column(y_index), strip_start + y_index == 0u);
    }
    // A compiler moves the totals back to their registers once per iteration, not per column.
    while y_index < end {
        let inputs = mat4x3f(
            load_column(y_index),
            load_column(y_index + 1u),
            load_column(y_index + 2u),
            load_column(y_index + 3u),
        );
        advance_column(inputs[0], false);
        advance_column(inputs[1], false);
        advance_column(inputs[2], false);
        advance_column(inputs[3], false);
    }
}

@compute @workgroup_size(TILE)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let block = parameters.block;
    let config = parameters.config;
    let tiles_per_row = get_padded_width() / TILE;
    let row = (config.first_workgroup + workgroup.x) / tiles_per_row;
    let tile = vec2((config.first_workgroup + workgroup.x) % tiles_per_row, row / TILE);
    if !is_tile_required(tile) || get_tile_start(tile).x + thread >= block.end.x {
        return;
    }
    let series_index = get_series_index(tile) * 4u;
    first_x = series_index.y + row % TILE;
    first_y = series_index.x + thread;
    first_boundary = workgroup.x * block.sample_count.x * REACH * TILE + thread;

    for (strip_start = config.first_point; strip_start < config.end_point; strip_start += HEIGHT) {
        process_strip();
        if strip_start + HEIGHT >= block.sample_count.y {
            let total = get_total(block.sample_count.y - 1u - strip_start);
            scores[row * get_padded_width() + tile.x * TILE + thread] = -select(total, sqrt(total), IS_SQUARED);
        }
    }
}
