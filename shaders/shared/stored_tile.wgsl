// Reads a tile of scores that another kernel has written. It has the interface of
// scalar_tile.wgsl. Requires block.wgsl. Dispatch: one workgroup per tile. Loop bound: 16.

// The block's scores, row-major and padded to whole tiles.
@group(0) @binding(6) var<storage> stored_scores: array<vec4f>;

const WG_SIZE = 256u;

var<private> thread: u32;

fn compute_tile(tile: vec2u, first_sample: u32, end_sample: u32) {
    for (var index = thread; index < TILE * TILE / 4u; index += WG_SIZE) {
        let offset = tile * TILE + vec2(index * 4u % TILE, index * 4u / TILE);
        let cell = parameters.block.start + offset;
        consume(cell.y, cell.x, stored_scores[(offset.y * get_padded_width() + offset.x) / 4u]);
    }
}

@compute @workgroup_size(WG_SIZE)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) index: u32) {
    thread = index;
    if is_tile_required(get_tile(workgroup)) {
        process_tile(get_tile(workgroup));
    }
}
