//! Addressed randomness: each step draws from its own stream, whatever ran before or beside it.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use sha2::{Digest, Sha256};

/// The stream of the step called `name` at `index`, under the user's `seed`.
pub(crate) fn stream(seed: u64, name: &str, index: &[u64]) -> ChaCha8Rng {
    let mut key = Sha256::new();
    for word in [seed, index.len() as u64].iter().chain(index) {
        key.update(word.to_le_bytes());
    }
    key.update(name);
    ChaCha8Rng::from_seed(key.finalize().into())
}
