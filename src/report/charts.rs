//! The report's charts, as SVG. They hold no text of the user's.

use std::ops::Range;

use jiff::civil::Date;
use plotters::prelude::*;
use serde::Serialize;

use super::style::{BLUE, Drawn, MUTED, ORANGE, RULE, text};
use crate::evaluate::{Backtest, Bin, DailyIc, DailyReturn, Decay, Estimate, Performance};
use crate::numbers::mean;
use crate::train::{Epoch, Metrics, StopOn};

/// Each seed of each fold has a curve, up to this many.
const MOST_CURVES: usize = 40;
/// The daily IC is smoothed over this many days.
const MONTH: usize = 21;

/// A title, a legend and a picture.
#[derive(Serialize)]
pub struct Chart {
    title: &'static str,
    /// Names and CSS colours.
    legend: Vec<(&'static str, String)>,
    svg: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Line,
    Area,
    Dots,
    /// A line that the others are read against.
    Faint,
}

/// Lines that share a name.
struct Series {
    name: &'static str,
    colour: RGBColor,
    mark: Mark,
    lines: Vec<Vec<(f64, f64)>>,
}

struct Axes<'a> {
    size: (u32, u32),
    x: &'a dyn Fn(&f64) -> String,
    y: &'a dyn Fn(&f64) -> String,
}

const HALF: (u32, u32) = (480, 250);

fn plain(value: &f64) -> String {
    format!("{:.3}", (1000.0 * value).round() / 1000.0 + 0.0)
}

fn percent(value: &f64) -> String {
    format!("{}%", (1000.0 * value).round() / 10.0 + 0.0)
}

fn whole(value: &f64) -> String {
    if value.fract() == 0.0 { format!("{value:.0}") } else { String::new() }
}

/// The label of a chart whose days are numbered from 1.
fn date_label(day: &f64, date: impl Fn(usize) -> Option<Date>) -> String {
    date((*day as usize).wrapping_sub(1)).filter(|_| day.fract() == 0.0).map_or_default(|date| date.to_string())
}

/// Each estimate as a dot on its interval, over a line at zero.
fn dots_on_intervals(name: &'static str, estimates: impl Iterator<Item = (usize, Estimate)> + Clone) -> [Series; 2] {
    let estimates = estimates.map(|(x, estimate)| (x as f64, estimate));
    let dots: Vec<_> = estimates.clone().filter_map(|(x, estimate)| Some((x, estimate.value?))).collect();
    let mut lines: Vec<_> =
        estimates.filter_map(|(x, estimate)| Some(estimate.interval?.map(|y| (x, y)).to_vec())).collect();
    lines.extend(dots.first().zip(dots.last()).map(|(first, last)| vec![(first.0 - 0.4, 0.0), (last.0 + 0.4, 0.0)]));
    [
        Series { name: "95% interval", colour: MUTED, mark: Mark::Line, lines },
        Series { name, colour: BLUE, mark: Mark::Dots, lines: vec![dots] },
    ]
}

pub(super) fn quantiles(returns: &[Estimate]) -> Drawn<Chart> {
    let basis_points = |value: &f64| format!("{} bp", (1e6 * value).round() / 100.0 + 0.0);
    let series = dots_on_intervals("mean", (1..).zip(returns.iter().copied()));
    draw("Return by quantile", &Axes { size: HALF, x: &whole, y: &basis_points }, &series)
}

pub(super) fn decay(decay: &[Decay]) -> Drawn<Chart> {
    let series = dots_on_intervals("mean", decay.iter().map(|one| (one.day, one.on_day)));
    draw("Rank IC on each later day", &Axes { size: HALF, x: &whole, y: &plain }, &series)
}

pub(super) fn daily_ic(days: &[DailyIc]) -> Drawn<Chart> {
    let daily: Vec<(f64, f64)> = (1..).map(f64::from).zip(days.iter().map(|day| day.rank_ic)).collect();
    let smooth = daily.windows(MONTH).map(|month| (month[MONTH - 1].0, mean(month.iter().map(|day| day.1)))).collect();
    let series = [
        Series { name: "each day", colour: MUTED, mark: Mark::Faint, lines: vec![daily] },
        Series { name: "mean of the last 21", colour: BLUE, mark: Mark::Line, lines: vec![smooth] },
    ];
    let date = |day: &f64| date_label(day, |index| days.get(index).map(|day| day.date));
    draw(
        "Rank IC by day",
        &Axes { size: (980, 200), x: &date, y: &|ic| format!("{:.2}", (100.0 * ic).round() / 100.0 + 0.0) },
        &series,
    )
}

