//! Results go to standard output; notes, warnings and the progress bar go to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::LazyLock;

use clap::CommandFactory;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::preload::{finish_opening, start_opening};
use super::{Arguments, Outcome};
use crate::commands::{EpochReport, Frontend};
use crate::gpu::GpuOptions;
use crate::{Gpu, Interrupt, Mention, Result};

/// It is drawn only on a terminal, and only while a task is under way.
static BAR: LazyLock<ProgressBar> = LazyLock::new(|| {
    let style = ProgressStyle::with_template("{msg} [{bar:30}] {pos}/{len}, {eta} left")
        .unwrap_or(ProgressStyle::default_bar());
    let bar = ProgressBar::new(0).with_style(style.progress_chars("=> "));
    bar.finish_and_clear();
    bar
});

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as JSON, or else `text`.
    pub fn result(self, value: &impl Serialize, text: impl Display) -> Outcome {
        let text = if self.json { serde_json::to_string_pretty(value)? } else { printable(&text.to_string()) };
        Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
    }
}

pub struct Terminal;

impl Frontend for Terminal {
    fn note(&self, text: &str) {
        note(text);
    }

    fn warn(&self, text: &str) {
        warn(text);
    }

    fn progress(&self, task: &str, done: usize, steps: usize) {
        if done >= steps {
            return clear_bar();
        }
        if BAR.is_finished() || BAR.message() != task {
            BAR.set_message(task.to_owned());
            BAR.reset();
        }
        BAR.set_length(steps as u64);
        BAR.set_position(done as u64);
    }

    fn epoch(&self, epoch: &EpochReport) {
        note(epoch);
    }

    fn open(&self, options: &GpuOptions) -> Result<Gpu> {
        let preloaded = finish_opening().filter(|(preloaded, _)| preloaded == options);
        preloaded.map_or_else(|| Gpu::with_options(options), |(_, gpu)| gpu)
    }

    fn preload(&self, options: GpuOptions) {
        start_opening(options);
    }

    /// Ctrl-C ends the process.
    fn interrupt(&self) -> Interrupt {
        Interrupt::default()
    }
}

pub fn clear_bar() {
    BAR.finish_and_clear();
}

pub fn note(text: impl Display) {
    BAR.suspend(|| _ = writeln!(io::stderr(), "{}", printable(&with_flags(&text.to_string()))));
}

pub fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// A message with the settings that it mentions written as the options that set them.
pub fn with_flags(message: &str) -> String {
    let program = LazyLock::new(Arguments::command);
    Mention::reword(message, |Mention { name, value }| {
        let commands = program.get_subcommands().flat_map(|command| command.get_subcommands().chain([command]));
        let options = commands.chain([&*program]).flat_map(clap::Command::get_arguments);
        let flag = options.filter(|option| option.get_id() == name).find_map(clap::Arg::get_long)?;
        Some(value.map_or(format!("--{flag}"), |value| format!("--{flag} {value}")))
    })
}

/// Text from users' files must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}
