//! What each model asks of the scheduler and the trainer, which know no model by name.

use super::{Fusion, GraphLayers, Variant};

/// What a model declares.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// How many edges away a stock can affect a prediction: one for each graph layer.
    pub hops: usize,
    /// Whether a window's prediction reads only its own rows of features.
    pub is_row_wise: bool,
    pub inputs: Inputs,
    pub sampler: Sampler,
    /// Adam's learning rate, unless another is set.
    pub learning_rate: f64,
    /// The largest norm of a gradient, unless another is set. 0 stands for no limit.
    pub clip_norm: f64,
    /// The hidden width, unless another is set.
    pub hidden: usize,
}

/// The parts of a [`Batch`](super::Batch) that a model reads, and how they must be laid out.
#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    pub prices: bool,
    pub posts: bool,
    pub post_form: PostForm,
    /// Whether the stock rose on each input day.
    pub rises: bool,
    /// How many neighbours each stock has in the universe.
    pub degrees: bool,
    /// The windows without posts come last, and share one list of days.
    pub quiet_last: bool,
    /// In training, windows that overlap share the posts of their common days, which are then encoded once.
    pub shared_days: bool,
}

/// How a model takes a post, if it reads posts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PostForm {
    Vector,
    Words,
}

/// How the labelled windows are dealt into training steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sampler {
    /// All stocks on `batch_days` consecutive days.
    Days,
    /// `batch_samples` windows drawn at random.
    Random,
}

impl Variant {
    /// Whether it reads posts, in either form.
    pub fn reads_posts(self) -> bool {
        self.needs().inputs.posts
    }

    /// Whether it reads a vector for each post.
    pub fn reads_vectors(self) -> bool {
        self.reads_posts_as(PostForm::Vector)
    }

    /// Whether it reads the posts word by word.
    pub fn reads_words(self) -> bool {
        self.reads_posts_as(PostForm::Words)
    }

    fn reads_posts_as(self, form: PostForm) -> bool {
        self.reads_posts() && self.needs().inputs.post_form == form
    }

    pub(crate) fn needs(self) -> Needs {
        let design = self.design();
        let inputs = Inputs {
            prices: design.prices,
            posts: design.posts,
            post_form: PostForm::Vector,
            rises: false,
            degrees: design.graph == Some(GraphLayers::Gcn),
            quiet_last: design.fusion == Some(Fusion::Bilinear),
            shared_days: true,
        };
        let hops = if design.graph.is_some() { 2 } else { 0 };
        let is_row_wise = hops == 0 && !design.posts && !design.stocknet;
        if design.stocknet {
            // Its lookup of a day's posts passes a gradient back, and so may name each day once.
            let inputs = Inputs { post_form: PostForm::Words, rises: true, shared_days: false, ..inputs };
            Needs {
                hops,
                is_row_wise,
                inputs,
                sampler: Sampler::Random,
                learning_rate: 1e-3,
                clip_norm: 15.0,
                hidden: 150,
            }
        } else {
            Needs { hops, is_row_wise, inputs, sampler: Sampler::Days, learning_rate: 5e-4, clip_norm: 0.0, hidden: 64 }
        }
    }
}
