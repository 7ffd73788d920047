//! Words and references that the pages share.

use serde::Serialize;

use crate::preprocess::{Batch, Options, Transform};
use crate::table::TimeUnit;

pub(super) const BENJAMINI: &str = "Benjamini Y, Hochberg Y (1995). Controlling the false discovery \
                                    rate. J R Stat Soc B 57:289.";
pub(super) const TIBSHIRANI: &str = "Tibshirani R, Walther G, Hastie T (2001). Estimating the number \
                                     of clusters in a data set via the gap statistic. J R Stat Soc B \
                                     63:411.";

/// A number to so many significant digits, without trailing zeros.
pub(super) fn number(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match rounded.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// "23.8 h".
pub(super) fn duration(value: f64, unit: Option<TimeUnit>) -> String {
    number(value, 3) + &unit.map_or_else(String::new, |unit| format!(" {}", unit.symbol()))
}

pub(super) fn percent(share: f64) -> String {
    format!("{}%", number(100.0 * share, 2))
}

/// "a, b and c".
pub(super) fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// What the command line calls a choice.
pub(super) fn word(choice: impl Serialize) -> String {
    serde_json::json!(choice).as_str().unwrap_or_default().to_owned()
}

/// What was done to values, to follow "Values were".
pub(super) fn transformed(transform: Transform) -> &'static str {
    match transform {
        Transform::Auto | Transform::None => "used as given",
        Transform::Log2 | Transform::Ratio => "log2-transformed",
        Transform::Counts => "normalised for library size and transformed to log2(x + 1)",
    }
}

/// What was done to the values of a single table.
pub(super) fn preparation(options: &Options) -> String {
    format!("Values were {}. {}", transformed(options.transform), preprocessing(options))
}

/// The steps after the transform.
pub(super) fn preprocessing(options: &Options) -> String {
    let Options { max_missing, max_zeros, impute, quantile, batch, roll_up, .. } = options;
    let mut text = format!(
        "Features that were constant, or had over {} missing values or {} zeros, were set aside.",
        percent(*max_missing),
        percent(*max_zeros)
    );
    if *impute {
        text += " Gaps were imputed from the nearest complete features.";
    }
    if *quantile {
        text += " Samples were quantile-normalised.";
    }
    if *batch != Batch::None {
        let design = word(batch);
        text +=
            &format!(" Batch effects were removed as surrogate variables of a {design} design.");
    }
    if let Some(column) = roll_up {
        text += &format!(" Rows with the same {column} were averaged.");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_lists_read_naturally() {
        let numbers = [0.1 + 0.2, 23.849, -0.0, 1.234e-12, 1250.0].map(|value| number(value, 3));
        assert_eq!(list(numbers), "0.3, 23.8, 0, 1.23e-12 and 1250");
    }
}
