//! Shell completions.

use std::process::Command;

use crate::scratch::{Scratch, expect_status};

#[test]
fn every_shell_gets_the_commands_and_their_options() {
    let scratch = Scratch::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = scratch.run(&format!("completions {shell}")).stdout;
        assert!(script.contains("soft-threshold") && script.contains("as-published"), "{shell}");
    }
    scratch.refuses("completions csh", &["bash", "zsh"]);
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_options_and_values() {
    let scratch = Scratch::new();
    scratch.write("script", scratch.run("completions bash").stdout);
    // What bash does at a tab: it passes the command, the word so far, and the word before it.
    let tab = r#"source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _cotempo "$1" "${COMP_WORDS[$# - 1]}" "${COMP_WORDS[$# - 2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, expected) in [
        ("cotempo rhy", "rhythms"),
        ("cotempo soft-threshold --si", "--sign"),
        ("cotempo neighbors --metric manh", "manhattan"),
    ] {
        let mut bash = Command::new("bash");
        bash.args(["-c", tab, "bash"]).args(typed.split(' ')).current_dir(scratch.path("."));
        assert_eq!(expect_status(&mut bash, 0).stdout.trim(), expected);
    }
}
