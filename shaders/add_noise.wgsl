// Adds Gaussian noise to unit rows, then centres and scales them again.
// The variates are exactly those of src/engine/noise.rs. Rows are laid out as in block.wgsl.
// Dispatch: one workgroup per tile, one thread per row. Loop bound: 3 * sample_count / 4.

// Mirrors `NoiseConfig` in src/engine/gpu/series.rs.
struct Config {
    key: vec2u,
    sigma: f32,
    first_row: u32,
    sample_count: u32,
    depth: u32,
}

var<immediate> config: Config;

@group(0) @binding(0) var<storage> quantiles: array<u32>;
// Each row's length before it was scaled to 1.
@group(0) @binding(1) var<storage> lengths: array<f32>;
@group(0) @binding(2) var<storage> clean: array<f32>;
@group(0) @binding(3) var<storage, read_write> noisy: array<f32>;

const TILE = 128u;
const UNIT = 1.0 / 1048576.0;

// The high words of two 64-bit products.
fn multiply_high(a: vec2u, b: vec2u) -> vec2u {
    let mask = vec2(0xffffu);
    let half = vec2(16u);
    let first = (a >> half) * (b & mask) + (((a & mask) * (b & mask)) >> half);
    let second = (a & mask) * (b >> half) + (first & mask);
    return (a >> half) * (b >> half) + (first >> half) + (second >> half);
}

fn run_philox_round(counter: vec4u, index: u32) -> vec4u {
    let multipliers = vec2(0xcd9e8d57u, 0xd2511f53u);
    let key = config.key + index * vec2(0x9e3779b9u, 0xbb67ae85u);
    let high = multiply_high(counter.zx, multipliers) ^ counter.yw ^ key;
    let low = counter.zx * multipliers;
    return vec4(high.x, low.x, high.y, low.y);
}

// Philox4x32-10, unrolled to keep the loop count low.
fn run_philox(counter: vec4u) -> vec4u {
    var bits = run_philox_round(run_philox_round(counter, 0u), 1u);
    bits = run_philox_round(run_philox_round(bits, 2u), 3u);
    bits = run_philox_round(run_philox_round(bits, 4u), 5u);
    bits = run_philox_round(run_philox_round(bits, 6u), 7u);
    return run_philox_round(run_philox_round(bits, 8u), 9u);
}

fn convert_to_normal(bits: u32) -> f32 {
    let octave = firstLeadingBit(bits | 1u);
    let mantissa = (bits | 1u) << (31u - octave);
    let index = octave * 32u + ((mantissa >> 26u) & 31u);
    let decrement = quantiles[index] - quantiles[index + 1u];
    let magnitude = quantiles[index] - ((decrement * ((mantissa >> 10u) & 0xffffu)) >> 16u);
    return f32(magnitude) * select(UNIT, -UNIT, (bits & 1u) == 1u);
}

// Four samples of a row, from the cell at `index`.
fn load_samples(index: u32) -> vec4f {
    return vec4(noisy[index], noisy[index + TILE], noisy[index + 2u * TILE], noisy[index + 3u * TILE]);
}

fn store_samples(index: u32, values: vec4f) {
    noisy[index] = values.x;
    noisy[index + TILE] = values.y;
    noisy[index + 2u * TILE] = values.z;
    noisy[index + 3u * TILE] = values.w;
}

// Zero for the samples that are only padding.
fn mask_padding(values: vec4f, sample: u32) -> vec4f {
    return select(vec4(0.0), values, sample + vec4(0u, 1u, 2u, 3u) < vec4(config.sample_count));
}

@compute @workgroup_size(TILE)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    let row = tile.x * TILE + lane;
    let first = tile.x * config.depth * TILE + lane;
    // Only the ratio of signal to noise matters, and this form cannot overflow.
    let weights = vec2(lengths[row], config.sigma) / max(lengths[row], config.sigma);

    var sum = 0.0;
    for (var sample = 0u; sample < config.sample_count; sample += 4u) {
        let index = first + sample * TILE;
        let bits = run_philox(vec4(config.first_row + row, sample / 4u, 0u, 0u));
        let noise = vec4(
            convert_to_normal(bits.x),
            convert_to_normal(bits.y),
            convert_to_normal(bits.z),
            convert_to_normal(bits.w),
        );
        let signal = vec4(clean[index], clean[index + TILE], clean[index + 2u * TILE], clean[index + 3u * TILE]);
        let values = mask_padding(weights.x * signal + weights.y * noise, sample);
        store_samples(index, values);
        sum += dot(values, vec4(1.0));
    }
    let mean = sum / f32(config.sample_count);

    var squares = 1e-30;
    for (var sample = 0u; sample < config.sample_count; sample += 4u) {
        let centred = mask_padding(load_samples(first + sample * TILE) - mean, sample);
        squares += dot(centred, centred);
    }
    let scale = inverseSqrt(squares);
    for (var sample = 0u; sample < config.sample_count; sample += 4u) {
        let index = first + sample * TILE;
        store_samples(index, mask_padding((load_samples(index) - mean) * scale, sample));
    }
}
