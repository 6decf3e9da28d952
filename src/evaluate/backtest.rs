//! Trading predictions, with costs, beside the market.

use jiff::civil::Date;
use rayon::prelude::*;
use serde::Serialize;

use super::characteristics::Characteristics;
use super::costs::BASIS_POINT;
use super::fills::Fills;
use super::ledger::{DELISTED_AFTER_DAYS, Day, Journal, Ledger, Terms};
use super::sessions::Sessions;
use super::survival::survivorship;
use super::{AnnualCosts, Costs, Entry, LeftOut, Performance, Picks, Position, Strategy, Suspect};
use crate::market::{Cells, Cutoff, IndexedScore, Market, Table};
use crate::numbers::{covariance, mean, ratio};
use crate::{Error, Result};

/// How predictions are traded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Trading {
    /// What is held.
    #[serde(flatten)]
    pub strategy: Strategy,
    /// From when.
    pub entry: Entry,
    /// At what cost.
    #[serde(flatten)]
    pub costs: Costs,
}

impl Trading {
    /// Refuses settings that are out of range, or do not go together.
    pub fn check(&self) -> Result<()> {
        self.strategy.check()?;
        self.costs.check()
    }
}

/// One day of a backtest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct DailyReturn {
    /// The day on which the positions were held.
    pub date: Date,
    /// After costs.
    #[serde(rename = "return")]
    pub net: f64,
    /// Before them.
    pub gross: f64,
    /// Of equal weights in the same stocks, at no cost.
    pub market: f64,
    /// All that was bought and sold, as a share of the capital.
    pub turnover: f64,
    /// The longs, as a share of the capital.
    pub long: f64,
    /// The shorts, as a positive share of the capital.
    pub short: f64,
}

/// What trading some predictions would have given.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Backtest {
    /// How they were traded, with the defaults that suit them filled in.
    #[serde(flatten)]
    pub trading: Trading,
    /// The usual number of days for which one day's picks were held.
    pub days_held: usize,
    /// The bars in a year, by which figures are made annual.
    pub periods_per_year: f64,
    /// After costs.
    #[serde(flatten)]
    pub net: Performance,
    /// Before them.
    pub gross: Performance,
    /// Equal weights in every predicted stock that could be traded, at no cost.
    pub market: Performance,
    /// With [`Entry::Open`], the paper's way: from close to close at no cost, which is not executable.
    pub close_to_close: Option<Performance>,
    /// After costs, with the suspect returns taken for zero, if any were held.
    pub without_suspects: Option<Performance>,
    /// What each cost came to.
    pub annual_costs: AnnualCosts,
    /// A day's mean.
    pub turnover: f64,
    /// The cost of trading at which the mean return is zero; negative if it loses even without that cost.
    pub break_even_bps: Option<f64>,
    /// The mean of longs minus shorts.
    pub net_exposure: f64,
    /// The mean of longs plus shorts.
    pub gross_exposure: f64,
    /// Of the net returns on the market's.
    pub beta: Option<f64>,
    /// The predictions that could not be traded.
    pub left_out: LeftOut,
    /// What a reader should know to judge the figures, a sentence each.
    pub notes: Vec<String>,
    /// The suspect returns that were held.
    pub suspects: Vec<Suspect>,
    /// Every day from the first prediction until the last has been held.
    pub daily_returns: Vec<DailyReturn>,
    /// What was held, by day and then stock.
    #[serde(skip)]
    pub positions: Vec<Position>,
}

