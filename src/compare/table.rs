//! A comparison's scores, as text, Markdown and CSV.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::{Job, departures};
use crate::evaluate::Scores;
use crate::table::output::csv_bytes;
use crate::train::{Metrics, RankIcs, StopOn};
use crate::{Grid, Published, Variant};

/// One job's scores: means over its seeds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    /// The model.
    pub model: Variant,
    /// What the grid changed, as `name=value`.
    pub settings: Vec<String>,
    /// The run's folder.
    pub run: PathBuf,
    /// How many seeds.
    pub seeds: usize,
    /// On the validation days, once the job has finished.
    pub valid: Option<Scores>,
    /// What its epochs were chosen by.
    pub stop_on: StopOn,
    /// That score on the validation days, by which a model's jobs are ranked.
    pub stopping_score: Option<f64>,
    /// The rank ICs. Only a job with test scores has those of the test days.
    pub rank_ic: RankIcs,
    /// On the test days. Only the model's best job has them, once all its jobs have finished.
    pub test: Option<Scores>,
    /// Their standard deviation over seeds.
    pub test_deviation: Option<Scores>,
    /// The wall time of training all its seeds.
    pub seconds: Option<f64>,
    /// The paper's scores, on the StockNet data.
    pub published: Option<Published>,
}

/// A row for each job: by model, and then from the best on the validation days.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Table {
    /// The rows.
    pub rows: Vec<Row>,
    /// The test scores of always predicting up.
    pub always_up: Option<Scores>,
    /// How to read it, and how the runs differ from the papers'.
    pub notes: Vec<String>,
}

