//! StockNet (Xu and Cohen, ACL 2018) and its variants. `python/mansf/torch/stocknet.py` is the same in PyTorch.
//!
//! Step i of sample s is row `i * samples + s`.

use super::{Batch, Load, Model, Network, Resident, Variant};
use crate::gpu::{Memory, NONE, Tensor, vec4_count};
use crate::layers::{
    Activation, AdditiveAttention, Auxiliary, Bias, Classifier, Dropout, Gru, Labels, Latent, Linear, Noise, Pages,
    Parameters, Ragged, Readout, Steps, Tape, Variable, joined, look_up, sum_rows,
};

/// The name of the table of word vectors.
pub(crate) const WORD_VECTORS: &str = "words.weight";

/// The numbers of the places in the model that draw random numbers.
const WORD_DROPOUT: u32 = 0;
const POSTS_DROPOUT: u32 = 1;
const PRICE_DROPOUT: u32 = 2;
const NOISE: u32 = 3;

/// About how many words of a post are read from each end.
const WORDS_READ: usize = 10;

pub(super) struct StockNet {
    widths: Widths,
    messages: Option<Messages>,
    decoder: Gru,
    latent: Latent,
    summary: Linear,
    auxiliary: Auxiliary,
    classifier: Classifier,
}

/// The floats in a step's vectors; 0 for one that the variant lacks.
#[derive(Clone, Copy)]
struct Widths {
    y: usize,
    c: usize,
    p: usize,
    h: usize,
    z: usize,
}

/// The part of the market information encoder that reads posts.
struct Messages {
    words: Pages,
    grus: [Gru; 2],
    attention: AdditiveAttention,
    width: usize,
}

impl Network for StockNet {
    fn record(&self, tape: &mut Tape, market: &Resident, batch: &Batch) -> Tensor {
        let (samples, steps) = (batch.labels.len(), batch.price_windows.get(0).len());
        let (rows, widths) = (samples * steps, self.widths);
        let [y, z_before, c, p, h, z] =
            tape.allocate_adjacent(rows, [widths.y, widths.z, widths.c, widths.p, widths.h, widths.z]);
        let keys = tape.table(
            (0..steps).flat_map(|step| batch.dropout_keys.iter().map(move |&key| Dropout::key_of_step(key, step))),
        );

        // Market information encoder.
        if let Some(messages) = &self.messages {
            let days = messages.encode(tape, batch);
            let dropout = tape.dropout(POSTS_DROPOUT, keys);
            look_up(tape, "c", &days.into(), by_step(&batch.post_windows), c, dropout);
        }
        if widths.p > 0 {
            let dropout = tape.dropout(PRICE_DROPOUT, keys);
            look_up(tape, "p", &market.prices, by_step(&batch.price_windows), p, dropout);
        }
        let x = joined([c, p]);

        // Variational movement decoder. Only training knows the last step's label.
        let targets = batch.labels.iter().map(|label| label.filter(|_| tape.training));
        let rose: Vec<_> = by_step(&batch.rises).map(|rose| Some(rose == 1)).chain(targets).collect();
        look_up(tape, "y", &market.directions, rose.iter().map(|rose| rose.map_or(NONE, u32::from)), y, Dropout::OFF);
        let windows: Ragged = (0..samples).map(|sample| (sample as u32..rows as u32).step_by(samples)).collect();
        self.decoder.encode_into(tape, &x.into(), &windows, h);
        let chain = Steps { samples, y, z_before, known: joined([x, h]), z };
        let divergence = self.latent.run(tape, chain, Noise { layer: NOISE, keys });
        let g = self.summary.apply(tape, joined([h, z]));

        // Attentive temporal auxiliary.
        let labels = Labels::new(tape, &rose, batch.labelled);
        let (features, penalty) = self.auxiliary.attend(tape, g, divergence, samples, labels);
        let labels = Labels::new(tape, &batch.labels, batch.labelled);
        self.classifier.classify(tape, features, None, labels, Some(penalty))
    }
}

impl Messages {
    /// c for each stock-day that has posts.
    fn encode(&self, tape: &mut Tape, batch: &Batch) -> Variable {
        let readings = &batch.readings;
        // A word keeps one mask through a step, so that it is projected once however often it is read.
        let keys = tape.table(readings.words.iter().copied());
        let dropout = tape.dropout(WORD_DROPOUT, keys);
        let words = tape.variable(readings.words.len(), self.words.pages[0].width);
        look_up(tape, "words", &self.words, readings.words.iter().copied(), words, dropout);

        let [forward, backward] = &readings.directions;
        let states = tape.variable(forward.len() + backward.len(), self.width);
        let (from_start, from_end) = states.split_rows(forward.len());
        self.grus[0].encode_into(tape, &words.into(), forward, from_start);
        self.grus[1].encode_into(tape, &words.into(), backward, from_end);
        let m = sum_rows(tape, "posts", states, &readings.of_posts, 0.5);
        self.attention.pool(tape, m, &batch.posts.offsets)
    }
}

/// The members of equally long lists: every list's first, then every list's second, and so on.
fn by_step(lists: &Ragged) -> impl Iterator<Item = u32> {
    (0..lists.get(0).len()).flat_map(move |step| (0..lists.len()).map(move |list| lists.get(list)[step]))
}

impl StockNet {
    pub fn new(parameters: &mut Parameters, memory: &mut Memory, model: &Model, load: Load) -> Self {
        let (design, settings, hidden) = (model.name.design(), &model.stocknet, model.hidden());
        let (c, p) = (settings.word_hidden * usize::from(design.posts), load.features * usize::from(design.prices));
        let (y, h, z, g) = (2, hidden, hidden, settings.output_width);
        let alpha = if model.name == Variant::StocknetIndependent { 0.0 } else { settings.alpha };
        let latent =
            if model.name == Variant::StocknetDiscriminative { Latent::deterministic } else { Latent::variational };

        let messages = design.posts.then(|| {
            let (shape, posts) = ([load.vocabulary, settings.word_width], load.posts * load.lookback);
            let words = parameters.lookup_table(memory, WORD_VECTORS, shape, settings.word_vectors.is_some());
            parameters.summing(posts * WORDS_READ);
            let grus = ["forward", "backward"]
                .map(|name| Gru::new(parameters, memory, name, &[settings.word_width], c, Readout::Last));
            let attention = AdditiveAttention::new(parameters.summing(posts), memory, "messages", c);
            Messages { words, grus, attention, width: vec4_count(c) }
        });
        parameters.summing(load.windows * load.lookback);
        Self {
            widths: Widths { y, c, p, h, z },
            messages,
            decoder: Gru::new(parameters, memory, "decoder", &[c, p], h, Readout::Every),
            latent: latent(parameters, memory, &[y, z, c, p, h], z),
            summary: Linear::new(parameters, memory, &[h, z], &[("summary", g)], Bias::With, Activation::Tanh),
            auxiliary: Auxiliary::new(parameters, memory, g, alpha as f32, settings.annealing as f32),
            classifier: Classifier::new(parameters.summing(load.windows), memory, "classifier", &[g, 2]),
        }
    }
}
