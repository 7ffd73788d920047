// Fragment products with no memory traffic, to measure the peak rate of the tensor cores.
// Each subgroup does four per iteration. The host's definitions are those of cooperative_tile.wgsl.
// Dispatch: any. Loop bound: iteration_count.

var<immediate> iteration_count: u32;

@group(0) @binding(0) var<storage, read_write> values: array<vec4f>;

var<workgroup> sh_operands: array<vec4h, 256>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    sh_operands[thread] = vec4h(values[thread]);
    workgroupBarrier();
    let top = coopLoad<RowFragment>(&sh_operands[0], 4u);
    let bottom = coopLoad<RowFragment>(&sh_operands[64], 4u);
    let left = coopLoadT<ColumnFragment>(&sh_operands[128], 4u);
    let right = coopLoadT<ColumnFragment>(&sh_operands[192], 4u);
    var sums: array<SumFragment, 4>;
    for (var iteration = 0u; iteration < iteration_count; iteration++) {
        sums[0] = coopMultiplyAdd(top, left, sums[0]);
        sums[1] = coopMultiplyAdd(top, right, sums[1]);
        sums[2] = coopMultiplyAdd(bottom, left, sums[2]);
        sums[3] = coopMultiplyAdd(bottom, right, sums[3]);
    }
    let total = sums[0] + sums[1] + sums[2] + sums[3];
    let destination = 256u;
    let stride = 4u;
    coopStoreT(total, &values[destination], stride);
}
