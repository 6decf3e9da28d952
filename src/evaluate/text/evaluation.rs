//! An evaluation in words and tables.

use std::fmt;

use super::{number, paragraphs, range};
use crate::Grid;
use crate::evaluate::costs::BASIS_POINT;
use crate::evaluate::{Bin, Decay, Entry, Estimate, Estimates, Evaluation, Group, Measure, Ranking, Rival, Turnover};

const INTERVAL: &str = "95% interval";

fn cells(Estimate { value, interval }: Estimate) -> [String; 2] {
    [number(value, 3), range(interval, 3)]
}

fn row(name: impl ToString, cells: impl IntoIterator<Item = String>) -> Vec<String> {
    [name.to_string()].into_iter().chain(cells).collect()
}

fn row_in_basis_points((name, Estimate { value, interval }): (impl ToString, Estimate)) -> Vec<String> {
    let scale = |value| value / BASIS_POINT;
    row(name, [number(value.map(scale), 1), range(interval.map(|ends| ends.map(scale)), 1)])
}

/// A table's text, or nothing if it has no rows.
fn filled(grid: Grid) -> String {
    if grid.rows.is_empty() { String::new() } else { grid.to_string() }
}

/// A row of main scores under each name. A column that no row has a figure for is left out.
fn summary<'a>(header: &[&str], rows: impl Iterator<Item = (Vec<String>, &'a Estimates)>) -> Grid {
    let main = |(first, scores): (Vec<String>, &Estimates)| {
        let papers = [Measure::Accuracy, Measure::Mcc].map(|measure| number(scores[measure].value, 3));
        [first, [cells(scores[Measure::RankIc]), cells(scores[Measure::AllMcc]), papers].concat()].concat()
    };
    let main_header = ["rank IC", INTERVAL, "MCC, all moves", INTERVAL, "papers' accuracy", "papers' MCC"];
    let mut grid = Grid::new([header, &main_header].concat(), rows.map(main));
    for column in (header.len()..grid.header.len()).rev() {
        if grid.rows.iter().all(|row| row[column] == "-") {
            grid.rows.iter_mut().chain([&mut grid.header]).for_each(|row| _ = row.remove(column));
        }
    }
    grid
}

impl Evaluation {
    fn rivals(&self) -> impl Iterator<Item = (String, &Rival)> {
        let baselines = self.baselines.iter().map(|(name, rival)| (name.to_string(), rival));
        baselines.chain(self.against.iter().map(|rival| ("against".into(), rival)))
    }

    /// The wanted measures that are defined, with their intervals and beside the baselines': first those of the returns
    /// that the verdict goes by, and then the papers'.
    pub fn grids(&self, wanted: impl Fn(Measure) -> bool) -> [Grid; 2] {
        let traded = match self.entry {
            Entry::Open => "from the next open",
            Entry::Close => "from the close",
        };
        let measure_row = |(measure, _, name): (Measure, &str, &str)| {
            let rivals = self.rivals().map(|(_, rival)| number(rival.scores[measure].value, 3));
            row(name, cells(self.test[measure]).into_iter().chain(rivals))
        };
        [(traded, false), ("the papers' scores", true)].map(|(heading, is_from_papers)| {
            let header = ["model", INTERVAL].map(String::from).into_iter().chain(self.rivals().map(|rival| rival.0));
            let is_shown = |measure: Measure| {
                wanted(measure) && measure.is_from_papers() == is_from_papers && self.test[measure].value.is_some()
            };
            let rows = Measure::ALL.into_iter().filter(|all| is_shown(all.0)).map(measure_row).collect();
            Grid { header: row(heading, header), rows }
        })
    }

    /// The model's lead over each baseline.
    pub fn differences(&self) -> Grid {
        summary(&["model minus"], self.rivals().map(|(name, rival)| (vec![name], &rival.difference)))
    }

    /// Each tenth of the predictions, and how often it went up.
    pub fn calibration_grid(&self) -> Grid {
        let bin =
            |bin: &Bin| row(format!("{:.3}", bin.p_up), [format!("{:.3}", bin.went_up), bin.predictions.to_string()]);
        Grid::new(["mean p_up", "went up", "predictions"], self.calibration.iter().map(bin))
    }

