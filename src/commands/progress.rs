//! Puts the events of training and encoding into words.

use std::time::Instant;

use super::frontend::{EpochReport, Frontend};
use crate::Training;
use crate::sentence::Progress;
use crate::train::outcomes::mean_ic;
use crate::train::{Epoch, Event};

/// Tells the front end of each event.
pub fn reporter<'a>(training: &Training, front: &'a dyn Frontend) -> impl FnMut(Event) + use<'a> {
    let Training { seeds, epochs, stop_on, .. } = *training;
    let (mut encoding_since, mut current_fold) = (Instant::now(), Some(1));
    move |event| match event {
        Event::Fold { fold, folds, dates } => {
            current_fold = Some(fold);
            front.note(&format!("fold {fold} of {folds}: {dates}"));
        }
        Event::Final(dates) => {
            current_fold = None;
            front.note(&format!("final model: training from {} until {}", dates.train_from, dates.valid_from));
        }
        Event::Encoder(Progress::Download { done, bytes }) => {
            front.progress("downloading the encoder, MB", done >> 20, bytes >> 20)
        }
        Event::Encoder(Progress::Lookup { distinct, cached }) => {
            encoding_since = Instant::now();
            front.note(&format!("{distinct} distinct texts: {cached} cached, {} to encode", distinct - cached));
        }
        Event::Encoder(Progress::Encoding { done, texts }) => {
            front.progress("encoding", done, texts);
            if done == texts {
                front.note(&format!("encoded in {:.1} s", encoding_since.elapsed().as_secs_f64()));
            }
        }
        Event::Vocabulary { words, pretrained } => {
            let found = pretrained.map_or_default(|found| format!(", {found} of them with a pretrained vector"));
            front.note(&format!("vocabulary: {words} words{found}"));
        }
        Event::Seeds { first, count } if seeds > 1 => {
            front.note(&format!("seeds {first} to {}", first as usize + count - 1))
        }
        Event::Seeds { .. } => {}
        Event::Resumed { epochs } => front.note(&format!("resuming after epoch {epochs}")),
        Event::Changed(change) => front.warn(change),
        Event::Steps { epoch, done, steps } => front.progress(&format!("epoch {epoch:>2}/{epochs}"), done, steps),
        Event::Epoch { epoch, results, seconds } => {
            let mean = |of: fn(&Epoch) -> f64| crate::numbers::mean(results.iter().map(of));
            let valid = |of: fn(&Epoch) -> f64| current_fold.map(|_| mean(of));
            front.epoch(&EpochReport {
                epoch,
                epochs,
                fold: current_fold,
                seeds: results.len(),
                seconds,
                loss: mean(|seed| seed.loss),
                stop_on,
                valid_loss: valid(|seed| seed.valid_loss),
                valid_accuracy: valid(|seed| seed.valid.accuracy),
                valid_mcc: valid(|seed| seed.valid.mcc),
                valid_rank_ic: current_fold.and(mean_ic(results.iter().map(|seed| seed.valid_rank_ic))),
            });
        }
    }
}
