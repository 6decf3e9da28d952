//! The rules by which predictions become positions.

use serde::Serialize;

use crate::market::{IndexedScore, Labels, Market};
use crate::{Error, Result};

/// The floor on a stock's recent dollar volume, unless another is set.
pub(crate) const MIN_DOLLAR_VOLUME: f64 = 10_000.0;
pub(super) const MOST_DAYS_HELD: usize = 1000;

/// Which stocks are held, and how much of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Picks {
    /// MAN-SF's: buy each stock that is predicted to rise and short each of the others, all at one size.
    Paper,
    /// Buy the k highest scores and short the k lowest, with half of the capital on each side.
    TopK,
    /// Hold each stock in proportion to its score minus the day's mean score.
    Score,
    /// Hold the weights that came with the predictions.
    Weights,
}
named!(Picks, "strategy", Paper = "paper", TopK = "top-k", Score = "score", Weights = "weights");

/// The exposures that the portfolio is neutral to. Either one also makes the long and short sides equal in size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Neutral {
    /// Each sector's weights sum to zero.
    pub sector: bool,
    /// The weights times the stocks' betas sum to zero.
    pub beta: bool,
}

impl Neutral {
    pub(super) fn any(self) -> bool {
        self.sector || self.beta
    }
}

/// How predictions become positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Strategy {
    /// Which stocks are held. Unset, the predictions' own weights if they have any and no other field shapes the
    /// portfolio; else [`Picks::Paper`] for probabilities of going up, and [`Picks::TopK`] for relative labels and
    /// other scores.
    #[serde(rename = "strategy")]
    pub picks: Option<Picks>,
    /// The k of [`Picks::TopK`]. Unset, a tenth of the day's tradable stocks.
    pub k: Option<usize>,
    /// Short nothing, and put all capital on the stocks that are bought.
    pub long_only: bool,
    /// Hold each day's picks for this many days, with an equal part of the capital. Unset, until the next predictions,
    /// or until their target date if that is later.
    pub hold: Option<usize>,
    /// With [`Picks::TopK`], keep a stock until it falls out of the best k times this.
    pub buffer: Option<f64>,
    /// The exposures that the portfolio is neutral to.
    pub neutral: Neutral,
    /// The largest share of the capital that is put on one stock.
    pub max_weight: Option<f64>,
    /// Pick no stock whose mean dollar volume over the last month is lower. Unset, 10,000, or with
    /// [`Picks::Weights`] zero.
    pub min_dollar_volume: Option<f64>,
}

impl Strategy {
    /// Refuses settings that are out of range, or do not go together.
    pub fn check(&self) -> Result<()> {
        self.k.map_or(Ok(()), |k| Error::within("k", k, 1..=1_000_000))?;
        self.hold.map_or(Ok(()), |days| Error::within("hold", days, 1..=MOST_DAYS_HELD))?;
        self.buffer.map_or(Ok(()), |buffer| Error::within("buffer", buffer, 1.0..=1000.0))?;
        self.max_weight.map_or(Ok(()), |weight| Error::within("max_weight", weight, 1e-6..=1.0))?;
        check_floor(self.min_dollar_volume)?;
        let cause = match self.picks {
            Some(picks) if picks != Picks::TopK && self.k.is_some() => "`k` goes with `strategy=top-k`",
            Some(picks) if picks != Picks::TopK && self.buffer.is_some() => "`buffer` goes with `strategy=top-k`",
            Some(Picks::Weights) if self.shapes_book() => {
                "`strategy=weights` holds the weights as they are: leave out `long_only` and `neutral`"
            }
            _ if self.long_only && self.neutral.any() => "a neutral portfolio needs shorts: leave out `long_only`",
            _ => return Ok(()),
        };
        Err(Error::Setting(cause.into()))
    }

    fn shapes_book(&self) -> bool {
        self.k.is_some() || self.buffer.is_some() || self.long_only || self.neutral.any()
    }

    /// The same with the picks and the floor set, as suits these predictions.
    pub(super) fn resolved(self, market: &Market, scores: &[IndexedScore]) -> Result<Self> {
        self.check()?;
        let has_probabilities = scores.iter().all(|one| one.p_up.is_some());
        let picks = match self.picks {
            Some(picks) => picks,
            None if !self.shapes_book() && scores.iter().any(|one| one.weight.is_some()) => Picks::Weights,
            None if self.k.is_some() || self.buffer.is_some() => Picks::TopK,
            // A ranking, or a probability of beating the median stock, tells nothing of the market's direction.
            None if scores.iter().all(|one| one.p_up.map(f64::from) == Some(one.score))
                && market.rules().labels != Labels::Relative =>
            {
                Picks::Paper
            }
            None => Picks::TopK,
        };
        let refuse = |cause: &str| Err(Error::Setting(cause.into()));
        if picks == Picks::Paper && !has_probabilities {
            return refuse(
                "the paper's strategy needs p_up: trade raw scores with `strategy=top-k` or `strategy=score`",
            );
        }
        let is_unweighted = |day: &&[IndexedScore]| day.iter().all(|one| one.weight.is_none());
        if picks == Picks::Weights
            && let Some(day) = super::sessions::by_day(scores).find(is_unweighted)
        {
            let date = market.date_or_tomorrow(day[0].target);
            return refuse(&format!("the predictions for {date} have no weight: pick a `strategy` that makes its own"));
        }
        if self.neutral.sector && scores.iter().all(|one| market.sector(one.stock).is_none()) {
            return refuse("`neutral=sector` needs the stocks' sectors: give them in the market's table of companies");
        }
        let floor = if picks == Picks::Weights { 0.0 } else { MIN_DOLLAR_VOLUME };
        Ok(Self { picks: Some(picks), min_dollar_volume: self.min_dollar_volume.or(Some(floor)), ..self })
    }

    /// Whether the longs and the shorts are meant to be of one size.
    pub(super) fn is_balanced(&self) -> bool {
        self.neutral.any() || (!self.long_only && matches!(self.picks, Some(Picks::TopK | Picks::Score)))
    }
}

pub(super) fn check_floor(min_dollar_volume: Option<f64>) -> Result<()> {
    min_dollar_volume.map_or(Ok(()), |floor| Error::within("min_dollar_volume", floor, 0.0..=1e15))
}
