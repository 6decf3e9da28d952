//! MAN-SF (Sawhney et al., EMNLP 2020) and its ablations. `python/mansf/torch/man_sf.py` is the same in PyTorch.

use super::{Batch, Fusion, GraphLayers, Load, Model, Network, Resident};
use crate::gpu::{FusedLayout, Memory, Tensor, vec4_count};
use crate::layers::{
    Activation, AdditiveAttention, Bias, Bilinear, Classifier, Dropout, FusedRows, Gat, Gcn, Gru, Linear, Loss, Nodes,
    Parameters, Ragged, Readout, Tape, Variable, compute_loss_scale, copy, drop_out, elu, joined, sum_rows,
};

pub(super) struct ManSf {
    price: Option<Gru>,
    /// Over a day's posts, then over the window's days.
    text: Option<[Gru; 2]>,
    fusion: Option<Fuser>,
    graph: Option<GraphNetwork>,
    skip: Classifier,
    /// If the model is only `price` and `skip`, on one day, the two as one kernel.
    fused: Option<FusedRows>,
}

enum Fuser {
    Bilinear(Bilinear),
    Concatenation(Linear),
    Attention(AdditiveAttention),
}

enum GraphNetwork {
    Gat(Box<[Gat; 2]>),
    Gcn(Box<[Gcn; 2]>),
}

impl Network for ManSf {
    fn record(&self, tape: &mut Tape, market: &Resident, batch: &Batch) -> Tensor {
        if let Some(results) = self.record_fused(tape, market, batch) {
            return results;
        }
        let keys = tape.table(batch.dropout_keys.iter().copied());
        let [first, second] = [0, 1].map(|layer| tape.dropout(layer, keys));

        let c = self.text.as_ref().map(|[post, day]| {
            let days = post.encode(tape, &market.vectors, &batch.posts);
            day.encode(tape, &days.into(), &batch.post_windows)
        });
        let q = self.price.as_ref().map(|price| price.encode(tape, &market.prices, &batch.price_windows));
        let (x, dropped) = match (&self.fusion, q, c) {
            (Some(fusion), Some(q), Some(c)) => fusion.fuse(tape, q, c, batch.quiet, first),
            _ => (q.or(c).expect("every variant reads prices or posts"), None),
        };
        let head_logits = self.graph.as_ref().map(|graph| {
            let z = dropped.unwrap_or_else(|| drop_out(tape, "dropout", x, first));
            graph.compute_head_logits(tape, z, market, batch, second)
        });
        let labels = batch.targets(tape);
        self.skip.classify(tape, x, head_logits, labels, None)
    }

    fn count_result_rows(&self, market: &Resident, batch: &Batch, is_training: bool) -> usize {
        let fused = self.fused.as_ref().filter(|_| is_training && batch.loss != Loss::Correlation);
        fused.map_or(batch.labels.len(), |fused| fused.count_slices() * market.prices.pages.len())
    }
}

impl Fuser {
    /// x, and x after dropout if the same kernel makes that.
    fn fuse(
        &self,
        tape: &mut Tape,
        q: Variable,
        c: Variable,
        quiet: usize,
        dropout: Dropout,
    ) -> (Variable, Option<Variable>) {
        let (rows, width) = (q.data.rows, q.data.width);
        match self {
            Self::Bilinear(bilinear) => {
                let (x, dropped) = bilinear.fuse(tape, q, c, quiet, dropout);
                (x, Some(dropped))
            }
            Self::Concatenation(linear) => {
                let [left, right] = tape.allocate_adjacent(rows, [4 * width; 2]);
                copy(tape, "q", q, left);
                copy(tape, "c", c, right);
                (linear.apply(tape, joined([left, right])), None)
            }
            Self::Attention(attention) => {
                let stacked = tape.variable(2 * rows, width);
                let (top, bottom) = stacked.split_rows(rows);
                copy(tape, "q", q, top);
                copy(tape, "c", c, bottom);
                let rows = rows as u32;
                let in_pairs: Ragged = (0..rows).flat_map(|row| [[row], [rows + row]]).collect();
                let pairs = sum_rows(tape, "pairs", stacked, &in_pairs, 1.0);
                (attention.pool(tape, pairs, &Vec::from_iter((0..=2 * rows).step_by(2))), None)
            }
        }
    }
}

