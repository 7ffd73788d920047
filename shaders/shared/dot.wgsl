// The dot product, as the score of scalar_tile.wgsl.

fn add_terms(sums: mat4x4f, a: vec4f, b: vec4f) -> mat4x4f {
    return mat4x4f(
        fma(a.xxxx, b, sums[0]),
        fma(a.yyyy, b, sums[1]),
        fma(a.zzzz, b, sums[2]),
        fma(a.wwww, b, sums[3]),
    );
}

fn convert_to_scores(sums: mat4x4f) -> mat4x4f {
    return sums;
}
