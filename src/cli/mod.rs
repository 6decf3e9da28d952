//! The command line: a file for each command, with no logic of its own.

mod adapters;
mod backtest;
mod bench;
mod compare;
mod completions;
mod demo;
mod embeddings;
mod evaluate;
mod explain;
mod generate;
mod graph;
mod inspect;
mod output;
mod predict;
mod preload;
mod profile;
mod record;
mod report;
mod train;
mod workload;

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::{Parser, Subcommand};

use self::output::{Output, clear_bar, note};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Predicts next-day stock movement from prices, posts and company relations.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON value
    #[arg(long, global = true, display_order = 901)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Train(Box<train::Train>),
    Predict(predict::Predict),
    Evaluate(evaluate::Evaluate),
    Backtest(backtest::Backtest),
    WalkForward(Box<train::WalkForward>),
    Explain(explain::Explain),
    Embeddings(embeddings::Embeddings),
    Report(report::Report),
    Compare(Box<compare::Compare>),
    Inspect(inspect::Inspect),
    Graph(graph::GraphCommand),
    Generate(generate::Generate),
    Adapters(adapters::Adapters),
    Bench(bench::Bench),
    Profile(profile::Profile),
    Completions(completions::Completions),
}

/// Runs the command that the arguments name, of which the first is the program, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Arguments { command, json } = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            match error.kind() {
                clap::error::ErrorKind::ValueValidation => note(error.to_string().trim_end()),
                _ => _ = error.print(),
            }
            return error.exit_code() as u8;
        }
    };
    let output = Output { json };
    let outcome = match command {
        Command::Demo(command) => command.run(output),
        Command::Train(command) => command.run(output),
        Command::Predict(command) => command.run(output),
        Command::Evaluate(command) => command.run(output),
        Command::Backtest(command) => command.run(output),
        Command::WalkForward(command) => command.run(output),
        Command::Explain(command) => command.run(output),
        Command::Embeddings(command) => command.run(output),
        Command::Report(command) => command.run(output),
        Command::Compare(command) => command.run(output),
        Command::Inspect(command) => command.run(output),
        Command::Graph(command) => command.run(output),
        Command::Generate(command) => command.run(output),
        Command::Adapters(command) => command.run(output),
        Command::Bench(command) => command.run(output),
        Command::Profile(command) => command.run(output),
        Command::Completions(command) => command.run(output),
    };
    preload::finish_opening();
    clear_bar();
    match outcome {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) =>
        {
            note(format_args!("error: {error}"));
            1
        }
        _ => 0,
    }
}
