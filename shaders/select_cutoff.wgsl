// Sets each row's cutoff from its group maxima. Requires candidates.wgsl.
// Dispatch: one workgroup per row of the row block, one thread per group. Loop bound: 64.

var<immediate> config: Config;

@group(0) @binding(0) var<storage> maxima: array<u32>;
@group(0) @binding(1) var<storage, read_write> cutoffs: array<f32>;

var<workgroup> sh_maxima: array<u32, GROUP_COUNT>;

@compute @workgroup_size(GROUP_COUNT)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) group: u32) {
    let key = maxima[workgroup.x * GROUP_COUNT + group];
    sh_maxima[group] = key;
    workgroupBarrier();

    var rank = 1u;
    for (var other = 0u; other < GROUP_COUNT; other++) {
        let other_key = sh_maxima[other];
        rank += u32(other_key > key || (other_key == key && other < group));
    }
    if rank == max(config.cutoff_rank, 1u) {
        let cutoff = select(decode_key(key) - config.margin, -MAX_SCORE, config.cutoff_rank == 0u);
        cutoffs[config.row_block_start - config.partition_start + workgroup.x] = cutoff;
    }
}
