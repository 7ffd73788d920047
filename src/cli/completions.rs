//! `cotempo completions`: a script that teaches a shell the commands and options.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use super::console::answer;
use crate::Result;

#[derive(Args)]
#[command(after_help = "Load it from your shell's start-up file:
  bash   eval \"$(cotempo completions bash)\"
  zsh    eval \"$(cotempo completions zsh)\"     (after compinit)
  fish   cotempo completions fish | source")]
pub(super) struct CompletionsArgs {
    /// The shell to write for
    shell: Shell,
}

impl CompletionsArgs {
    pub fn run(self) -> Result<()> {
        // Not straight to stdout, since `generate` panics if a pipe closes.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "cotempo", &mut script);
        answer(format_args!("{}", String::from_utf8_lossy(&script).trim_end()))
    }
}
