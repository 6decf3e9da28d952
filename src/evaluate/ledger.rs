//! Holding positions from day to day, through halts and price limits.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Serialize;

use super::characteristics::Characteristics;
use super::fills::{Fill, Fills};
use super::portfolio::{self, Candidate};
use super::sessions::Sessions;
use super::{Costs, Entry, LeftOut, Picks, Strategy};
use crate::market::{IndexedScore, is_suspect};

/// A position that has had no price for more calendar days is taken for delisted, and paid out at its last close. Until
/// then nothing but later bars could tell it from a halt.
pub(super) const DELISTED_AFTER_DAYS: i64 = 90;

/// A return that was held, and is so large that it may be an unadjusted split or a bad bar.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suspect {
    /// The stock.
    pub ticker: String,
    /// The day on which it was booked.
    pub date: Date,
    /// The stock's return.
    #[serde(rename = "return")]
    pub change: f64,
    /// The share of the capital that it was held with.
    pub weight: f64,
}

/// What is held of one stock on one day, once that day's orders are filled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    /// The day.
    pub day: usize,
    /// The stock.
    pub stock: usize,
    /// Its share of the capital, negative for a short.
    pub weight: f64,
}

/// One day's trading, as shares of the capital at its start.
#[derive(Default)]
pub(super) struct Day {
    /// Before costs.
    pub gross: f64,
    /// All that was bought and sold.
    pub turnover: f64,
    pub impact: f64,
    /// The longs' and the shorts' size, both positive.
    pub sides: [f64; 2],
}

/// What a backtest records besides its returns.
#[derive(Default)]
pub(super) struct Journal {
    pub left_out: LeftOut,
    /// Stock-days on which a position was to be traded and could not be.
    pub stuck: usize,
    /// Orders that were filled at the close for want of an open.
    pub late: usize,
    pub delisted: usize,
    /// Orders whose market impact is not known.
    pub without_volume: usize,
    pub suspects: Vec<Suspect>,
    /// By day, then stock. They are kept only if this starts as `Some`.
    pub positions: Option<Vec<Position>>,
}

#[derive(Clone, Copy, Default)]
struct Account {
    weight: f64,
    /// The price up to which its return has been booked, and the day of that.
    mark: f64,
    marked: usize,
    /// The weight that it should have, and whether an order for that is still to be filled.
    wanted: f64,
    is_due: bool,
    /// It no longer takes up capital. If the stock trades again after all, the return until then is still booked.
    is_paid_out: bool,
}

impl Account {
    fn held(&self) -> f64 {
        if self.is_paid_out { 0.0 } else { self.weight }
    }
}

/// A tranche: one day's picks, which share the capital with the other days' picks that are still held.
struct Part {
    weights: Vec<(usize, f64)>,
    last_day: usize,
}

/// The market and the rules that a ledger trades by.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub fills: Fills<'a>,
    pub sessions: &'a Sessions,
    pub characteristics: &'a Characteristics,
    /// The strategy, with its defaults filled in.
    pub strategy: Strategy,
    pub costs: Costs,
    /// Whether suspect returns count, or are taken for zero.
    pub with_suspects: bool,
}

pub(super) struct Ledger<'a> {
    terms: Terms<'a>,
    groups: Vec<usize>,
    accounts: Vec<Account>,
    parts: Vec<Part>,
    today: Day,
    /// What has been gained since the weights last drifted.
    gain: f64,
    pub journal: Journal,
}

impl<'a> Ledger<'a> {
    pub fn new(terms: Terms<'a>) -> Self {
        let (market, mut sectors) = (terms.fills.market, BTreeMap::new());
        let group = |stock| {
            let next = sectors.len();
            *sectors.entry(market.sector(stock).filter(|_| terms.strategy.neutral.sector)).or_insert(next)
        };
        let groups: Vec<usize> = (0..market.tickers().len()).map(group).collect();
        let accounts = vec![Account::default(); groups.len()];
        Self {
            terms,
            groups,
            accounts,
            parts: Vec::new(),
            today: Day::default(),
            gain: 0.0,
            journal: Journal::default(),
        }
    }

    pub fn keeping_positions(mut self) -> Self {
        self.journal.positions = Some(Vec::new());
        self
    }

    /// Replaces the positions by these shares of the capital, one for each stock, before this day's trading.
    pub fn take_over(&mut self, held: &[f64], day: usize) {
        for (stock, (account, &weight)) in self.accounts.iter_mut().zip(held).enumerate() {
            let (marked, mark) = self.terms.fills.exit(day - 1, stock).unwrap_or((day, 1.0));
            *account = Account { weight, mark, marked, ..Account::default() };
        }
    }

    /// Trades these days, which include those of `scores`.
    pub fn trade(&mut self, days: &[usize], mut scores: &[IndexedScore]) -> Vec<Day> {
        let trade_day = |&day: &usize| {
            let today;
            (today, scores) = scores.split_at(scores.partition_point(|one| one.target == day));
            self.pay_out_delisted(day);
            self.plan(day, today);
            self.fill_orders(day);
            self.take_stock(day);
            self.hold(day);
            std::mem::take(&mut self.today)
        };
        days.iter().map(trade_day).collect()
    }

