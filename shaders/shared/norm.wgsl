// A norm of the differences, as the score of scalar_tile.wgsl. The host defines ORDER: 0 for the
// maximum norm, 1, 2 or 3.

fn add_term(sums: vec4f, differences: vec4f) -> vec4f {
    switch ORDER {
        case 0: { return max(sums, abs(differences)); }
        case 1: { return sums + abs(differences); }
        case 2: { return fma(differences, differences, sums); }
        default: { return fma(differences * differences, abs(differences), sums); }
    }
}

fn add_terms(sums: mat4x4f, a: vec4f, b: vec4f) -> mat4x4f {
    return mat4x4f(
        add_term(sums[0], a.x - b),
        add_term(sums[1], a.y - b),
        add_term(sums[2], a.z - b),
        add_term(sums[3], a.w - b),
    );
}

fn take_root(sums: vec4f) -> vec4f {
    switch ORDER {
        case 2: { return sqrt(sums); }
        case 3: {
            // `pow` is imprecise, and undefined at zero. One Newton step restores the precision.
            let estimate = pow(max(sums, vec4(1e-37)), vec4(1.0 / 3.0));
            return select(vec4(0.0), (2.0 * estimate + sums / (estimate * estimate)) / 3.0, sums > vec4(0.0));
        }
        default: { return sums; }
    }
}

fn convert_to_scores(sums: mat4x4f) -> mat4x4f {
    return mat4x4f(-take_root(sums[0]), -take_root(sums[1]), -take_root(sums[2]), -take_root(sums[3]));
}
