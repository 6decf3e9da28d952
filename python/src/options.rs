//! Python's keyword arguments, read by the command line's own definitions of its options.

use std::any::TypeId;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Args, Command};
use jiff::civil::Date;
use mansf::commands::{
    AdapterOptions, CompareOptions, DataOptions, DayOptions, EvaluateOptions, GenerateOptions, PredictOptions,
    ReadingOptions, RecordOptions, ReportOptions, TradingOptions, TrainOptions, WalkForwardOptions,
};
use mansf::{Error, Mention, Result};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;

/// Each option's name and value. A flag has no value, and a list has an entry for each of its items.
pub type Options = Vec<(String, Option<OsString>)>;

/// The options of a call, and those that say how its market is read.
#[derive(Args)]
pub struct OnMarket<T: Args> {
    #[command(flatten)]
    pub own: T,
    #[command(flatten)]
    pub reading: ReadingOptions,
}

/// The options of a call, and those that pick its predictions.
#[derive(Args)]
pub struct OnRecord<T: Args> {
    #[command(flatten)]
    pub own: T,
    #[command(flatten)]
    pub record: RecordOptions,
}

#[derive(Args)]
pub struct DaysAndAdapter {
    #[command(flatten)]
    pub days: DayOptions,
    #[command(flatten)]
    pub adapter: AdapterOptions,
}

fn command<T: Args>() -> Command {
    let mut command =
        T::augment_args(Command::new("mansf")).no_binary_name(true).disable_help_flag(true).args_override_self(true);
    command.build();
    command
}

/// Of two values for one setting, the later counts.
pub fn parse<T: Args>(options: Options) -> Result<T> {
    let command = command::<T>();
    let word = |(name, value): (String, Option<OsString>)| {
        let option = command.get_arguments().find(|option| option.get_id() == name.as_str());
        let mut word = OsString::from(format!("--{}", option.and_then(Arg::get_long).unwrap_or(&name)));
        word.extend(value.into_iter().flat_map(|value| ["=".into(), value]));
        word
    };
    let matches = command.clone().try_get_matches_from(options.into_iter().map(word));
    matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        let first = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        let mut message = Vec::from_iter(first.lines().map(str::trim)).join(" ");
        let mut options = Vec::from_iter(command.get_arguments().map(|option| (option.to_string(), option.get_id())));
        // `--hold` is the start of `--holdings`.
        options.sort_by_key(|(usage, _)| std::cmp::Reverse(usage.len()));
        for (usage, name) in options {
            message = message.replace(&format!("'{usage}'"), &usage).replace(&usage, &format!("`{name}`"));
        }
        Error::Setting(message)
    })
}

/// Each option of a call: its name, its Python type, whether it takes several values, and its help.
#[pyfunction]
pub fn describe_options(call: &str) -> PyResult<Vec<(String, &'static str, bool, String)>> {
    let command = match call {
        "Market" => command::<DataOptions>(),
        "reading" => command::<ReadingOptions>(),
        "train" => command::<TrainOptions>(),
        "walk_forward" => command::<WalkForwardOptions>(),
        "compare" => command::<CompareOptions>(),
        "predict" => command::<OnMarket<PredictOptions>>(),
        "explain" => command::<OnMarket<AdapterOptions>>(),
        "embeddings" | "to_torch" => command::<OnMarket<DaysAndAdapter>>(),
        "evaluate" => command::<OnRecord<EvaluateOptions>>(),
        "backtest" => command::<OnRecord<TradingOptions>>(),
        "report" => command::<OnRecord<ReportOptions>>(),
        "generate" => command::<GenerateOptions>(),
        _ => return Err(PyKeyError::new_err(call.to_owned())),
    };
    let kinds = [
        (TypeId::of::<bool>(), "bool"),
        (TypeId::of::<usize>(), "int"),
        (TypeId::of::<u32>(), "int"),
        (TypeId::of::<u64>(), "int"),
        (TypeId::of::<f64>(), "float"),
        (TypeId::of::<Date>(), "date"),
        (TypeId::of::<PathBuf>(), "path"),
    ];
    let describe = |option: &Arg| {
        let kind = kinds.iter().find(|(id, _)| option.get_value_parser().type_id() == *id).map_or("str", |kind| kind.1);
        let mut help = option.get_help().map(ToString::to_string).unwrap_or_default();
        let defaults = Vec::from_iter(option.get_default_values().iter().map(|value| value.to_string_lossy()));
        if kind != "bool" && !defaults.is_empty() {
            help += &format!(" [default: {}]", defaults.join(","));
        }
        (option.get_id().to_string(), kind, matches!(option.get_action(), ArgAction::Append), help)
    };
    Ok(command.get_arguments().filter(|option| !option.is_positional()).map(describe).collect())
}

/// A message with each setting that it mentions as `spell(name, value)` writes it, unless that gives `None`.
#[pyfunction]
pub fn reword(message: &str, spell: &Bound<PyAny>) -> String {
    Mention::reword(message, |Mention { name, value }| spell.call1((name, value)).ok()?.extract().ok())
}
