//! From a preset, a file and options to a run's configuration. Each overrules the one before it.

use std::fs;
use std::path::Path;

use jiff::civil::time;
use serde::Deserialize;
use serde_json::Value;

use super::config::Config;
use super::preset::{Base, Preset, model_for, notes_on};
use super::training::Training;
use crate::market::{Graph, Market, Rules};
use crate::sentence::Encoder;
use crate::{Error, Interrupt, Mention, Model, Result, Variant};

/// Settings that may leave things to a preset, and the preset to the market.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    config: Config,
    stated: Stated,
    preset: Option<Preset>,
}

/// Which settings of a configuration were chosen.
#[derive(Clone, Debug)]
enum Stated {
    All,
    Some(toml::Table),
}

impl Default for Stated {
    fn default() -> Self {
        Self::Some(toml::Table::new())
    }
}

/// A market, and the configuration to train on it with.
#[derive(Debug)]
pub struct Prepared {
    /// Read by the configuration's rules.
    pub market: Market,
    /// With the preset filled in.
    pub config: Config,
    /// The preset, unless a run's own settings were given or the market suits none.
    pub preset: Option<Preset>,
    /// How the settings were suited to the market, a sentence each.
    pub notes: Vec<String>,
    /// The settings that were chosen, and that the model has no use for.
    pub unused: Vec<String>,
}

/// A [`Config`] as a file may have it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigFile {
    preset: Option<Preset>,
    data: std::path::PathBuf,
    rules: Rules,
    model: Model,
    training: Training,
}

impl From<Config> for Settings {
    /// These leave nothing to a preset.
    fn from(config: Config) -> Self {
        Self { config, stated: Stated::All, preset: None }
    }
}

impl Config {
    /// Reads a TOML file. Settings that it leaves out are those of its `preset`, or else keep their defaults, and its
    /// paths start at its folder. [`Settings`] leaves the preset to the market instead.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Settings::read(path)?.config())
    }
}

impl Settings {
    /// Reads a TOML file, whose paths start at its folder. One that a run has written leaves nothing to a preset.
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
        let file: ConfigFile = toml::from_str(&text).map_err(|error| {
            let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
            Error::line(path, line as u64, error.message())
        })?;
        let mut config = Config { data: file.data, rules: file.rules, model: file.model, training: file.training };
        start_paths_at(path.parent().unwrap_or(Path::new("")), &mut config);
        config.check().map_err(|error| Error::file(path, Mention::unmarked(&error.to_string())))?;

