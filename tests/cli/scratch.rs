//! A scratch folder to run the binary in.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

pub struct Scratch(tempfile::TempDir);

/// What a finished command printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The cells under `header` in a TSV file.
    pub fn column(&self, name: &str, header: &str) -> Vec<String> {
        let text = self.read(name);
        let mut lines = text.lines().map(|line| line.split('\t').collect::<Vec<_>>());
        let index = lines.next().unwrap().iter().position(|cell| *cell == header).expect(header);
        lines.map(|cells| cells[index].to_owned()).collect()
    }

    /// The numbers under `header` in a TSV file, with NaN for `NA`.
    pub fn numbers(&self, name: &str, header: &str) -> Vec<f64> {
        let number = |cell: &String| if cell == "NA" { f64::NAN } else { cell.parse().unwrap() };
        self.column(name, header).iter().map(number).collect()
    }

    /// The binary with these space-separated arguments, not yet started.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cotempo"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Printed {
        expect_status(&mut self.command(arguments), 0)
    }

    /// Runs a command that must be refused, with each of `clues` in the message.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, clues: &[&str]) {
        let message = expect_status(&mut self.command(arguments), 2).stderr;
        for clue in clues {
            assert!(message.contains(clue), "no {clue:?} in: {message}");
        }
    }
}

#[track_caller]
pub fn expect_status(command: &mut Command, expected: i32) -> Printed {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(expected), "{command:?}\n{stdout}{stderr}");
    Printed { stdout, stderr }
}

/// The `--device` values to test: the CPU, and an adapter if there is one.
pub fn devices() -> Vec<&'static str> {
    if !cotempo::engine::list_adapters().is_empty() {
        return vec!["cpu", "gpu:0"];
    }
    assert!(std::env::var_os("COTEMPO_REQUIRE_GPU").is_none(), "there is no adapter");
    vec!["cpu"]
}

/// The agreement of two columns of labels.
pub fn ami(a: &[String], b: &[String]) -> f64 {
    let [a, b] = [a, b].map(|labels| {
        let first_like = |label| labels.iter().position(|other| other == label).unwrap() as u32;
        cotempo::Partition::from_labels(labels.iter().map(first_like).collect())
    });
    cotempo::stats::adjusted_mutual_information(&a, &b)
}
