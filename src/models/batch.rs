//! What a model reads: the resident market, and a batch of indices into it.

use crate::layers::{Labels, Loss, Neighbours, Pages, Ragged, Tape, encode_label, encode_rank};

/// The market as it lies in the adapter's memory.
pub(crate) struct Resident {
    /// A row of standardised features for each stock-day.
    pub prices: Pages,
    /// A row for each distinct post.
    pub vectors: Pages,
    /// Down and up, one-hot.
    pub directions: Pages,
    pub graph: Neighbours,
}

/// Any set of windows, a row each. What the model does not read is left empty.
#[derive(Default)]
pub(crate) struct Batch {
    /// Each row's rows of [`Resident::prices`].
    pub price_windows: Ragged,
    /// For each stock-day that has posts, their rows of [`Resident::vectors`], or their numbers if words are read.
    pub posts: Ragged,
    /// Each window's places in `posts`. The `quiet` windows share one list, the last.
    pub post_windows: Ragged,
    /// For the bilinear fusion, how many rows have no post. They come last.
    pub quiet: usize,
    pub readings: Readings,
    /// For each row, whether the stock rose on each input day after the first.
    pub rises: Ragged,
    /// Each row's place in `days`, and that of its stock's neighbours in [`Neighbours::lists`].
    pub nodes: Vec<(usize, usize)>,
    /// For each target day, the row of every stock.
    pub days: Vec<Vec<u32>>,
    /// For each target day, how many stocks have listed by then, as far as the last that is present.
    pub listed: Vec<usize>,
    /// Each row's edges to present stocks, in the batch or not.
    pub degrees: Vec<u32>,
    pub dropout_keys: Vec<u32>,
    pub labels: Vec<Option<bool>>,
    pub loss: Loss,
    /// For a loss that ranks, each row's standardised rank among its day's.
    pub ranks: Vec<Option<f32>>,
    /// The rows with a label or a rank in the whole step, which can span batches.
    pub labelled: usize,
    /// Whether an earlier batch of the same step has written gradients already.
    pub continues_step: bool,
}

impl Batch {
    /// The labels or ranks that its loss is computed from.
    pub fn targets(&self, tape: &mut Tape) -> Labels {
        if self.loss.ranks() {
            Labels::ranks(tape, self.loss, &self.ranks, &self.days, self.labelled)
        } else {
            Labels::new(tape, &self.labels, self.labelled)
        }
    }

    /// The same as a word for each row.
    pub fn encode_targets(&self) -> Vec<u32> {
        if self.loss.ranks() {
            self.ranks.iter().copied().map(encode_rank).collect()
        } else {
            self.labels.iter().copied().map(encode_label).collect()
        }
    }
}

/// The words of a batch's posts, from each end up to the stock's symbol.
#[derive(Default)]
pub(crate) struct Readings {
    /// The distinct words.
    pub words: Vec<u32>,
    /// The distinct readings from the start, and from the end, as places in `words`.
    pub directions: [Ragged; 2],
    /// For each member of [`Batch::posts`], its two readings, counted through both directions.
    pub of_posts: Ragged,
}

/// The sizes that come from the data. Those of a training step are rough, and decide how sums are shared out.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub features: usize,
    pub relation_kinds: usize,
    pub post_width: usize,
    pub vocabulary: usize,
    pub lookback: usize,
    pub loss: Loss,
    /// In a step.
    pub windows: usize,
    /// In the largest step.
    pub max_windows: usize,
    /// On the last days of a step's windows.
    pub posts: usize,
}
