// Sums the weights of an adjacency panel at each of `CANDIDATE_POWERS` in
// src/engine/soft_threshold.rs: 1 to 10, then 12 to 20 in steps of 2. Output 0 is the degree.
// Requires row_sums.wgsl.

fn add_term(sums: Sums, w: vec4f, term: u32, output_group: u32) -> Sums {
    let w2 = w * w;
    let w4 = w2 * w2;
    let w6 = w4 * w2;
    let w8 = w4 * w4;
    let w10 = w8 * w2;
    return Sums(
        sums[0] + mat4x4f(w, w2, w2 * w, w4),
        sums[1] + mat4x4f(w4 * w, w6, w6 * w, w8),
        sums[2] + mat4x4f(w8 * w, w10, w10 * w2, w10 * w4),
        sums[3] + mat4x4f(w10 * w6, w10 * w8, w10 * w10, vec4(0.0)),
    );
}