        let stated: toml::Table = text.parse().unwrap_or_default();
        let has = |table: &str, setting: &str| stated.get(table).is_some_and(|table| table.get(setting).is_some());
        // A run states even the settings that have no option.
        let is_a_runs = has("rules", "clip") && has("training", "shuffle_seed");
        let is_of_format_1 = is_a_runs && has("rules", "timezone") && !has("rules", "missing_bars");
        if is_of_format_1 {
            // That release assumed that every exchange opens at 09:30.
            config.rules.open_time = config.rules.has_unknown_exchange().then_some(time(9, 30, 0, 0));
        }
        if is_of_format_1 || file.preset == Some(Preset::Paper) {
            config.rules = config.rules.or_paper();
        }
        Ok(Self { config, stated: if is_a_runs { Stated::All } else { Stated::Some(stated) }, preset: file.preset })
    }

    /// Names the preset. The papers' rules for bars overrule a file's.
    pub fn with_preset(mut self, preset: Preset) -> Self {
        if preset == Preset::Paper {
            preset.apply(&mut self.config);
        }
        Self { preset: Some(preset), ..self }
    }

    /// The configuration as far as it is known without a market.
    pub fn config(&self) -> Config {
        self.over(self.preset.map_or(Base::Defaults, Base::Preset), Variant::ManSf, &|_| {}).0
    }

    /// The configuration, and the base that it lies over, whose model is `name`.
    fn over(&self, base: Base, name: Variant, options: &dyn Fn(&mut Config)) -> (Config, Config) {
        let layered = |lookback| {
            let mut under = base.config(lookback);
            under.model.name = name;
            let mut config = match &self.stated {
                Stated::All => self.config.clone(),
                Stated::Some(stated) => merged(stated, &self.config, &under).unwrap_or_else(|_| self.config.clone()),
            };
            options(&mut config);
            (config, under)
        };
        layered(Some(layered(None).0.rules.lookback))
    }

    /// Reads the market, and picks the preset if none is named: `ranking`, but the papers' settings for StockNet's own
    /// data and for its models. `options` overrules any setting, and may be called more than once.
    pub fn prepare(&self, options: impl Fn(&mut Config)) -> Result<Prepared> {
        self.prepare_with(options, |config| {
            if config.data.is_empty() {
                return Err(Error::Setting("name a data folder: the settings have none".into()));
            }
            Market::read(&config.data, &config.rules)
        })
    }

    /// The same, for a market that `read` makes by the rules of the configuration that it is given.
    pub fn prepare_with(
        &self,
        options: impl Fn(&mut Config),
        read: impl FnOnce(&Config) -> Result<Market>,
    ) -> Result<Prepared> {
        let (ranking, is_whole) = (Base::Preset(Preset::Ranking), matches!(self.stated, Stated::All));
        let mut base = match self.preset {
            _ if is_whole => Base::Defaults,
            Some(preset) => Base::Preset(preset),
            None if self.over(ranking, Variant::ManSf, &options).0.model.name.is_stocknet() => Base::Defaults,
            None => ranking,
        };
        let (first, _) = self.over(base, Variant::ManSf, &options);
        first.check()?;
        let (mut market, mut notes) = (read(&first)?, Vec::new());
        if self.preset.is_none() && market.is_stocknet() {
            base = Base::Defaults;
        }

        let is_ranking = base == ranking;
        let mut preset = (!is_whole).then_some(if is_ranking { Preset::Ranking } else { Preset::Paper });
        if is_ranking && let Some((instead, note)) = Base::instead_of_ranking(&market)? {
            (base, preset) = (instead, None);
            notes.extend(note);
        }
        let lookback = self.over(base, Variant::ManSf, &options).0.rules.lookback;
        if lookback != market.rules().lookback {
            market = market.with_rules(&Rules { lookback, ..market.rules().clone() }, &Interrupt::default())?;
        }
        let name = if is_ranking { model_for(&market, &first) } else { Variant::ManSf };
        let (config, under) = self.over(base, name, &options);
        if is_ranking {
            notes.extend(notes_on(&market, &config, name));
        } else if is_whole && self.preset == Some(Preset::Ranking) && !config.training.loss.ranks() {
            notes.push("the preset changes nothing, since a run's own settings leave nothing open".into());
        }
        let chosen = under.differences(&config);
        let mut unused = config.unused();
        unused.retain(|setting| chosen.iter().any(|choice| choice.name == *setting));
        Ok(Prepared { market, config, preset, notes, unused })
    }
}

/// `under`, with the `stated` settings of `config`.
fn merged(stated: &toml::Table, config: &Config, under: &Config) -> serde_json::Result<Config> {
    let mut tree = serde_json::to_value(under)?;
    copy_stated(stated, &serde_json::to_value(config)?, &mut tree);
    serde_json::from_value(tree)
}

fn copy_stated(stated: &toml::Table, from: &Value, to: &mut Value) {
    for (key, value) in stated.iter().filter(|(key, _)| from.get(key).is_some()) {
        match value {
            toml::Value::Table(inner) if key != "columns" => copy_stated(inner, &from[key], &mut to[key]),
            _ => to[key] = from[key].clone(),
        }
    }
}

fn start_paths_at(folder: &Path, config: &mut Config) {
    let edges = if let Some(Graph::File(file)) = &mut config.rules.graph { Some(file) } else { None };
    let data = Some(&mut config.data).filter(|data| !data.is_empty());
    for path in
        [data, edges, config.model.stocknet.word_vectors.as_mut(), config.training.init.as_mut()].into_iter().flatten()
    {
        *path = folder.join(&path);
    }
    if let Encoder::Model(name) = &mut config.training.encoder
        && folder.join(&name).is_dir()
    {
        *name = folder.join(&name).to_string_lossy().into_owned();
    }
}
