//! Turns a market into a model's inputs: features, and posts as vectors or words. A resident market keeps them.

use std::ops::Range;
use std::sync::Arc;

use super::event::Event;
use crate::market::{Features, Market, Scale, Standardise};
use crate::schedule::{Observations, Observed, PostRows, PostVectors, Rows, Store, vocabulary};
use crate::sentence::{Encoder, SentenceModel, cache_folder};
use crate::text::{Vocabulary, WordVectors};
use crate::{Error, Gpu, Model, Result};

/// What a call may take of the inputs that a resident market has kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    Training,
    Prediction,
    /// It changes the inputs, or reads them on the host, and so needs its own.
    Never,
}

/// What a model reads.
pub(crate) struct Inputs<'a> {
    pub model: &'a Model,
    pub vectors: PostVectors,
    pub encoder: Option<&'a SentenceModel>,
    pub reuse: Reuse,
}

struct KeptPosts {
    /// How the vectors were made, and the fingerprint of the sentence model.
    made_by: (PostVectors, Option<String>),
    rows: Arc<PostRows>,
}

struct KeptFeatures {
    made_of: (Vec<String>, Standardise),
    days: Range<usize>,
    values: Arc<Features>,
    rows: Option<Arc<Rows>>,
}

impl Inputs<'_> {
    /// The windows of these targets, which are not empty, and their place on the adapter.
    pub fn load<'a>(
        &self,
        gpu: &Gpu,
        market: &'a Market,
        scale: Scale,
        targets: Range<usize>,
        report: &mut dyn FnMut(Event),
    ) -> Result<(Observed<'a>, Store)> {
        let (Model { name, features: names, standardise, .. }, mut data) =
            (self.model, Observed::new(market, scale, self.vectors)?);
        let (memo, days) = (
            market.memo().filter(|_| self.reuse != Reuse::Never),
            market.first_input_day(targets.start)..targets.end - 1,
        );
        let is_large = 2 * days.len() > market.dates().len();
        let serve = |rows: &Rows| rows.serve(gpu, &days, self.reuse == Reuse::Training);

        let mut features = None;
        if !names.is_empty() {
            let made_of = (names.clone(), *standardise);
            let covers = |kept: &KeptFeatures| kept.days.start <= days.start && days.end <= kept.days.end;
            let suits =
                |kept: &KeptFeatures| kept.made_of == made_of && covers(kept) && kept.rows.as_deref().is_none_or(serve);
            if let Some(kept) = memo.and_then(|memo| memo.find(suits)) {
                (data, features) = (data.with_features(kept.values.clone()), kept.rows.clone());
            } else {
                let values = Arc::new(market.make_features(names, *standardise, targets)?);
                data = data.with_features(values.clone());
                features = Rows::of_features(gpu, &data, days.clone());
                if let Some(memo) = memo {
                    memo.keep(
                        Arc::new(KeptFeatures { made_of, days: days.clone(), values, rows: features.clone() }),
                        is_large,
                    );
                }
            }
        }

        let memo = memo.filter(|_| name.reads_vectors());
        let made_by = (self.vectors, self.encoder.map(|encoder| encoder.fingerprint().to_owned()));
        if let Some(kept) =
            memo.and_then(|memo| memo.find(|kept: &KeptPosts| kept.made_by == made_by && serve(&kept.rows.rows)))
        {
            return Ok((data, Store { gpu: gpu.clone(), posts: kept.rows.clone(), features }));
        }
        if let Some(encoder) = self.encoder {
            let (rows, progress) = (data.posts_on(days.clone()), &mut |progress| report(Event::Encoder(progress)));
            data = data.with_sentences(encoder.encode_posts(gpu, market.posts(), rows, &cache_folder()?, progress)?);
        }
        let posts = PostRows::new(gpu, &data, days, *name);
        if let Some(memo) = memo {
            memo.keep(Arc::new(KeptPosts { made_by, rows: posts.clone() }), is_large);
        }
        Ok((data, Store { gpu: gpu.clone(), posts, features }))
    }
}

/// The model that `encoder` names, if it names one.
pub(super) fn open_for_training(
    market: &Market,
    encoder: &Encoder,
    report: &mut dyn FnMut(Event),
) -> Result<Option<SentenceModel>> {
    let Encoder::Model(name) = encoder else { return Ok(None) };
    let cause = match PostVectors::of(market) {
        PostVectors::None => "there are no posts to encode: leave out `encoder`, or add posts",
        PostVectors::Embedding(_) => {
            "these posts bring their own embedding: leave out `encoder` to use it, or remove it to encode their text"
        }
        _ => return open_encoder(name, report).map(Some),
    };
    Err(Error::file(market.folder(), cause))
}

/// The vocabulary of the `train` targets, and its pretrained vectors, whose width the model then takes.
pub(super) fn read_words(
    market: &Market,
    train: Range<usize>,
    model: &mut Model,
    report: &mut dyn FnMut(Event),
) -> Result<(Vocabulary, Option<WordVectors>)> {
    let vocabulary = vocabulary(market, train, &model.stocknet)?;
    let mut pretrained = None;
    if let Some(path) = model.stocknet.word_vectors.clone() {
        model.stocknet.word_width = pretrained.insert(WordVectors::read(&path, &vocabulary)?).width;
        model.check().map_err(|error| Error::file(&path, error))?;
    }
    let found = pretrained.as_ref().map(|pretrained| pretrained.vectors.len());
    report(Event::Vocabulary { words: vocabulary.words().len(), pretrained: found });
    Ok((vocabulary, pretrained))
}

pub(crate) fn open_encoder(name: &str, report: &mut dyn FnMut(Event)) -> Result<SentenceModel> {
    SentenceModel::open(name, &mut |progress| report(Event::Encoder(progress)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::market::{Rules, synthetic};
    use crate::schedule::{Scheduler, SchedulerOptions, Work, blocks};

    #[test]
    fn a_resident_market_uploads_its_features_and_posts_once() {
        let (folder, gpu) = (tempfile::tempdir().unwrap(), Gpu::open().unwrap());
        synthetic::generate(folder.path(), &synthetic::Recipe { stocks: 5, days: 60, ..Default::default() }).unwrap();
        let market = Market::read(folder.path(), &Rules::default()).unwrap().resident();
        let features = market.feature_names(&["all".into()], 6..60).unwrap();
        let model = Model { hidden: Some(4), heads: 1, features, ..Model::default() };
        let work = Work { predict: vec![blocks(50..55, 5, 5, |_| true)], ..Work::default() };
        let uploads = |targets: Range<usize>, reuse| {
            let inputs = Inputs { model: &model, vectors: PostVectors::Hashed, encoder: None, reuse };
            let (data, store) = inputs.load(&gpu, &market, market.price_scale(6..60), targets, &mut |_| {}).unwrap();
            Scheduler::with_store(&store, &data, &model, &work, SchedulerOptions::new(1))
                .unwrap()
                .transfer_stats()
                .uploads
        };
        // The features take one upload, and so do the posts. The others are of the step's indices.
        let all = uploads(10..60, Reuse::Training);
        assert_eq!(uploads(10..60, Reuse::Training), all - 2);
        assert_eq!(uploads(50..55, Reuse::Prediction), all - 2);
        assert_eq!(uploads(50..55, Reuse::Never), all);
        // Predicting a few other days does not evict the many days that training keeps.
        assert_eq!(uploads(50..61, Reuse::Prediction), all);
        assert_eq!(uploads(10..60, Reuse::Training), all - 2);
        market.release();
        assert_eq!(uploads(10..60, Reuse::Training), all);
    }
}