    /// The positions whose stock has no bar on this day, although its exchange is open.
    pub fn unpriced(&self, day: usize) -> usize {
        let market = self.terms.fills.market;
        let is_halted = |stock| market.is_open(day, stock) && market.quote(day, stock).is_none();
        self.accounts.iter().enumerate().filter(|(stock, account)| account.held() != 0.0 && is_halted(*stock)).count()
    }

    fn pay_out_delisted(&mut self, day: usize) {
        let date = |day| self.terms.fills.market.date_or_tomorrow(day);
        for (stock, account) in self.accounts.iter_mut().enumerate() {
            if account.held() != 0.0
                && account.marked + 1 < day
                && date(day).duration_since(date(account.marked)).as_hours() > 24 * DELISTED_AFTER_DAYS
                && self.terms.fills.on(day, stock).is_none()
            {
                self.today.turnover += account.weight.abs();
                self.journal.delisted += 1;
                account.is_paid_out = true;
            }
        }
    }

    /// Rebalances to the mean of the tranches whenever one begins or ends. In between, the positions drift.
    fn plan(&mut self, day: usize, scores: &[IndexedScore]) {
        let Terms { strategy, sessions, .. } = self.terms;
        let before = self.parts.len();
        if strategy.hold.is_some() || !scores.is_empty() {
            self.parts.retain(|part| part.last_day >= day);
        }
        if !scores.is_empty() {
            // Weights that came with the predictions are the whole portfolio, whatever their horizon.
            let target = scores.iter().filter_map(|one| one.until).max();
            let target = target.filter(|_| strategy.picks != Some(Picks::Weights)).unwrap_or(day);
            let last_day = strategy.hold.map_or(target, |days| sessions.last_of(day, days));
            let weights = self.pick(day, scores);
            self.parts.push(Part { weights, last_day });
        } else if self.parts.len() == before {
            return;
        }
        self.accounts.iter_mut().for_each(|account| account.wanted = 0.0);
        for &(stock, weight) in self.parts.iter().flat_map(|part| &part.weights) {
            self.accounts[stock].wanted += weight / self.parts.len() as f64;
        }
        self.accounts.iter_mut().for_each(|account| account.is_due = account.wanted != 0.0 || account.held() != 0.0);
    }

    /// Picks the day's stocks. One that cannot be traded gives its place to the next.
    fn pick(&mut self, day: usize, scores: &[IndexedScore]) -> Vec<(usize, f64)> {
        let Terms { fills, characteristics, strategy, .. } = self.terms;
        let (left_out, mut candidates, mut locked) = (&mut self.journal.left_out, Vec::new(), Vec::new());
        for prediction in scores {
            let (stock, profile) = (prediction.stock, characteristics.of(day, prediction.stock));
            match fills.on(day, stock) {
                None => left_out.no_price += 1,
                Some(_) if profile.is_below(strategy.min_dollar_volume.unwrap_or(0.0)) => left_out.low_volume += 1,
                Some(fill) => {
                    let (held, group, beta) = (self.accounts[stock].held(), self.groups[stock], profile.beta.into());
                    locked.extend(fill.is_locked().then_some((candidates.len(), fill)));
                    candidates.push(Candidate { prediction, held, group, beta });
                }
            }
        }
        loop {
            let weights = portfolio::weights(&strategy, &candidates);
            let is_blocked = |&(index, fill): &(usize, Fill)| {
                fill.blocks(weights[index]) && candidates[index].held * weights[index] <= 0.0
            };
            let blocked: Vec<usize> = locked.extract_if(.., |one| is_blocked(one)).map(|(index, _)| index).collect();
            if blocked.is_empty() {
                let stocks = candidates.iter().map(|one| one.prediction.stock);
                return stocks.zip(weights).filter(|&(_, weight)| weight != 0.0).collect();
            }
            left_out.locked += blocked.len();
            blocked.iter().rev().for_each(|&index| _ = candidates.remove(index));
            locked.iter_mut().for_each(|(index, _)| *index -= blocked.partition_point(|gone| gone < index));
        }
    }

    /// Fills the orders that are due: at the open, and then at the close those whose bar has no open.
    fn fill_orders(&mut self, day: usize) {
        let due = self.accounts.iter().enumerate().filter(|(_, account)| account.is_due);
        let orders = due.filter_map(|(stock, _)| Some((stock, self.terms.fills.on(day, stock)?)));
        let (late, prompt): (Vec<_>, Vec<_>) = orders.partition(|(_, fill)| fill.late);
        self.execute(day, prompt);
        late.iter().for_each(|&(stock, fill)| self.mark(day, stock, fill.price));
        self.drift();
        self.journal.late += self.execute(day, late);
    }

