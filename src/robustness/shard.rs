//! A share of a sweep's trials.

use std::fmt;
use std::str::FromStr;

use super::Trial;
use crate::error::invalid;
use crate::{Error, Result};

/// One of several equal shares of the trials, written like `2/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1 to `count`.
    number: usize,
    count: usize,
}

impl Shard {
    /// All the trials.
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    /// Its trials. They are dealt out in turn, since their cost depends on sigma.
    pub fn of(self, trials: Vec<Trial>) -> Vec<Trial> {
        trials.into_iter().skip(self.number - 1).step_by(self.count).collect()
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(number, count)| (number.parse(), count.parse())) {
            Some((Ok(number), Ok(count))) if (1..=count).contains(&number) => {
                Ok(Self { number, count })
            }
            _ => Err(invalid!("expected I/N with I from 1 to N, such as 2/8")),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}
