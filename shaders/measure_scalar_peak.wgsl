// f32 multiply-adds with no memory traffic, to measure the device's peak rate.
// Each thread does 128 per iteration. Dispatch: any. Loop bound: iteration_count.

var<immediate> iteration_count: u32;

@group(0) @binding(0) var<storage, read_write> values: array<vec4f>;

fn multiply_add(sums: mat4x4f, a: vec4f) -> mat4x4f {
    return mat4x4f(fma(sums[0], a, a), fma(sums[1], a, a), fma(sums[2], a, a), fma(sums[3], a, a));
}

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    let a = values[thread];
    var sums = mat4x4f(a, a + 1.0, a + 2.0, a + 3.0);
    for (var iteration = 0u; iteration < iteration_count; iteration++) {
        sums = multiply_add(multiply_add(multiply_add(multiply_add(sums, a), a), a), a);
        sums = multiply_add(multiply_add(multiply_add(multiply_add(sums, a), a), a), a);
    }
    values[256u + thread] = sums[0] + sums[1] + sums[2] + sums[3];
}
