//! The one way in which a job is held to the memory allowed.
//!
//! A step estimates what it is about to allocate. What the process holds already is measured, so
//! no estimate has to know of the steps before it.

use rayon::ThreadPoolBuilder;

use super::Bytes;
use crate::Result;
use crate::error::{ensure, invalid};
use crate::text::count;

/// For buffers, stacks and code that no estimate counts.
const SLACK: u64 = 8 << 20;

/// The memory that a job will take at its peak, beyond what the process holds.
#[derive(Clone, Debug)]
pub struct Need {
    job: String,
    shared: u64,
    per_thread: u64,
    way_out: String,
}

impl Need {
    /// `job` is the subject of a refusal, as in "clustering 500 features". Sizes are floats so that
    /// their products cannot overflow.
    pub fn new(job: impl Into<String>, bytes: f64) -> Self {
        let way_out = "keep fewer features".to_owned();
        Self { job: job.into(), shared: bytes as u64, per_thread: 0, way_out }
    }

    /// Adds what each thread takes for itself.
    #[must_use]
    pub fn per_thread(self, bytes: f64) -> Self {
        Self { per_thread: bytes as u64, ..self }
    }

    /// Adds to what all threads share.
    #[must_use]
    pub fn and(self, bytes: f64) -> Self {
        Self { shared: self.shared.saturating_add(bytes as u64), ..self }
    }

    /// Sets what a refusal suggests besides more memory, as in "lower k".
    #[must_use]
    pub fn or(self, way_out: impl Into<String>) -> Self {
        Self { way_out: way_out.into(), ..self }
    }

    /// How many of the threads can work while the process stays within `limit`.
    ///
    /// # Errors
    /// If not even one can. The message gives the amount needed, and a way out.
    pub fn check(&self, limit: Bytes) -> Result<usize> {
        let held = if limit == Bytes::UNLIMITED { Bytes(0) } else { Bytes::held() };
        self.threads(limit, held, rayon::current_num_threads())
    }

    /// What is left of `limit` beside the job, for whatever it can do without.
    ///
    /// # Errors
    /// As for [`Need::check`].
    pub fn spare(&self, limit: Bytes) -> Result<Bytes> {
        let threads = self.check(limit)? as u64;
        let taken = SLACK + self.shared + self.per_thread * threads;
        Ok(Bytes(limit.left().0.saturating_sub(taken)))
    }

    /// Does the job on as many threads as fit, which never changes a result.
    ///
    /// # Errors
    /// As for [`Need::check`], or the job's own.
    pub fn run<T: Send>(&self, limit: Bytes, job: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let threads = self.check(limit)?;
        if threads == rayon::current_num_threads() {
            return job();
        }
        log::info!("{} on {}, to stay within {limit}", self.job, count(threads, "thread"));
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| invalid!("cannot start the threads ({error}); lower --threads"))?
            .install(job)
    }

    fn threads(&self, limit: Bytes, held: Bytes, most: usize) -> Result<usize> {
        let Self { job, shared, per_thread, way_out } = self;
        let least = Bytes((held.0 + SLACK).saturating_add(*shared).saturating_add(*per_thread));
        ensure!(
            least <= limit,
            "{job} needs about {} of memory, and {limit} is allowed; raise --memory, or {way_out}",
            quote(least, held, limit)
        );
        let more = (limit.0 - least.0).checked_div(*per_thread).unwrap_or(u64::MAX);
        Ok(1 + more.min(most as u64 - 1) as usize)
    }
}

/// An amount that will be enough next time, when the process may hold a little more, and that does
/// not read the same as `limit`.
fn quote(least: Bytes, held: Bytes, limit: Bytes) -> Bytes {
    let enough = least.0.saturating_add(held.0 / 16 + SLACK / 2);
    Bytes(enough.max(limit.rounded_up().0.saturating_add(1))).rounded_up()
}

#[cfg(test)]
mod tests {
    use super::{Bytes, Need};

    #[test]
    fn threads_are_given_up_before_the_job_is() {
        let gigabyte = f64::from(1 << 30);
        let need = Need::new("sorting", 2.0 * gigabyte).per_thread(gigabyte).or("sort less");
        let threads = |limit: &str| need.threads(limit.parse().unwrap(), Bytes(1 << 30), 8);
        assert_eq!(["4.5G", "6.5G", "1T"].map(|limit| threads(limit).unwrap()), [1, 3, 8]);
        assert_eq!(
            threads("3.5G").unwrap_err().to_string(),
            "sorting needs about 4.1 GB of memory, and 3.5 GB is allowed; raise --memory, or sort \
             less"
        );
        assert!(Need::new("counting", f64::MAX).check(Bytes(u64::MAX - 1)).is_err());
    }

    #[test]
    fn the_amount_quoted_is_enough_and_reads_as_more_than_the_limit() {
        for bytes in (0..400).map(|step| 1e6 * 1.037_f64.powi(step)) {
            let (need, held) = (Need::new("it", bytes), Bytes(50 << 20));
            let limit = Bytes(bytes as u64 + held.0 + super::SLACK - 1);
            let message = need.threads(limit, held, 1).unwrap_err().to_string();
            let quoted = message["it needs about ".len()..].split(" of").next().unwrap();
            assert_ne!(quoted, limit.to_string());
            assert!(need.threads(quoted.parse().unwrap(), Bytes(55 << 20), 1).is_ok(), "{message}");
        }
    }
}