    /// Returns how many of the orders were filled.
    fn execute(&mut self, day: usize, mut orders: Vec<(usize, Fill)>) -> usize {
        let Terms { costs, characteristics, .. } = self.terms;
        let affordable = |account: &Account, shares: [f64; 2]| account.wanted * shares[side(account.wanted)];
        let shares = loop {
            if orders.is_empty() {
                return 0;
            }
            let (shares, before) = (self.affordable_shares(&orders), orders.len());
            orders.retain(|&(stock, fill)| {
                !fill.blocks(affordable(&self.accounts[stock], shares) - self.accounts[stock].held())
            });
            if orders.len() == before {
                break shares;
            }
        };
        for &(stock, fill) in &orders {
            let account = &mut self.accounts[stock];
            let weight = affordable(account, shares);
            let traded = (weight - account.held()).abs();
            self.today.turnover += traded;
            match costs.impact_of(traded, || characteristics.of(day, stock)) {
                Some(impact) => self.today.impact += impact,
                None => self.journal.without_volume += 1,
            }
            *account = Account { weight, mark: fill.price, marked: day, is_due: false, is_paid_out: false, ..*account };
        }
        orders.len()
    }

    /// The shares of the long and of the short orders that can be paid for, since the other positions keep their
    /// capital. In a balanced portfolio they are charged to their own side first.
    fn affordable_shares(&self, orders: &[(usize, Fill)]) -> [f64; 2] {
        let (mut wanted, mut ordered, mut kept) = ([0.0; 2], [0.0; 2], [0.0; 2]);
        let mut orders = orders.iter().map(|order| order.0).peekable();
        for (stock, account) in self.accounts.iter().enumerate() {
            wanted[side(account.wanted)] += account.wanted.abs();
            match orders.next_if_eq(&stock) {
                Some(_) => ordered[side(account.wanted)] += account.wanted.abs(),
                None => kept[side(account.held())] += account.held().abs(),
            }
        }
        let share = |room: f64, asked: f64| if asked > room.max(0.0) { room.max(0.0) / asked } else { 1.0 };
        let is_balanced = self.terms.strategy.is_balanced();
        let own = [0, 1].map(|side| if is_balanced { share(wanted[side] - kept[side], ordered[side]) } else { 1.0 });
        let limit = f64::max(wanted[0] + wanted[1], 1.0);
        let both = share(limit - kept[0] - kept[1], own[0] * ordered[0] + own[1] * ordered[1]);
        own.map(|own| own * both)
    }

    fn take_stock(&mut self, day: usize) {
        for (stock, account) in self.accounts.iter().enumerate().filter(|(_, account)| account.held() != 0.0) {
            self.today.sides[side(account.weight)] += account.weight.abs();
            self.journal.stuck += usize::from(account.is_due && self.terms.fills.market.is_open(day, stock));
            if let Some(positions) = &mut self.journal.positions {
                positions.push(Position { day, stock, weight: account.weight });
            }
        }
    }

    /// Books the returns up to the next day's entry, as far as there are prices, and lets the weights drift.
    fn hold(&mut self, day: usize) {
        let (Fills { market, entry }, next) = (self.terms.fills, self.terms.sessions.last_of(day, 2));
        for stock in 0..self.accounts.len() {
            if self.accounts[stock].weight != 0.0 {
                let open = market.quote(next, stock).and_then(|quote| quote.open).filter(|_| entry == Entry::Open);
                if let Some(price) = open.or_else(|| Some(market.quote(day, stock)?.close)) {
                    self.mark(day, stock, price);
                }
            }
        }
        self.drift();
    }

    /// Adds the gain to the day's return, and makes the weights shares of the capital that there now is.
    fn drift(&mut self) {
        let gain = std::mem::take(&mut self.gain);
        self.today.gross += gain * (1.0 + self.today.gross);
        // A loss of all the capital leaves nothing to drift.
        let scale = if gain > -1.0 { (1.0 + gain).recip() } else { 0.0 };
        self.accounts.iter_mut().for_each(|account| account.weight *= scale);
    }

    /// Books a position's return up to this price.
    fn mark(&mut self, day: usize, stock: usize, price: f64) {
        let (market, account) = (self.terms.fills.market, &mut self.accounts[stock]);
        if account.weight == 0.0 {
            return;
        }
        let mut change = price / account.mark - 1.0;
        if is_suspect(change) {
            let (ticker, date) = (market.tickers()[stock].clone(), market.dates()[day]);
            self.journal.suspects.push(Suspect { ticker, date, change, weight: account.weight });
            change *= f64::from(self.terms.with_suspects);
        }
        self.gain += account.weight * change;
        let weight = account.held() * (1.0 + change);
        *account = Account { weight, mark: price, marked: day, is_paid_out: false, ..*account };
    }
}

/// 0 for a long, 1 for a short.
fn side(weight: f64) -> usize {
    usize::from(weight < 0.0)
}
