//! A grid of settings, and a share of its jobs.

use std::str::FromStr;

use serde_json::Value;

use crate::train::Config;
use crate::{Error, Mention, Model, Result, Variant};

const MOST_POINTS: usize = 1000;
const LONGEST_NAME: usize = 120;

/// One setting and the values to try, written `hidden=32,64`. Features that go together are joined by `+`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    /// Its name in `config.toml`.
    pub setting: String,
    /// As they would be typed.
    pub values: Vec<String>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (setting, values) = text.split_once('=').unwrap_or((text, ""));
        let values: Vec<_> = values.split(',').map(|value| value.trim().to_owned()).collect();
        if values.iter().any(String::is_empty) {
            return Err(Error::Setting("write a setting and its values, such as hidden=32,64".into()));
        }
        Ok(Self { setting: setting.trim().replace('-', "_"), values })
    }
}

/// Every N-th job, written `I/N`. `0/N` and `N/N` are the same shard, so I may count from 0 or from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Every job.
    pub const ALL: Self = Self { index: 0, count: 1 };

    pub(super) fn holds(self, job: usize) -> bool {
        (job + 1) % self.count == self.index % self.count
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count @ 1..))) if index <= count => Ok(Self { index, count }),
            _ => Err(Error::Setting("write I/N, with I from 1 to N or from 0 to N - 1".into())),
        }
    }
}

/// The model at each point of the grid, with the settings in which that differs from `base`.
pub(super) fn points(base: &Config, name: Variant, grid: &[Axis]) -> Result<Vec<(Config, Vec<String>)>> {
    let count = grid.iter().fold(1usize, |count, axis| count.saturating_mul(axis.values.len()));
    Error::within("the number of points in the grid", count, 1..=MOST_POINTS)?;
    let base = Config { model: Model { name, ..base.model.clone() }, ..base.clone() };
    let mut points = vec![base.clone()];
    for (place, axis) in grid.iter().enumerate() {
        if grid[..place].iter().any(|earlier| earlier.setting == axis.setting) {
            return Err(Error::Setting(format!("the grid names {} twice: list its values once", axis.setting)));
        }
        let along = |point| axis.values.iter().map(move |value| with_setting(point, &axis.setting, value));
        points = points.iter().flat_map(along).collect::<Result<_>>()?;
    }
    let describe = |point: Config| {
        let mut point = point.resolved();
        if !name.reads_graph() {
            (point.rules.graph, point.rules.neighbours) = (base.rules.graph.clone(), base.rules.neighbours);
        }
        let differences = base.resolved().differences(&point).into_iter();
        let settings = differences.map(|difference| format!("{}={}", difference.name, difference.to)).collect();
        (point, settings)
    };
    Ok(points.into_iter().map(describe).collect())
}

fn with_setting(config: &Config, setting: &str, value: &str) -> Result<Config> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::Setting(format!("{setting}={value} in the `grid`: {}", Mention::unmarked(&cause.to_string())))
    };
    let mut tree = serde_json::to_value(config).map_err(|error| refuse(&error))?;
    let mut places =
        ["rules", "model", "model/stocknet", "training"].map(|table| format!("/{table}/{setting}")).into_iter();
    let place = places.find(|place| !["name", "seeds"].contains(&setting) && tree.pointer(place).is_some());
    *place.and_then(|place| tree.pointer_mut(&place)).ok_or_else(|| refuse(&"no setting of this name can vary"))? =
        match (value.parse::<u64>(), value.parse::<f64>()) {
            (Ok(whole), _) => whole.into(),
            (_, Ok(number)) if number.is_finite() => number.into(),
            _ if setting == "features" => value.split('+').map(str::trim).collect(),
            _ => value.parse::<bool>().map_or(Value::from(value), Value::from),
        };
    let config: Config = serde_json::from_value(tree).map_err(|error| refuse(&error))?;
    config.check().map_err(|error| refuse(&error))?;
    Ok(config)
}

/// A name that every file system takes. Where that loses anything of the settings, a hash of them is added.
pub(super) fn folder_name(model: Variant, settings: &[String]) -> String {
    let name = [&[model.to_string()], settings].concat().join(",");
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_=,.".contains(c);
    let plain: String = name.to_lowercase().replace(|c| !is_plain(c), "-").chars().take(LONGEST_NAME).collect();
    if plain == name { name } else { format!("{plain}-{:08x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32) }
}
