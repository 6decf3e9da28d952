//! Our vectors against those of sentence-transformers.

use std::fs;

use mansf::Gpu;
use mansf::gpu::{GpuOptions, KernelTarget};
use safetensors::SafeTensors;

use crate::adapters::{HARDWARE, NATIVE, SOFTWARE, open, portable};
use crate::fixtures::{encode, fixture, texts};

const RANDOM: [&str; 5] = ["tiny", "long", "roberta", "distilbert", "mpnet"];

fn assert_matches_python(gpu: &Gpu, name: &str) {
    let finding = mansf::check::encoder(gpu, &fixture(""), name).unwrap();
    assert!(finding.passed, "{name}: {finding}");
}

#[test]
fn random_models_match_in_every_shape() {
    for gpu in [&NATIVE, &HARDWARE, &SOFTWARE] {
        RANDOM.into_iter().for_each(|name| assert_matches_python(gpu, name));
    }
}

#[test]
fn in_f16_the_vectors_are_close_and_do_not_depend_on_their_batch() {
    let half = Gpu::with_options(&GpuOptions { half: true, ..GpuOptions::default() }).unwrap();
    RANDOM.into_iter().for_each(|name| assert_matches_python(&half, name));
    let [in_half, in_single] = [&half, &NATIVE].map(|gpu| encode(gpu, fixture("tiny"), &texts()).unwrap());
    assert_ne!(in_half, in_single);
    assert_eq!(encode(&half, fixture("tiny"), &texts()[3..4]).unwrap(), in_half[3..4]);
}

#[test]
fn a_word_table_may_be_larger_than_a_binding() {
    let (limit, weights) = (22 << 10, fs::read(fixture("tiny/model.safetensors")).unwrap());
    let words = SafeTensors::deserialize(&weights).unwrap().tensor("embeddings.word_embeddings.weight").unwrap();
    assert!(words.data().len() as u64 > limit);
    let gpu = open(GpuOptions { binding_limit: Some(limit), ..portable(KernelTarget::Gpu) });
    assert_matches_python(&gpu, "tiny");
}

#[test]
fn a_vector_does_not_depend_on_its_place_in_a_batch() {
    let texts = texts();
    // More texts than are sorted at a time, and more tokens than a batch holds.
    let picks: Vec<_> = (0..8300usize).map(|n| if n % 16 == 0 { n / 16 % texts.len() } else { n % 4 }).collect();
    let many: Vec<_> = picks.iter().map(|&pick| texts[pick].clone()).collect();
    for gpu in [&NATIVE, &HARDWARE] {
        let alone: Vec<_> = texts.chunks(1).flat_map(|text| encode(gpu, fixture("tiny"), text).unwrap()).collect();
        let together = encode(gpu, fixture("tiny"), &many).unwrap();
        assert_eq!(together.len(), picks.len());
        picks.iter().zip(together).for_each(|(&pick, vector)| assert_eq!(vector, alone[pick]));
    }
}

#[test]
#[ignore = "downloads a model"]
fn minilm_matches() {
    let name = "sentence-transformers/all-MiniLM-L6-v2";
    [&NATIVE, &HARDWARE].into_iter().for_each(|gpu| assert_matches_python(gpu, name));
}

#[test]
#[ignore = "downloads a model"]
fn e5_matches() {
    assert_matches_python(&NATIVE, "intfloat/e5-small-v2");
}

#[test]
#[ignore = "downloads three models"]
fn the_other_families_match() {
    let names =
        ["FacebookAI/roberta-base", "distilbert/distilbert-base-uncased", "sentence-transformers/all-mpnet-base-v2"];
    names.into_iter().for_each(|name| assert_matches_python(&NATIVE, name));
}

#[test]
#[ignore = "downloads a model of a gigabyte"]
fn xlm_roberta_matches() {
    assert_matches_python(&NATIVE, "FacebookAI/xlm-roberta-base");
}
