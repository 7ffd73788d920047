// Shared by the kernels that write scores or raise them to a power.

// Mirrors `WeightRule` in src/engine/gpu/scores.rs.
struct WeightRule {
    // The base of the power is max(a r + b, c r), and these are a, b and c.
    sign: vec3f,
    power: f32,
}

// Mirrors `ScoresConfig` in src/engine/gpu/scores.rs.
struct Config {
    rule: WeightRule,
    // The cell at index 0 of the output.
    origin: vec2u,
    // The cells per row of a matrix, or the depth of a panel.
    row_stride: u32,
}

// `pow` is undefined at zero. Weights below 2^-100 are zero, as on the CPU.
fn compute_weights(rule: WeightRule, r: vec4f) -> vec4f {
    let bases = max(rule.sign.x * r + rule.sign.y, rule.sign.z * r);
    let exponents = rule.power * log2(clamp(bases, vec4(1e-30), vec4(1.0)));
    let is_positive = (bases > vec4(1e-30)) & (exponents > vec4(-100.0));
    return select(vec4(0.0), exp2(max(exponents, vec4(-100.0))), is_positive);
}
