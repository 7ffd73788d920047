// Replaces the cells that score_pairwise.wgsl listed by the host's scores.
// Dispatch: one thread per four cells. Loop bound: 4.

var<immediate> cell_count: u32;

@group(0) @binding(0) var<storage> cell_indices: array<u32>;
@group(0) @binding(1) var<storage> exact_scores: array<f32>;
@group(0) @binding(2) var<storage, read_write> scores: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    for (var index = 4u * thread.x; index < min(4u * thread.x + 4u, cell_count); index++) {
        scores[cell_indices[index]] = exact_scores[index];
    }
}
