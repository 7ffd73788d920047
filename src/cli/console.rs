//! What the user sees: notes, warnings and progress on stderr, and answers on stdout.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::{Error, Progress, Result};

/// How often progress is reported to a log file.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// Shows messages and progress, and remembers warnings and stage times for `run.json`.
pub(super) struct Console {
    quiet: bool,
    start_time: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    warnings: Vec<String>,
    seconds: Vec<(String, f64)>,
    stage: Option<Stage>,
}

struct Stage {
    name: String,
    bar: ProgressBar,
    last_line: Instant,
}

impl Console {
    /// Makes the process's console, and sends the library's log to it.
    pub fn install(quiet: bool) -> &'static Self {
        let console = Box::leak(Box::new(Self {
            quiet,
            start_time: Instant::now(),
            state: Mutex::default(),
        }));
        if log::set_logger(console).is_ok() {
            log::set_max_level(match (quiet, std::env::var_os("COTEMPO_DEBUG")) {
                (_, Some(_)) => LevelFilter::Debug,
                (true, None) => LevelFilter::Warn,
                (false, None) => LevelFilter::Info,
            });
        }
        console
    }

    /// The warnings given so far.
    pub fn warnings(&self) -> Vec<String> {
        self.state().warnings.clone()
    }

    /// Ends the current stage, and returns the seconds spent under each stage name.
    pub fn end_stage(&self) -> Vec<(String, f64)> {
        let mut state = self.state();
        if let Some(Stage { name, bar, .. }) = state.stage.take() {
            let spent = bar.elapsed().as_secs_f64();
            bar.finish_and_clear();
            match state.seconds.iter_mut().find(|(known, _)| *known == name) {
                Some((_, seconds)) => *seconds += spent,
                None => state.seconds.push((name, spent)),
            }
        }
        state.seconds.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no thread panics while it reports")
    }
}

impl Progress for Console {
    fn stage(&self, name: &str, steps: u64) {
        self.end_stage();
        log::debug!("{name}");
        let shown = !self.quiet && steps > 0 && io::stderr().is_terminal();
        let bar = if shown { ProgressBar::new(steps) } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%, {eta} left");
        bar.set_style(style.expect("the template is valid"));
        bar.set_length(steps);
        bar.set_message(name.to_owned());
        self.state().stage = Some(Stage { name: name.to_owned(), bar, last_line: Instant::now() });
    }

    fn advance(&self, steps: u64) {
        let Some(Stage { name, bar, last_line }) = &mut self.state().stage else { return };
        bar.inc(steps);
        if !self.quiet && bar.is_hidden() && last_line.elapsed() >= LOG_INTERVAL {
            *last_line = Instant::now();
            let share = bar.position() as f64 / bar.length().unwrap_or(1).max(1) as f64;
            let left = bar.elapsed().mul_f64((1.0 / share.max(1e-6) - 1.0).max(0.0));
            say(format_args!("{name}: {:.0}%, about {} left", 100.0 * share, HumanDuration(left)));
        }
    }
}

impl Log for Console {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let mut state = self.state();
        let mut line = record.args().to_string();
        if record.level() <= Level::Warn {
            state.warnings.push(line.clone());
            line.insert_str(0, "warning: ");
        } else if record.level() == Level::Debug {
            line = format!("[{:.3} s] {line}", self.start_time.elapsed().as_secs_f64());
        }
        match &state.stage {
            Some(stage) => stage.bar.suspend(|| say(line)),
            None => say(line),
        }
    }

    fn flush(&self) {}
}

/// Prints a line to stderr. A closed stderr is no reason to stop.
pub(super) fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints a line of a command's answer to stdout.
pub(super) fn answer(line: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").map_err(Error::io(Path::new("standard output")))
}

/// Prints rows of cells to stdout in aligned columns.
pub(super) fn answer_table(rows: &[Vec<String>]) -> Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).filter_map(width).collect();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        answer(cells.collect::<String>().trim_end())
    })
}
