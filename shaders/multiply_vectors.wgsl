// Multiplies an adjacency panel by a block of vectors. Requires row_sums.wgsl and dot.wgsl.

// By term, then vector, padded with zeros to the panel's depth and to whole output groups.
@group(0) @binding(2) var<storage> vectors: array<mat4x4f>;

fn add_term(sums: Sums, weights: vec4f, term: u32, output_group: u32) -> Sums {
    let factors = vectors[term * config.output_group_count + output_group];
    return Sums(
        add_terms(sums[0], factors[0], weights),
        add_terms(sums[1], factors[1], weights),
        add_terms(sums[2], factors[2], weights),
        add_terms(sums[3], factors[3], weights),
    );
}
