//! Phrases that messages share.

use std::borrow::Cow;
use std::fmt::Display;

/// "1 row", "3 rows".
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first few items and how many more there are: "a, b, c and 7 more".
pub(crate) fn some_of<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let first: Vec<String> = items.by_ref().take(3).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// `argument` as one word of a POSIX shell, for a command that a message suggests.
pub(crate) fn quote_for_shell(argument: &str) -> Cow<'_, str> {
    shlex::Quoter::new().allow_nul(true).quote(argument).expect("only a NUL byte can be rejected")
}

/// Text less the characters that XML cannot hold, even escaped.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

/// Two hexadecimal digits for each byte.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
