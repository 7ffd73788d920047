// Adds chunks of partial sums in a fixed order. Dispatch: one thread per four sums.
// Loop bound: chunk_count.

// Mirrors `PartialSumsConfig` in src/engine/gpu/adjacency.rs.
struct Config {
    chunk_count: u32,
    // The vec4f in a chunk.
    chunk_len: u32,
}

var<immediate> config: Config;

@group(0) @binding(0) var<storage> partial_sums: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> sums: array<vec4f>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    if thread.x < config.chunk_len {
        var sum = vec4(0.0);
        for (var chunk = 0u; chunk < config.chunk_count; chunk++) {
            sum += partial_sums[chunk * config.chunk_len + thread.x];
        }
        sums[thread.x] = sum;
    }
}
