// Keeps the candidates that may be among a row's k best, so that few are read back. A row keeps
// none if a capacity was exceeded, or if its cutoff may have excluded one of the k best.
// Requires candidates.wgsl.
// Dispatch: one workgroup per row of the row block. Loop bound: 34 * list_capacity / 64.

var<immediate> config: Config;

@group(0) @binding(0) var<storage> cutoffs: array<f32>;
@group(0) @binding(1) var<storage> counts: array<u32>;
@group(0) @binding(2) var<storage> lists: array<Candidate>;
// The number of entries of `trimmed` that follow the ranges. It starts at zero.
@group(0) @binding(3) var<storage, read_write> trimmed_count: atomic<u32>;
// One (start, count) range per row, then (column, score bits) entries. Ranges count from the
// first entry.
@group(0) @binding(4) var<storage, read_write> trimmed: array<vec2u>;

const WG_SIZE = 64u;
// Indices in `sh_counts`, after those of the 32 bits of the search.
const RETAINED = 32u;
const WRITTEN = 33u;

var<workgroup> sh_counts: array<atomic<u32>, WG_SIZE>;
var<workgroup> sh_range: vec2u;

var<private> thread: u32;

// The number of scores in a list whose key is at least `min_key`. All threads must call it.
fn count_keys(first: u32, count: u32, min_key: u32, counter: u32) -> u32 {
    var matches = 0u;
    for (var slot = thread; slot < count; slot += WG_SIZE) {
        matches += u32(encode_key(lists[first + slot].score) >= min_key);
    }
    if matches > 0u {
        atomicAdd(&sh_counts[counter], matches);
    }
    workgroupBarrier();
    return atomicLoad(&sh_counts[counter]);
}

@compute @workgroup_size(WG_SIZE)
fn main(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroup_count: vec3u,
    @builtin(local_invocation_index) index: u32,
) {
    thread = index;
    let row = config.row_block_start - config.partition_start + workgroup.x;
    let first = workgroup.x * config.list_capacity;
    let count = min(counts[row], config.list_capacity);
    atomicStore(&sh_counts[thread], 0u);
    workgroupBarrier();

    // The k-th largest key, one bit at a time: the largest value that k keys reach.
    var kth_key = 0u;
    for (var bit = 0u; bit < 32u; bit++) {
        let trial_key = kth_key | (0x80000000u >> bit);
        kth_key = select(kth_key, trial_key, count_keys(first, count, trial_key, bit) >= config.k);
    }
    let cutoff = select(MAX_SCORE, decode_key(kth_key) - config.margin, count >= config.k);
    let retained_count = count_keys(first, count, encode_key(cutoff), RETAINED);

    if thread == 0u {
        sh_range = vec2(0u);
        if counts[row] <= config.list_capacity && cutoff >= cutoffs[row] {
            let start = atomicAdd(&trimmed_count, retained_count);
            if start + retained_count <= config.trimmed_capacity {
                sh_range = vec2(start, retained_count);
            }
        }
        trimmed[workgroup.x] = sh_range;
    }
    let range = workgroupUniformLoad(&sh_range);
    for (var slot = thread; slot < count && range.y > 0u; slot += WG_SIZE) {
        let candidate = lists[first + slot];
        if encode_key(candidate.score) >= encode_key(cutoff) {
            let destination = workgroup_count.x + range.x + atomicAdd(&sh_counts[WRITTEN], 1u);
            trimmed[destination] = vec2(candidate.column, bitcast<u32>(candidate.score));
        }
    }
}