pub(super) fn learning(metrics: &Metrics, stop_on: StopOn) -> Drawn<[Chart; 2]> {
    let (kind, title) =
        if stop_on == StopOn::RankIc { (stop_on, "Rank IC by epoch") } else { (StopOn::Mcc, "MCC by epoch") };
    let series = |name, colour, of: &dyn Fn(&Epoch) -> f64| {
        let curve = |epochs: &[Epoch]| (1..).map(f64::from).zip(epochs.iter().map(of)).collect();
        let lines = metrics.seeds.iter().rev().take(MOST_CURVES).map(|seed| curve(&seed.epochs)).collect();
        Series { name, colour, mark: Mark::Line, lines }
    };
    let kept = metrics.seeds.iter().rev().take(MOST_CURVES).filter_map(|seed| {
        Some(vec![(seed.best_epoch as f64, seed.epochs.get(seed.best_epoch.checked_sub(1)?)?.score(kind))])
    });
    let kept = Series { name: "kept", colour: BLUE, mark: Mark::Dots, lines: kept.collect() };
    let axes = Axes { size: HALF, x: &whole, y: &plain };
    let losses =
        [series("training", BLUE, &|epoch| epoch.loss), series("validation", ORANGE, &|epoch| epoch.valid_loss)];
    Ok([
        draw("Loss by epoch", &axes, &losses)?,
        draw(title, &axes, &[series("validation", ORANGE, &|epoch| epoch.score(kind)), kept])?,
    ])
}

pub(super) fn calibration(bins: &[Bin]) -> Drawn<Chart> {
    let points: Vec<_> = bins.iter().map(|bin| (bin.p_up, bin.went_up)).collect();
    let ideal = points.iter().map(|&(p_up, _)| (p_up, p_up)).collect();
    let series = [
        Series { name: "perfect", colour: MUTED, mark: Mark::Line, lines: vec![ideal] },
        Series { name: "a tenth of the predictions", colour: BLUE, mark: Mark::Dots, lines: vec![points] },
    ];
    draw("Share that went up, by predicted probability", &Axes { size: HALF, x: &percent, y: &percent }, &series)
}

pub(super) fn equity(backtest: &Backtest) -> Drawn<[Chart; 2]> {
    let days = &backtest.daily_returns;
    let curve = |of: fn(&DailyReturn) -> f64| Performance::curve(&Vec::from_iter(days.iter().map(of)));
    let line = |values: Vec<f64>| vec![(0..).map(f64::from).zip([0.0].into_iter().chain(values)).collect()];
    // Capital compounds, so it is drawn by its logarithm.
    let growth = |name, colour, of| {
        let lines = line(curve(of).iter().map(|[capital, _]| capital.max(1e-3).ln()).collect());
        Series { name, colour, mark: Mark::Line, lines }
    };
    let capital = [
        growth("equal-weight market", MUTED, |day| day.market),
        growth("before costs", ORANGE, |day| day.gross),
        growth("after costs", BLUE, |day| day.net),
    ];
    let lines = line(curve(|day| day.net).iter().map(|[_, drawdown]| *drawdown).collect());
    let drawdown = [Series { name: "after costs", colour: BLUE, mark: Mark::Area, lines }];
    let date = |day: &f64| date_label(day, |index| days.get(index).map(|day| day.date));
    Ok([
        draw("Growth of 1", &Axes { size: (980, 280), x: &date, y: &|log| format!("{:.2}", log.exp()) }, &capital)?,
        draw("Drawdown", &Axes { size: (980, 140), x: &date, y: &percent }, &drawdown)?,
    ])
}

fn draw(title: &'static str, axes: &Axes, all: &[Series]) -> Drawn<Chart> {
    let points = || all.iter().flat_map(|series| series.lines.iter().flatten());
    let (across, up) = (span(points().map(|point| point.0), 0.02), span(points().map(|point| point.1), 0.06));
    let (mut svg, labels) = (String::new(), text(15, MUTED));
    {
        let area = SVGBackend::with_string(&mut svg, axes.size).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin_top(8)
            .margin_right(36)
            .x_label_area_size(24)
            .y_label_area_size(56)
            .build_cartesian_2d(across, up)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(RULE)
            .axis_style(RULE)
            .label_style(labels)
            .x_labels(8)
            .y_labels(axes.size.1 as usize / 35)
            .x_label_formatter(axes.x)
            .y_label_formatter(axes.y)
            .draw()?;
        for Series { colour, mark, lines, .. } in all {
            let stroke = if lines.len() > 1 { colour.mix(0.55).stroke_width(1) } else { colour.stroke_width(2) };
            for line in lines.iter().map(|line| line.iter().copied()) {
                match mark {
                    Mark::Line if line.len() > 1 => chart.draw_series(LineSeries::new(line, stroke)),
                    Mark::Faint if line.len() > 1 => chart.draw_series(LineSeries::new(line, colour.mix(0.4))),
                    Mark::Area => chart.draw_series(AreaSeries::new(line, 0.0, colour.mix(0.15)).border_style(colour)),
                    _ => chart.draw_series(line.map(|point| Circle::new(point, 4, colour.filled()))),
                }?;
            }
        }
        area.present()?;
    }
    let entry = |&Series { name, colour: RGBColor(r, g, b), .. }: &Series| (name, format!("#{r:02x}{g:02x}{b:02x}"));
    Ok(Chart { title, legend: all.iter().map(entry).collect(), svg })
}

/// From the least to the greatest, with this share of that added at each end.
fn span(values: impl Iterator<Item = f64>, margin: f64) -> Range<f64> {
    let widen = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    let (low, high) = values.filter(|value| value.is_finite()).fold((f64::MAX, f64::MIN), widen);
    let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
    let margin = if high - low > 1e-9 { margin * (high - low) } else { 1e-3 };
    low - margin..high + margin
}
