//! The ways a job can fail.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A result whose error is cotempo's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. Messages name the cause and, where there is one, the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data or the options cannot give a result, or the job is too large.
    #[error("{0}")]
    Invalid(String),
    /// The GPU failed, or returned a wrong answer.
    #[error("the GPU failed: {0}")]
    Device(#[from] DeviceError),
    /// The system refused to write a file, or to read back one of our own.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
}

/// How a GPU failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// The device could not be opened, for this reason.
    #[error("it could not be opened ({0})")]
    Unavailable(String),
    /// The job exceeds this limit of the device.
    #[error("{0}; --device cpu has no such limit")]
    Unsupported(String),
    /// Even the smallest buffers could not be allocated.
    #[error("it ran out of memory")]
    OutOfMemory,
    /// The driver reset or removed the device, with this message.
    #[error("the device was lost ({0})")]
    Lost(String),
    /// A submission did not finish within this time.
    #[error("it did not respond within {0:?}")]
    Timeout(Duration),
    /// The driver or wgpu reported this error.
    #[error("{0}")]
    Driver(String),
    /// A result failed this check.
    #[error("{0}; run `cotempo devices --check`")]
    WrongResult(String),
    /// This many checks of `cotempo devices --check` failed.
    #[error("{0} checks gave wrong answers; use another --device")]
    FailedChecks(usize),
}

impl DeviceError {
    /// Checks a device's `actual` value of `name` against the `expected` f64 value.
    pub(crate) fn check_value(
        name: fmt::Arguments,
        actual: f64,
        expected: f64,
        tolerance: f64,
    ) -> Result<()> {
        if actual == expected || (actual - expected).abs() <= tolerance {
            return Ok(());
        }
        Err(Self::WrongResult(format!("{name} is {actual}, but its f64 value is {expected}"))
            .into())
    }
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }

    /// Names the file that invalid data came from.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Invalid(message) => Self::Invalid(format!("{}: {message}", path.display())),
            other => other,
        }
    }
}

/// An [`Error::Invalid`] from a format string.
macro_rules! invalid {
    ($($message:tt)+) => { $crate::Error::Invalid(format!($($message)+)) };
}

/// Returns an [`Error::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)+));
        }
    };
}

pub(crate) use {ensure, invalid};
