//! All that decides a run, settled before anything is trained.

use std::fs::File;
use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::config::Config;
use super::event::Event;
use super::fitted::Start;
use super::inputs::open_for_training;
use super::training::{StopOn, Training};
use crate::market::{Digests, Market, Scale, SplitDates, Splits};
use crate::sentence::SentenceModel;
use crate::{Error, Model, Result};

pub(crate) struct Plan<'a> {
    pub market: &'a Market,
    pub config: Config,
    pub whole: Splits,
    /// The days of each fold, then those of the final model if there is one.
    pub fits: Vec<Splits>,
    pub folds: usize,
    pub encoder: Option<SentenceModel>,
    /// For each model, if the caller has them start from another run's.
    pub starts: Vec<Start>,
}

/// What a run reads besides its settings.
#[derive(Serialize, Deserialize)]
pub(crate) struct InputHashes {
    fits: Vec<SplitDates>,
    encoder: Option<String>,
    word_vectors: Option<String>,
    market: Digests,
    /// Formats 1 and 2 have neither of these.
    #[serde(default)]
    further: String,
    init: Option<String>,
}

impl<'a> Plan<'a> {
    pub fn new(market: &'a Market, model: &Model, training: &Training, report: &mut dyn FnMut(Event)) -> Result<Self> {
        let mut config = Config::for_market(market, model, training)?;
        let whole = market.splits()?;
        let mut fits = training
            .retrain_every
            .map_or(Ok(vec![whole.clone()]), |days| market.folds(&whole, days, training.window))?;
        let folds = fits.len();
        fits.extend(training.refit.then(|| market.final_split(&whole, training.window)).transpose()?);
        let encoder = open_for_training(market, &config.training.encoder, report)?;
        if let Some(encoder) = &encoder {
            config.training.encoder = encoder.pinned().clone();
        }
        for splits in &fits {
            check_returns(market, &config.training, splits)?;
        }
        Ok(Self { starts: Vec::new(), market, config, whole, fits, folds, encoder })
    }

    /// Those of all its models.
    pub fn targets(&self) -> Range<usize> {
        self.fits[0].train.start..self.fits[self.fits.len() - 1].test.end
    }

    /// The scale of the papers' three features in one of `fits`.
    pub(super) fn get_scale(&self, fit: usize) -> Scale {
        let compute = || self.market.price_scale(self.fits[fit].train.clone());
        self.starts.get(fit).map_or_else(compute, |start| start.learned.scale)
    }

    pub(super) fn get_relation_kinds(&self, fit: usize) -> Vec<String> {
        let compute = || self.config.relation_kinds(self.market, &self.fits[fit]);
        self.starts.get(fit).map_or_else(compute, |start| start.relation_kinds.clone())
    }

    /// The splits at whose ends a fold's labels are purged. Its test days continue in the next fold's.
    pub(super) fn get_purging_splits(&self, fit: usize) -> Splits {
        let splits = self.fits[fit].clone();
        Splits { test: if fit < self.folds { splits.test.start..self.whole.test.end } else { 0..0 }, ..splits }
    }

    pub fn encoder_fingerprint(&self) -> Option<String> {
        self.encoder.as_ref().map(|model| model.fingerprint().to_owned())
    }

    pub fn input_hashes(&self, config: &Config) -> Result<InputHashes> {
        let word_vectors = config.model.stocknet.word_vectors.as_deref().map(|path| {
            let mut hash = Xxh3::new();
            let hashed = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hash));
            hashed.map(|_| format!("{:032x}", hash.digest128())).map_err(|error| Error::file(path, error))
        });
        Ok(InputHashes {
            fits: self.dates(),
            encoder: self.encoder_fingerprint(),
            word_vectors: word_vectors.transpose()?,
            market: self.market.digests(self.targets()),
            further: config.further_fingerprint(self.market, &self.whole, self.targets().end)?,
            init: digest(&self.starts),
        })
    }

    pub fn dates(&self) -> Vec<SplitDates> {
        self.fits.iter().map(|splits| splits.dates).collect()
    }
}

/// A loss that ranks needs returns to train on, and stopping on the rank IC needs them on the validation days.
fn check_returns(market: &Market, training: &Training, splits: &Splits) -> Result<()> {
    let validates = !splits.valid.is_empty() && (training.loss.ranks() || training.stop_on == StopOn::RankIc);
    for (name, targets, needed) in
        [("training", &splits.train, training.loss.ranks()), ("validation", &splits.valid, validates)]
    {
        let has_return =
            |target, stock| market.present(target, stock) && market.forward_return(target, stock).is_some();
        let can_rank = |target| (0..market.tickers().len()).filter(|&stock| has_return(target, stock)).nth(1).is_some();
        if needed && !market.returns_within(targets.clone()).any(can_rank) {
            let cause =
                format!("no {name} day has returns of two stocks to rank: add days or stocks, or use `preset=paper`");
            return Err(Error::file(market.folder(), cause));
        }
    }
    Ok(())
}

pub(crate) const OTHER_DAYS: &str =
    "days were added or removed, so a fold or the final model would train on other days";

impl InputHashes {
    /// What is different `now`, in words.
    pub fn changes(&self, now: &Self) -> Vec<String> {
        let mut changes =
            if self.fits == now.fits { self.market.changes(&now.market) } else { vec![OTHER_DAYS.into()] };
        if changes.is_empty() && self.further != now.further {
            changes.push("the opens, volumes, features, or the edges' dates or kinds have changed".into());
        }
        changes.extend((self.init != now.init).then(|| "the run that it started from has changed".into()));
        changes.extend((self.encoder != now.encoder).then(|| "the encoder's files have changed".into()));
        changes.extend((self.word_vectors != now.word_vectors).then(|| "the word vectors have changed".into()));
        changes
    }
}

/// A hash of all their weights, if there are any.
fn digest(starts: &[Start]) -> Option<String> {
    let mut hash = Xxh3::new();
    let arrays = starts.iter().flat_map(|start| &start.learned.weights).flat_map(|weights| weights.values());
    arrays.for_each(|array| hash.update(bytemuck::cast_slice(&array.values)));
    (!starts.is_empty()).then(|| format!("{:032x}", hash.digest128()))
}