impl Backtest {
    /// Trades `scores`, which are sorted, up to the market's last day.
    pub fn new(market: &Market, scores: &[IndexedScore], trading: Trading) -> Result<Self> {
        trading.check()?;
        let scores = &scores[..scores.partition_point(|one| one.target < market.dates().len())];
        let (Some(first), Some(last)) = (scores.first(), scores.last()) else {
            return Err(Error::Setting("no prediction is for a stock and a day that have prices".into()));
        };
        let trading = Trading { strategy: trading.strategy.resolved(market, scores)?, ..trading };
        let Trading { strategy, entry, costs } = trading;
        let (sessions, characteristics) = (&Sessions::new(market, scores), &Characteristics::new(market, first.target));
        let has_volume = |one: &IndexedScore| characteristics.of(one.target, one.stock).dollar_volume.is_some();
        if costs.capital.is_some() && !scores.iter().any(has_volume) {
            return Err(Error::Setting("`capital` sets trades against volumes, and the prices have none".into()));
        }
        let days_held = strategy.hold.unwrap_or_else(|| match strategy.picks {
            Some(Picks::Weights) => sessions.spacing(scores),
            _ => sessions.spacing(scores).max(sessions.horizon(scores)),
        });
        let days =
            sessions.between(first.target, sessions.last_of(last.target, days_held).min(market.dates().len() - 1));

        let fills = Fills::new(market, entry)?;
        let terms = Terms { fills, sessions, characteristics, strategy, costs, with_suspects: true };
        let everything = Strategy {
            picks: Some(Picks::TopK),
            k: Some(usize::MAX),
            long_only: true,
            min_dollar_volume: strategy.min_dollar_volume,
            ..Strategy::default()
        };
        let from_close = (entry == Entry::Open && market.rules().cutoff == Cutoff::Close)
            .then_some(Terms { fills: Fills { entry: Entry::Close, ..fills }, ..terms });
        let trade = |terms| Ledger::new(terms).trade(days, scores);
        let mut ledger = Ledger::new(terms).keeping_positions();
        let ((traded, without_suspects), others) = rayon::join(
            || {
                let traded = ledger.trade(days, scores);
                (traded, (!ledger.journal.suspects.is_empty()).then(|| trade(Terms { with_suspects: false, ..terms })))
            },
            || {
                let others = [Some(Terms { strategy: everything, ..terms }), from_close].into_par_iter().flatten();
                others.map(trade).collect::<Vec<_>>()
            },
        );
        let (unpriced, journal) = (ledger.unpriced(days[days.len() - 1]), ledger.journal);
        if traded.iter().all(|day| day.turnover == 0.0) {
            return Err(never_traded(scores.len(), journal.left_out, &strategy));
        }

        let year = sessions.per_year(market);
        let fees = |day: &Day| [costs.cost_bps * day.turnover, costs.borrow_bps * day.sides[1] / year];
        let paid = |day: &Day| BASIS_POINT * fees(day).iter().sum::<f64>() + day.impact;
        let before_costs = |days: &[Day]| Vec::from_iter(days.iter().map(|day| day.gross));
        let after_costs = |days: &[Day]| Vec::from_iter(days.iter().map(|day| day.gross - paid(day)));
        let daily_mean = |of: &dyn Fn(&Day) -> f64| mean(traded.iter().map(of));
        let (net, gross, whole) = (after_costs(&traded), before_costs(&traded), before_costs(&others[0]));
        let turnover = daily_mean(&|day| day.turnover);
        let daily = |(at, &Day { turnover, sides: [long, short], .. }): (usize, &Day)| {
            let date = market.dates()[days[at]];
            DailyReturn { date, net: net[at], gross: gross[at], market: whole[at], turnover, long, short }
        };
        let mut notes = notes(&journal, &traded, unpriced);
        if strategy.picks != Some(Picks::Weights) && scores.iter().any(|one| one.weight.is_some()) {
            notes.push("The file's own weights are not used, because the options choose another portfolio.".into());
        }
        Ok(Self {
            trading,
            days_held,
            periods_per_year: year,
            net: Performance::new(&net, year),
            gross: Performance::new(&gross, year),
            market: Performance::new(&whole, year),
            close_to_close: others.get(1).map(|days| Performance::new(&before_costs(days), year)),
            without_suspects: without_suspects.map(|days| Performance::new(&after_costs(&days), year)),
            annual_costs: AnnualCosts {
                trading: year * BASIS_POINT * daily_mean(&|day| fees(day)[0]),
                impact: year * daily_mean(&|day| day.impact),
                borrowing: year * BASIS_POINT * daily_mean(&|day| fees(day)[1]),
            },
            turnover,
            break_even_bps: ratio(mean(net.iter().copied()), turnover * BASIS_POINT).map(|left| left + costs.cost_bps),
            net_exposure: daily_mean(&|day| day.sides[0] - day.sides[1]),
            gross_exposure: daily_mean(&|day| day.sides[0] + day.sides[1]),
            beta: ratio(covariance(&net, &whole), covariance(&whole, &whole)),
            left_out: journal.left_out,
            notes: (journal.left_out.note("traded", scores.len(), strategy.min_dollar_volume).into_iter())
                .chain(notes)
                .chain(survivorship(market))
                .collect(),
            suspects: journal.suspects,
            daily_returns: traded.iter().enumerate().map(daily).collect(),
            positions: journal.positions.unwrap_or_default(),
        })
    }

    /// The daily returns: `date`, `return`, `gross`, `market`, `turnover`, `long` and `short`.
    pub fn table(&self) -> Table<'static> {
        let numbers = |of: fn(&DailyReturn) -> f64| Cells::Doubles(self.daily_returns.iter().map(of).collect());
        Table::new(vec![
            ("date", Cells::Dates(self.daily_returns.iter().map(|day| Some(day.date)).collect())),
            ("return", numbers(|day| day.net)),
            ("gross", numbers(|day| day.gross)),
            ("market", numbers(|day| day.market)),
            ("turnover", numbers(|day| day.turnover)),
            ("long", numbers(|day| day.long)),
            ("short", numbers(|day| day.short)),
        ])
    }

    /// The positions in the market that was traded: `date`, `ticker` and `weight`.
    pub fn position_table<'a>(&self, market: &'a Market) -> Table<'a> {
        let all = || self.positions.iter();
        Table::new(vec![
            ("date", Cells::Dates(all().map(|one| Some(market.dates()[one.day])).collect())),
            ("ticker", Cells::Text(all().map(|one| market.tickers()[one.stock].as_str()).collect())),
            ("weight", Cells::Doubles(all().map(|one| one.weight).collect())),
        ])
    }
}

pub(super) fn never_traded(predictions: usize, left_out: LeftOut, strategy: &Strategy) -> Error {
    let mut message = "the portfolio never holds a position.".to_owned();
    let cause = "The strategy picks none of these stocks: a long-short portfolio needs two with different scores.";
    let note = left_out.note("traded", predictions, strategy.min_dollar_volume);
    message += &format!(" {}", note.as_deref().unwrap_or(cause));
    if left_out.low_volume > 0 {
        message += " `min_dollar_volume` sets that floor.";
    }
    Error::Setting(message)
}

fn notes(journal: &Journal, days: &[Day], unpriced: usize) -> Vec<String> {
    let empty = days.iter().filter(|day| day.sides == [0.0; 2]).count();
    let delisted = format!("Positions paid out at their last close after {DELISTED_AFTER_DAYS} days without a price");
    let counts = [
        ("Days on which nothing was held", empty),
        ("Orders filled at the day's close, because the bar has no open", journal.late),
        ("Stock-days on which a position could not be traded, and kept its capital", journal.stuck),
        (&delisted, journal.delisted),
        ("Positions without a price on the last day, valued at their last close", unpriced),
        ("Orders without market impact, because the stock's volume is not known", journal.without_volume),
    ];
    counts.into_iter().filter(|&(_, count)| count > 0).map(|(what, count)| format!("{what}: {count}.")).collect()
}
