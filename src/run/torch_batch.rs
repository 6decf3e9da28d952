//! Some target days as one batch for the PyTorch models, with the weights to run them with.

use super::prediction::Targets;
use super::predictor::{Predictor, nothing_to_predict};
use crate::market::{Cells, Table};
use crate::schedule::tensors::{self, HostTensor};
use crate::schedule::{Observations, Window, blocks};
use crate::train::Event;
use crate::train::inputs::Reuse;
use crate::{Result, Weights};

/// Each window is a column with input days of its own, since windows step over missing bars.
#[derive(Debug)]
pub struct TorchBatch<'a> {
    /// Each window's `as_of`, `target_date` and `ticker`.
    pub windows: Table<'a>,
    /// Their inputs and outcomes; the `edges` between them, as source and target with self-loops; and each edge's `kinds`,
    /// a bit for each.
    pub tensors: Vec<HostTensor>,
    /// Of each seed of the newest model.
    pub weights: Vec<Weights>,
}

pub(super) fn torch_batch<'a>(
    predictor: &Predictor<'a>,
    targets: Targets,
    report: &mut dyn FnMut(Event),
) -> Result<TorchBatch<'a>> {
    let (run, market) = (predictor.run, predictor.market);
    let days = blocks(targets.days(market), 1, market.tickers().len(), |at| market.present(at.target, at.stock));
    let windows = days.concat();
    let (Some(first), Some(last)) = (windows.first(), windows.last()) else { return Err(nothing_to_predict(market)) };
    let loaded = predictor.load(run.models.fits.len() - 1, first.target..last.target + 1, Reuse::Never, report)?;
    let data = &loaded.data;

    let input_days = Vec::from_iter(windows.iter().map(|&window| data.input_days(window)));
    let step = |step: usize| input_days.iter().zip(&windows).map(move |(days, window)| (days[step], window.stock));
    let cells = Vec::from_iter((0..data.lookback()).flat_map(step));
    let mut tensors = tensors::inputs(data, &cells, windows.len(), run.config.model.name)?;
    tensors.extend(tensors::outcomes(data, &windows, windows.len()));

    let mut edges = std::collections::BTreeMap::from_iter((0..windows.len()).map(|node| ([node, node], 0)));
    let relations = if run.config.model.name.reads_graph() { data.relations() } else { Vec::new() };
    for target in days.iter().map(|day| day[0].target) {
        let node = |stock: u32| windows.binary_search(&Window { target, stock: stock as usize }).ok();
        for relation in relations.iter().filter(|relation| relation.meets(&(target - 1..target))) {
            let Some((a, b)) = node(relation.stocks.0).zip(node(relation.stocks.1)) else { continue };
            for edge in [[a, b], [b, a]] {
                *edges.entry(edge).or_default() |= relation.kind.map_or(0, |kind| 1 << kind);
            }
        }
    }
    tensors.push(HostTensor::integers("edges", &[2], edges.keys().flatten().map(|&node| node as i32)));
    tensors.push(HostTensor::integers("kinds", &[], edges.into_values()));

    let windows = Table::new(vec![
        ("as_of", Cells::Dates(windows.iter().map(|at| Some(market.dates()[at.target - 1])).collect())),
        ("target_date", Cells::Dates(windows.iter().map(|at| market.target_date(at.target, at.stock)).collect())),
        ("ticker", Cells::Text(windows.iter().map(|at| market.tickers()[at.stock].as_str()).collect())),
    ]);
    Ok(TorchBatch { windows, tensors, weights: loaded.learned.weights.clone() })
}
