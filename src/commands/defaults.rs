//! The defaults in an option's help, taken from the settings themselves.

use std::sync::LazyLock;

use clap::Arg;

use crate::train::{Config, Preset};
use crate::{Model, Variant};

/// Every setting's value under the ranking preset, under the papers' settings, and for StockNet.
static DEFAULTS: LazyLock<[Vec<(String, String)>; 3]> = LazyLock::new(|| {
    let mut ranking = Config::default();
    Preset::Ranking.apply(&mut ranking);
    let stocknet = Config { model: Model { name: Variant::Stocknet, ..Model::default() }, ..Config::default() };
    [ranking, Config::default(), stocknet].map(|config| config.resolved().values())
});

/// Fills in `{default}` in the help of an option that has a setting's name.
pub(super) fn with_default(option: Arg) -> Arg {
    let Some(help) = option.get_help().map(ToString::to_string).filter(|help| help.contains("{default}")) else {
        return option;
    };
    let value = |values: &Vec<(String, String)>| {
        let found = values.iter().find(|(name, _)| option.get_id() == name.as_str());
        found.map(|(_, value)| value.trim_end_matches(".0").to_owned()).expect("the option has a setting's name")
    };
    let [ranking, paper, stocknet] = DEFAULTS.each_ref().map(value);
    let of_stocknet = if stocknet == paper { String::new() } else { format!("; StockNet: {stocknet}") };
    let values =
        if ranking == paper { format!("default: {paper}") } else { format!("ranking: {ranking}; paper: {paper}") };
    option.help(help.replace("{default}", &format!("[{values}{of_stocknet}]")))
}