impl GraphNetwork {
    /// Two logits from each head of the second layer. `dropout` comes between the layers.
    fn compute_head_logits(
        &self,
        tape: &mut Tape,
        z: Variable,
        market: &Resident,
        batch: &Batch,
        dropout: Dropout,
    ) -> Variable {
        let nodes = Nodes::new(tape, &market.graph, &batch.nodes, &batch.days, &batch.listed);
        match self {
            Self::Gat(layers) => {
                let [gat1, gat2] = &**layers;
                let z = gat1.attend(tape, z, &nodes, Activation::Elu, dropout);
                gat2.attend(tape, z, &nodes, Activation::Identity, dropout.disabled())
            }
            Self::Gcn(layers) => {
                let [gcn1, gcn2] = &**layers;
                let degrees = tape.table(batch.degrees.iter().copied());
                let z = gcn1.convolve(tape, z, &nodes, degrees);
                let z = elu(tape, "gcn1", z, dropout);
                gcn2.convolve(tape, z, &nodes, degrees)
            }
        }
    }
}

impl ManSf {
    pub fn new(parameters: &mut Parameters, memory: &mut Memory, model: &Model, load: Load) -> Self {
        let (design, hidden, heads) = (model.name.design(), model.hidden(), model.heads);
        let days = load.windows * load.lookback;
        let is_row_wise = model.name.needs().is_row_wise && load.lookback == 1;
        let layout =
            FusedLayout::new(&parameters.config, vec4_count(load.features), vec4_count(hidden)).filter(|_| is_row_wise);
        if let Some(layout) = layout.filter(|_| load.loss != Loss::Correlation) {
            parameters.overwrite_gradients(layout.count_training_slices(load.max_windows));
        }
        let price = design.prices.then(|| {
            Gru::with_length(parameters.summing(days), memory, "price", [load.features, hidden], load.lookback)
        });
        let text = design.posts.then(|| {
            let post =
                Gru::new(parameters.summing(load.posts), memory, "post", &[load.post_width], hidden, Readout::Pooled);
            [post, Gru::with_length(parameters.summing(days), memory, "day", [hidden; 2], load.lookback)]
        });

        parameters.summing(load.windows);
        let fusion = design.fusion.map(|fusion| match fusion {
            Fusion::Bilinear => Fuser::Bilinear(Bilinear::new(parameters, memory, "fusion", hidden)),
            Fusion::Concatenation => Fuser::Concatenation(Linear::new(
                parameters,
                memory,
                &[hidden; 2],
                &[("fusion", hidden)],
                Bias::With,
                Activation::Relu,
            )),
            Fusion::Attention => Fuser::Attention(AdditiveAttention::new(parameters, memory, "fusion", hidden)),
        });
        let graph = design.graph.map(|graph| match graph {
            GraphLayers::Gat => GraphNetwork::Gat(Box::new([
                Gat::new(parameters, memory, "gat1", (1, hidden), (heads, hidden)).with_relations(
                    parameters,
                    memory,
                    load.relation_kinds,
                ),
                Gat::new(parameters, memory, "gat2", (heads, hidden), (heads, 2)).with_relations(
                    parameters,
                    memory,
                    load.relation_kinds,
                ),
            ])),
            GraphLayers::Gcn => GraphNetwork::Gcn(Box::new([
                Gcn::new(parameters, memory, "gcn1", hidden, hidden),
                Gcn::new(parameters, memory, "gcn2", hidden, 2),
            ])),
        });
        let skip = Classifier::new(parameters, memory, "skip", &[hidden]);
        let fused = layout.zip(price).map(|(layout, price)| FusedRows::new(layout, &price, &skip));
        Self { price, text, fusion, graph, skip, fused }
    }

    /// Records nothing if the model is not fused, or trains on a correlation, which ties a day's rows together.
    fn record_fused(&self, tape: &mut Tape, market: &Resident, batch: &Batch) -> Option<Tensor> {
        let (fused, price, rows) = (self.fused.as_ref()?, self.price?, &batch.price_windows.indices);
        if tape.training {
            let loss = (batch.loss, &batch.encode_targets()[..], compute_loss_scale(batch.labelled));
            return (batch.loss != Loss::Correlation)
                .then(|| fused.train(tape, &market.prices, rows, loss, batch.continues_step));
        }
        if !tape.explained.is_empty() {
            // The fused kernel stores no vector and no attention.
            let q = price.encode(tape, &market.prices, &batch.price_windows);
            self.skip.record_vector_readout(tape, q);
        }
        Some(fused.predict(tape, &market.prices, rows))
    }
}
