//! Amounts of memory: what is free, and what a job may use.

mod cgroup;
mod need;
mod prefetch;

use std::fmt;
use std::str::FromStr;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

pub(crate) use self::cgroup::read_cgroup_limits;
pub use self::need::Need;
pub(crate) use self::prefetch::prefetch;
use crate::error::invalid;
use crate::{Error, Result};

const UNITS: [&str; 5] = ["", "K", "M", "G", "T"];

/// A number of bytes, written like `512M` or `4G` in powers of 1024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl Bytes {
    /// No limit.
    pub const UNLIMITED: Self = Self(u64::MAX);

    /// What the machine has free, within the limits of the process's cgroup and its ancestors.
    pub fn available() -> Self {
        let Some((mut system, _)) = own_process() else { return Self::UNLIMITED };
        system.refresh_memory();
        let cgroups = read_cgroup_limits().into_iter().map(|cgroup| cgroup.available);
        cgroups.fold(Self(system.available_memory()), Self::min)
    }

    /// The lowest limit of the process's cgroup and its ancestors, if any has one.
    pub fn of_cgroup() -> Option<Self> {
        read_cgroup_limits().iter().map(|cgroup| cgroup.limit).min()
    }

    /// What this process holds in RAM; nothing on systems that do not tell.
    pub fn held() -> Self {
        Self(own_process().and_then(|(system, id)| Some(system.process(id)?.memory())).unwrap_or(0))
    }

    /// What is left of this limit, beside what the process holds.
    #[must_use]
    pub fn left(self) -> Self {
        Self(self.0.saturating_sub(Self::held().0))
    }

    /// The most this process has held in RAM, on systems that tell.
    pub fn peak() -> Option<Self> {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.parse().ok()
    }

    /// The least amount from this one up that is written without rounding.
    fn rounded_up(self) -> Self {
        let (power, decimals) = self.notation();
        let step = 1024_f64.powi(power as i32) / 10_f64.powi(decimals as i32);
        Self(((self.0 as f64 / step).ceil() * step) as u64)
    }

    /// The power of 1024 that it is written in, and with how many decimals.
    fn notation(self) -> (usize, usize) {
        let power = (self.0.max(1).ilog(1024) as usize).min(UNITS.len() - 1);
        (power, usize::from(power > 0 && self.0 >> (10 * power) < 10))
    }
}

fn own_process() -> Option<(System, Pid)> {
    let (mut system, id) = (System::new().ok()?, Pid::from_u32(std::process::id()));
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
    Some((system, id))
}

impl FromStr for Bytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let upper = text.trim().to_ascii_uppercase();
        let number = upper.trim_end_matches(char::is_alphabetic);
        let unit = upper[number.len()..].trim_end_matches("IB").trim_end_matches('B');
        match (number.trim().parse::<f64>(), UNITS.iter().position(|known| *known == unit)) {
            (Ok(number), Some(power @ 1..)) if number > 0.0 => {
                Ok(Self((number * 1024_f64.powi(power as i32)) as u64))
            }
            _ => Err(invalid!("expected an amount with its unit, such as 512M or 4G")),
        }
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (power, decimals) = self.notation();
        let number = self.0 as f64 / 1024_f64.powi(power as i32);
        write!(f, "{number:.decimals$} {}B", UNITS[power])
    }
}

#[cfg(test)]
mod tests {
    use super::Bytes;

    #[test]
    fn amounts_are_read_as_people_write_them() {
        for text in ["1536M", "1.5G", "1.5 GB", "1.5gib", "1572864 kB"] {
            assert_eq!(text.parse::<Bytes>().unwrap(), Bytes(3 << 29), "{text}");
        }
        for text in ["", "4", "G", "-1G", "4X"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
        assert_eq!(Bytes(3 << 29).to_string(), "1.5 GB");
    }
}
