// Computes a tile of dot products on tensor cores, with about the accuracy of f32. It has the
// interface of scalar_tile.wgsl. Requires block.wgsl, and operands within [-1, 1].
//
// Each operand is split into two f16 parts, x = high + low, and a product is
// low * high + high * low + high * high, summed in f32.
// The host defines SIDE (8 or 16), MAX_SUBGROUP_SIZE, and the SIDE x SIDE matrix types
// RowFragment, ColumnFragment and SumFragment.
// Dispatch: one workgroup per tile. Loop bound: 110 * sample_count / STEP.

@group(0) @binding(6) var<storage> rows: array<vec4f>;
@group(0) @binding(7) var<storage> columns: array<vec4f>;

// The tile is divided among this grid of subgroups, each with a grid of fragments.
const SUBGROUPS = vec2(4u, 2u);
const FRAGMENTS = TILE / SIDE / SUBGROUPS;
const WG_SIZE = SUBGROUPS.x * SUBGROUPS.y * MAX_SUBGROUP_SIZE;

// Samples per iteration, and the vectors that each thread loads for them from either side.
const STEP = 16u;
const LOAD_COUNT = STEP * TILE / 4u / WG_SIZE;
// Keeps the low parts of small operands above the subnormal range of f16.
const SCALE = 32768.0;
// Vectors per row of 128 values. The padding avoids bank conflicts.
const OPERAND_STRIDE = 34u;
const SCORE_STRIDE = 33u;
// The offset of the low parts from the high parts.
const LOW = STEP * OPERAND_STRIDE;

var<workgroup> sh_rows: array<vec4h, 2u * LOW>;
var<workgroup> sh_columns: array<vec4h, 2u * LOW>;
// One row of fragments of every subgroup. A fragment has no element access.
var<workgroup> sh_scores: array<vec4f, SUBGROUPS.y * SIDE * SCORE_STRIDE>;

var<private> thread: u32;
var<private> subgroup_position: vec2u;

// The high part is the first 11 significant bits, so it is exact in f16 in any rounding mode.
fn split_operands(operands: vec4f) -> array<vec4h, 2> {
    let scaled = operands * SCALE;
    let high = bitcast<vec4f>(bitcast<vec4u>(scaled) & vec4(0xffffe000u));
    return array(vec4h(high), vec4h(scaled - high));
}

fn stage_operands(index: u32, row_operands: vec4f, column_operands: vec4f) {
    let destination = index / 32u * OPERAND_STRIDE + index % 32u;
    let row_parts = split_operands(row_operands);
    let column_parts = split_operands(column_operands);
    sh_rows[destination] = row_parts[0];
    sh_rows[destination + LOW] = row_parts[1];
    sh_columns[destination] = column_parts[0];
    sh_columns[destination + LOW] = column_parts[1];
}

fn consume_fragment_row(tile: vec2u, fragment_row: u32) {
    for (var index = thread; index < SUBGROUPS.y * SIDE * 32u; index += WG_SIZE) {
        let row = index / 32u;
        let offset = vec2(index % 32u * 4u, (row / SIDE * FRAGMENTS.y + fragment_row) * SIDE + row % SIDE);
        let cell = get_tile_start(tile) + offset;
        consume(cell.y, cell.x, sh_scores[row * SCORE_STRIDE + index % 32u] / (SCALE * SCALE));
    }
}

fn compute_tile(tile: vec2u, first_sample: u32, end_sample: u32) {
    // The subgroup's first column and row, in vectors.
    let origin = subgroup_position * FRAGMENTS * SIDE / 4u;
    var index = get_series_index(tile) + first_sample * 32u + thread;
    var next_rows: array<vec4f, LOAD_COUNT>;
    var next_columns: array<vec4f, LOAD_COUNT>;
    for (var load = 0u; load < LOAD_COUNT; load++) {
        next_rows[load] = rows[index.y + load * WG_SIZE];
        next_columns[load] = columns[index.x + load * WG_SIZE];
    }

    var sums: array<array<SumFragment, FRAGMENTS.x>, FRAGMENTS.y>;
    for (var sample = first_sample; sample < end_sample; sample += STEP) {
        workgroupBarrier();
        for (var load = 0u; load < LOAD_COUNT; load++) {
            stage_operands(thread + load * WG_SIZE, next_rows[load], next_columns[load]);
        }
        workgroupBarrier();
        // The products below hide the latency of this prefetch.
        if sample + STEP < end_sample {
            index += STEP * 32u;
            for (var load = 0u; load < LOAD_COUNT; load++) {
                next_rows[load] = rows[index.y + load * WG_SIZE];
                next_columns[load] = columns[index.x + load * WG_SIZE];
            }
        }
        for (var k = 0u; k < STEP; k += SIDE) {
            var column_high: array<ColumnFragment, FRAGMENTS.x>;
            var column_low: array<ColumnFragment, FRAGMENTS.x>;
            for (var j = 0u; j < FRAGMENTS.x; j++) {
                let source = k * OPERAND_STRIDE + origin.x + j * SIDE / 4u;
                column_high[j] = coopLoadT<ColumnFragment>(&sh_columns[source], OPERAND_STRIDE);
                column_low[j] = coopLoadT<ColumnFragment>(&sh_columns[source + LOW], OPERAND_STRIDE);
            }
            for (var i = 0u; i < FRAGMENTS.y; i++) {
                let source = k * OPERAND_STRIDE + origin.y + i * SIDE / 4u;
                let row_high = coopLoad<RowFragment>(&sh_rows[source], OPERAND_STRIDE);
                let row_low = coopLoad<RowFragment>(&sh_rows[source + LOW], OPERAND_STRIDE);
                for (var j = 0u; j < FRAGMENTS.x; j++) {
                    var sum = coopMultiplyAdd(row_low, column_high[j], sums[i][j]);
                    sum = coopMultiplyAdd(row_high, column_low[j], sum);
                    sums[i][j] = coopMultiplyAdd(row_high, column_high[j], sum);
                }
            }
        }
    }

    for (var i = 0u; i < FRAGMENTS.y; i++) {
        workgroupBarrier();
        for (var j = 0u; j < FRAGMENTS.x; j++) {
            // naga 31 panics unless every argument of coopStoreT is bound with `let`.
            let sum = sums[i][j];
            let destination = subgroup_position.y * SIDE * SCORE_STRIDE + origin.x + j * SIDE / 4u;
            let stride = SCORE_STRIDE;
            coopStoreT(sum, &sh_scores[destination], stride);
        }
        workgroupBarrier();
        consume_fragment_row(tile, i);
    }
}

@compute @workgroup_size(WG_SIZE)
fn main(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_id) subgroup: u32,
) {
    thread = index;
    // If the driver chooses smaller subgroups, the extra ones repeat the work of others.
    subgroup_position = vec2(subgroup, subgroup / SUBGROUPS.x) % SUBGROUPS;
    if is_tile_required(get_tile(workgroup)) {
        process_tile(get_tile(workgroup));
    }
}