    /// What was scored, and by which returns.
    pub fn extent(&self) -> String {
        let Self { predictions, days, from, to, samples, horizon, .. } = self;
        let length = if *horizon == 1 { "one day".into() } else { format!("{horizon} days") };
        let start = match self.entry {
            Entry::Open => "the next open",
            Entry::Close => "the close",
        };
        let mut text =
            format!("{predictions} predictions on {days} days, {from} to {to}, scored over {length} from {start}.");
        if *samples > 0 {
            text += &format!("\nThe papers' scores count the {samples} that moved enough for a label.");
        }
        text
    }

    /// The main scores and the verdict.
    pub fn short_form(&self) -> String {
        use Measure::{Accuracy, AllMcc, Mcc, RankIc};
        let grids = self.grids(|measure| matches!(measure, Accuracy | Mcc | AllMcc | RankIc)).map(filled);
        paragraphs(grids.into_iter().chain(self.closing()))
    }

    fn closing(&self) -> [String; 2] {
        let method = "The verdict judges both ranking and direction, so it uses wider intervals, of 97.5%.";
        [self.notes.join("\n"), format!("{method}\n{}", self.verdict)]
    }
}

impl Ranking {
    /// Each quantile's return over the day's mean, and the highest's over the lowest.
    pub fn quantile_grid(&self) -> Grid {
        let count = self.quantile_returns.len();
        let name = |quantile: usize| match quantile {
            1 => "1, the lowest scores".into(),
            _ if quantile == count => format!("{count}, the highest"),
            _ => quantile.to_string(),
        };
        let rows = (1..).map(name).zip(self.quantile_returns.iter().copied());
        let rows = rows.chain([(format!("{count} minus 1"), self.quantile_spread)]).filter(|row| row.1.value.is_some());
        Grid::new(["quantile", "bp over the mean", INTERVAL], rows.map(row_in_basis_points))
    }

    /// The rank IC with later returns.
    pub fn decay_grid(&self) -> Grid {
        let day = |one: &Decay| row(one.day, [cells(one.on_day), cells(one.through_day)].concat());
        let known = self.decay.iter().filter(|one| one.through_day.value.is_some());
        Grid::new(["days ahead", "rank IC, that day", INTERVAL, "rank IC, all days so far", INTERVAL], known.map(day))
    }

    /// How the ranking changes from one day's predictions to the next.
    pub fn turnover_grid(&self) -> Grid {
        let Turnover { top, bottom, rank_autocorrelation } = self.turnover;
        let rows = [
            ("share new to the highest quantile", top),
            ("share new to the lowest quantile", bottom),
            ("rank autocorrelation", rank_autocorrelation),
        ];
        let known = rows.into_iter().filter(|row| row.1.value.is_some());
        Grid::new(["turnover", "mean", INTERVAL], known.map(|(name, estimate)| row(name, cells(estimate))))
    }

    /// The return of a portfolio that is weighted by rank, and where it comes from.
    pub fn attribution_grid(&self) -> Grid {
        let rows = self.attribution.iter().flat_map(|parts| {
            [
                ("in all", parts.total),
                ("  from the market (beta)", parts.market),
                ("  from size (dollar volume)", parts.size),
                ("  from momentum", parts.momentum),
                ("  from reversal", parts.reversal),
                ("left after these", parts.residual),
            ]
        });
        Grid::new(["return of a rank-weighted portfolio", "bp", INTERVAL], rows.map(row_in_basis_points))
    }
}

impl Group {
    /// A row for each, under this heading.
    pub fn grid(heading: &str, groups: &[Self]) -> Grid {
        let rows = groups.iter().map(|group| (row(&group.name, [group.predictions.to_string()]), &group.scores));
        summary(&[heading, "predictions"], rows)
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ([traded, papers], ranking) = (self.grids(|_| true), &self.ranking);
        let grids = [
            traded,
            papers,
            self.differences(),
            ranking.quantile_grid(),
            ranking.decay_grid(),
            ranking.turnover_grid(),
            ranking.attribution_grid(),
            self.calibration_grid(),
        ];
        f.write_str(&paragraphs([self.extent()].into_iter().chain(grids.map(filled)).chain(self.closing())))
    }
}
