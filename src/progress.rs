//! How long jobs say where they are.

/// Follows a job through its stages. `()` ignores everything.
pub trait Progress: Sync {
    /// A stage of `steps` similar steps begins, and ends the one before. Zero means not counted.
    fn stage(&self, name: &str, steps: u64);

    /// More steps of the current stage are done.
    fn advance(&self, steps: u64);
}

impl Progress for () {
    fn stage(&self, _: &str, _: u64) {}

    fn advance(&self, _: u64) {}
}