impl Table {
    pub(super) fn new(jobs: &[(&Job, Option<Metrics>)], on_stocknet: bool) -> Self {
        let finished = jobs.iter().find_map(|(_, metrics)| metrics.as_ref());
        let mut table =
            Self { rows: Vec::new(), always_up: finished.map(|metrics| metrics.always_up), notes: Vec::new() };
        if let Some(Metrics { test_samples, .. }) = finished {
            let seeds = jobs[0].0.config.training.seeds;
            table
                .notes
                .push(format!("Mean ± standard deviation over {seeds} seed(s), on {test_samples} test samples."));
        }
        for of_model in jobs.chunk_by(|a, b| a.0.config.model.name == b.0.config.model.name) {
            let stop_on = ranking_score(of_model);
            let score = |metrics: &Option<Metrics>| metrics.as_ref().map(|metrics| metrics.stopping_score(stop_on));
            let merit = |metrics: &Option<Metrics>| score(metrics).map_or(f64::MIN, |score| stop_on.merit(score));
            let mut ranked: Vec<_> = of_model.iter().collect();
            ranked.sort_by(|a, b| merit(&b.1).total_cmp(&merit(&a.1)));
            let complete = of_model.iter().all(|(_, metrics)| metrics.is_some());
            if of_model.len() > 1 {
                table.note(format!("Only a model's best settings by validation {} get test scores.", stop_on.label()));
            }
            for (rank, (job, metrics)) in ranked.into_iter().enumerate() {
                let (model, chosen) = (job.config.model.name, metrics.as_ref().filter(|_| complete && rank == 0));
                let published = chosen.filter(|_| on_stocknet).and_then(|_| model.published());
                if published.is_some() {
                    departures(&job.config).into_iter().for_each(|note| table.note(note));
                }
                table.rows.push(Row {
                    model,
                    settings: job.settings.clone(),
                    run: job.folder.clone(),
                    seeds: job.config.training.seeds,
                    valid: metrics.as_ref().map(|metrics| metrics.valid),
                    stop_on,
                    stopping_score: score(metrics),
                    rank_ic: chosen.map_or(
                        RankIcs {
                            valid: metrics.as_ref().and_then(|metrics| metrics.rank_ic.valid),
                            ..RankIcs::default()
                        },
                        |metrics| metrics.rank_ic,
                    ),
                    test: chosen.map(|metrics| metrics.test),
                    test_deviation: chosen.map(|metrics| metrics.test_deviation),
                    seconds: metrics.as_ref().map(|metrics| metrics.seconds),
                    published,
                });
            }
        }
        table
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// A header and the rows, without the columns that are empty.
    fn cells(&self) -> Vec<Vec<String>> {
        let scores = |mean: Option<Scores>, deviation: Option<Scores>| {
            let values = |scores: Scores| [100.0 * scores.accuracy, scores.f1, scores.mcc];
            let cell = |scores: Option<Scores>, column: usize| scores.map(|scores| values(scores)[column]);
            [(0, 1), (1, 3), (2, 3)].map(|(column, digits)| match (cell(mean, column), cell(deviation, column)) {
                (Some(mean), Some(deviation)) => format!("{mean:.digits$} ± {deviation:.digits$}"),
                (mean, _) => mean.map_or_default(|mean| format!("{mean:.digits$}")),
            })
        };
        let valid = format!("validation {}", self.rows.first().map_or("", |row| row.stop_on.label()));
        let header = ["model", "settings", &valid, "rank IC", "accuracy, %", "F1", "MCC", "time", "published"];
        let mut lines = vec![header.map(String::from)];
        for row in &self.rows {
            let [accuracy, f1, mcc] = scores(row.test, row.test_deviation.filter(|_| row.seeds > 1));
            let valid = row.stopping_score.map_or("not run yet".into(), |score| format!("{score:.4}"));
            let rank_ic = match (row.rank_ic.test, row.rank_ic.test_deviation.filter(|_| row.seeds > 1)) {
                (Some(mean), Some(deviation)) => format!("{mean:.3} ± {deviation:.3}"),
                (mean, _) => mean.map_or_default(|mean| format!("{mean:.3}")),
            };
            let time = row.seconds.map_or_default(|seconds| format!("{seconds:.0} s"));
            let published = row.published.map_or_default(|published| published.to_string());
            lines.push([
                row.model.to_string(),
                row.settings.join(" "),
                valid,
                rank_ic,
                accuracy,
                f1,
                mcc,
                time,
                published,
            ]);
        }
        if self.always_up.is_some() {
            let ([accuracy, f1, mcc], none) = (scores(self.always_up, None), String::new);
            lines.push(["always up".into(), none(), none(), none(), accuracy, f1, mcc, none(), none()]);
        }
        let used = |column: &usize| lines[1..].iter().any(|line| !line[*column].is_empty());
        lines.iter().map(|line| (0..header.len()).filter(used).map(|column| line[column].clone()).collect()).collect()
    }

    /// The table and its notes, in Markdown.
    pub fn markdown(&self) -> String {
        let escape = |text: &String| {
            let marked = |c| "\\`*[]<>|&".contains(c).then_some('\\').into_iter().chain([c]);
            text.chars().flat_map(marked).collect::<String>()
        };
        let cells = self.cells();
        let line = |cells: &Vec<String>| format!("| {} |", Vec::from_iter(cells.iter().map(escape)).join(" | "));
        let mut lines: Vec<_> = cells.iter().map(line).collect();
        lines.insert(1, format!("|{}", "---|".repeat(cells[0].len())));
        lines.push(String::new());
        lines.extend(self.notes.iter().map(|note| format!("- {}", escape(note))));
        lines.join("\n")
    }

    /// The rows, with a number or nothing in each cell of a score.
    pub fn csv(&self) -> std::io::Result<Vec<u8>> {
        let header = [
            "model",
            "settings",
            "seeds",
            "valid_mcc",
            "accuracy",
            "accuracy_deviation",
            "f1",
            "f1_deviation",
            "mcc",
            "mcc_deviation",
            "seconds",
            "published_accuracy",
            "published_f1",
            "published_mcc",
            "stop_on",
            "stopping_score",
            "valid_rank_ic",
            "rank_ic",
            "rank_ic_deviation",
        ];
        let cells = |row: &Row| {
            let number = |value: Option<f64>| value.map_or_default(|value| value.to_string());
            let Row { valid, test, test_deviation: deviation, published, .. } = *row;
            [
                row.model.to_string(),
                row.settings.join(" "),
                row.seeds.to_string(),
                number(valid.map(|scores| scores.mcc)),
                number(test.map(|scores| scores.accuracy)),
                number(deviation.map(|scores| scores.accuracy)),
                number(test.map(|scores| scores.f1)),
                number(deviation.map(|scores| scores.f1)),
                number(test.map(|scores| scores.mcc)),
                number(deviation.map(|scores| scores.mcc)),
                number(row.seconds),
                number(published.and_then(|scores| scores.accuracy)),
                number(published.and_then(|scores| scores.f1)),
                number(published.map(|scores| scores.mcc)),
                row.stop_on.to_string(),
                number(row.stopping_score),
                number(row.rank_ic.valid),
                number(row.rank_ic.test),
                number(row.rank_ic.test_deviation),
            ]
        };
        csv_bytes(header, self.rows.iter().map(cells))
    }
}

/// The score that the jobs stopped on. Where they differ in that, or stopped on losses of different kinds, it is one that
/// means the same for all.
fn ranking_score(jobs: &[(&Job, Option<Metrics>)]) -> StopOn {
    let kind = |(job, _): &(&Job, _)| {
        let training = &job.config.training;
        (training.stop_on, (training.stop_on == StopOn::Loss).then_some(training.loss))
    };
    match jobs.iter().all(|job| kind(job) == kind(&jobs[0])) {
        true => kind(&jobs[0]).0,
        false if jobs.iter().any(|(job, _)| job.config.training.loss.ranks()) => StopOn::RankIc,
        false => StopOn::Mcc,
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut rows = self.cells();
        writeln!(f, "{}", Grid { header: rows.remove(0), rows })?;
        write!(f, "\n{}", self.notes.join("\n"))
    }
}
