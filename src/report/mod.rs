//! The page and the pictures that describe a run, or a file of predictions.

mod charts;
#[doc(hidden)]
pub mod figures;
mod heat_map;
mod model;
mod network;
mod page;
mod style;

use std::path::{Path, PathBuf};
use std::{fs, panic, thread};

pub use heat_map::{heat_map, save_heat_map};

use self::model::ModelPart;
use crate::analysis::TrackRecord;
use crate::evaluate::{Backtest, Evaluation, Scoring, Trading};
use crate::market::{Market, OutputFile};
use crate::run::Claim;
use crate::train::Event;
use crate::{Error, Gpu, Result, Run};

/// The last words of every page, by which a later report knows that it may replace it.
const SIGNATURE: &str = ">Written by mansf ";

/// How a report scores and trades, and what it shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// For the scores.
    pub scoring: Scoring,
    /// For the backtest, and the latest positions.
    pub trading: Trading,
    /// Whether the explanations quote posts.
    pub quote_posts: bool,
    /// As for [`Run::importance`].
    pub importance_days: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { scoring: Scoring::default(), trading: Trading::default(), quote_posts: true, importance_days: None }
    }
}

/// All that a page shows.
pub struct Report<'a> {
    /// The model's, or the file's.
    name: String,
    market: &'a Market,
    /// Of the predictions.
    pub evaluation: Evaluation,
    /// Of the same days, or why they cannot be traded.
    pub backtest: Result<Backtest>,
    /// What a reader should know about the data, a sentence each.
    pub warnings: Vec<String>,
    inputs: Vec<PathBuf>,
    model: Option<ModelPart<'a>>,
}

impl<'a> Report<'a> {
    /// Scores and trades the predictions that were read from `file`.
    pub fn of_file(file: &Path, market: &'a Market, record: &TrackRecord, settings: Settings) -> Result<Self> {
        Self::new(file.file_name().unwrap_or_default().display().to_string(), market, record, settings)
    }

    /// Scores and trades the run's record, predicts tomorrow, and reads the attention out.
    pub fn of_run(
        gpu: &Gpu,
        run: &'a Run,
        market: &'a Market,
        record: &TrackRecord,
        settings: Settings,
        progress: impl FnMut(Event),
    ) -> Result<Self> {
        let name = run.config.model.name.to_string();
        let (report, model) = thread::scope(|scope| {
            let report = scope.spawn(|| Self::new(name, market, record, settings));
            let model = ModelPart::new(gpu, run, market, record, settings, progress);
            (report.join().unwrap_or_else(|cause| panic::resume_unwind(cause)), model)
        });
        let report = report?;
        Ok(Self { model: Some(model?), ..report })
    }

    fn new(name: String, market: &'a Market, record: &TrackRecord, settings: Settings) -> Result<Self> {
        settings.trading.check()?;
        let (evaluation, backtest) = rayon::join(
            || record.evaluate(market, None, settings.scoring),
            || record.backtest(market, settings.trading),
        );
        let warnings = [market.warnings(), record.warnings.clone()].concat();
        Ok(Self {
            name,
            market,
            evaluation: evaluation?,
            backtest,
            warnings,
            inputs: record.inputs.clone(),
            model: None,
        })
    }

    /// Writes the page for the run folder or the file of predictions `source`, and returns its path: `report.html` in
    /// the folder, or the file's name with the ending `.html`.
    pub fn save(&self, source: &Path) -> Result<PathBuf> {
        if self.model.is_some() {
            let html = self.html()?;
            return Claim::new(source)?.write_report(&html);
        }
        let path = source.with_extension("html");
        self.save_as(&path).map(|()| path)
    }

    /// Writes the page to a new file, or in place of an earlier report.
    pub fn save_as(&self, path: &Path) -> Result<()> {
        save_page(&self.html()?, path, &self.inputs)
    }
}

/// Writes [`Report::html`] as [`Report::save_as`] does, and never in place of one of the `inputs`.
pub fn save_page(html: &str, path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let is_report = || path.is_file() && fs::read_to_string(path).is_ok_and(|text| text.contains(SIGNATURE));
    if path.symlink_metadata().is_ok() && !is_report() {
        return Err(Error::file(path, "this file exists, and is not a mansf report: name another with `out`"));
    }
    OutputFile::new(path, true, inputs)?.write(html.as_bytes())
}
