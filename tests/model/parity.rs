//! Against the PyTorch definition, on the fixtures of `tools/make_fixtures.py`.

use std::fs;
use std::path::{Path, PathBuf};

use mansf::Gpu;
use mansf::check::{self, Answers, Finding};
use mansf::gpu::{GpuOptions, KernelTarget};
use safetensors::SafeTensors;

use crate::adapters::{HARDWARE, NATIVE, SOFTWARE, open, portable};
use crate::support::assert_passed;

pub fn folder(case: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/known-answers/models").join(case)
}

/// Checks logits, gradients and losses. Returns the logits and the dispatches in a step.
fn check(gpu: &Gpu, case: &str) -> (Vec<f32>, usize) {
    let Answers { findings, logits, kept_words, dispatches_per_step } = check::model(gpu, &folder(case)).unwrap();
    assert_eq!(findings.len(), 3 + usize::from(["rank", "correlation", "fused-rank"].contains(&case)));
    assert_eq!(kept_words.unwrap_or(false), case == "frozen-words", "{case}");
    findings.into_iter().for_each(|finding| assert_passed(&finding, case));
    (logits, dispatches_per_step)
}

macro_rules! cases {
    ($($test:ident: $case:literal),*) => {$(
        mod $test {
            #[test]
            fn native() {
                super::check(&super::NATIVE, $case);
            }

            #[test]
            fn gpu_target_within_default_limits() {
                super::check(&super::HARDWARE, $case);
            }
        }
    )*};
}

cases!(
    paper: "paper", one_stock: "one-stock", crowd: "crowd", dropout: "dropout", no_posts: "no-posts",
    wide_posts: "wide-posts", price: "price", text: "text", price_gcn: "price-gcn", text_gcn: "text-gcn",
    price_gat: "price-gat", concat: "concat", attention: "attention", stocknet: "stocknet",
    technical: "stocknet-technical", fundamental: "stocknet-fundamental", independent: "stocknet-independent",
    discriminative: "stocknet-discriminative", frozen_words: "frozen-words", price_text: "price-text", rank: "rank",
    correlation: "correlation", ranked_crowd: "ranked-crowd", dated_gcn: "dated-gcn",
    stocknet_features: "stocknet-features", fused_rank: "fused-rank", fused_labels: "fused-labels"
);

#[test]
fn cpu_target_without_subgroups() {
    check(&SOFTWARE, "dropout");
    check(&SOFTWARE, "stocknet");
}

/// On lavapipe the native cases run on images, and other software adapters take this path.
#[test]
fn native_target_in_buffers() {
    let gpu = open(GpuOptions { images: Some(false), ..GpuOptions::default() });
    check(&gpu, "dropout");
    check(&gpu, "stocknet");
}

#[test]
fn a_plain_mean_in_place_of_any_attention_would_fail() {
    let cases = [
        ("paper", &["price", "post", "day", "gat1", "gat2"][..]),
        ("attention", &["fusion"]),
        ("rank", &["relations"]),
        ("stocknet", &["messages", "auxiliary"]),
    ];
    for (case, attentions) in cases {
        let ((logits, _), bytes) = (check(&NATIVE, case), fs::read(folder(case).join("expected.safetensors")).unwrap());
        for attention in attentions {
            let mean = SafeTensors::deserialize(&bytes).unwrap().tensor(&format!("plain_mean.{attention}")).unwrap();
            let finding = Finding::of_values(attention, &logits, &bytemuck::pod_collect_to_vec(mean.data()));
            assert!(finding.error.is_finite() && finding.error > 10.0 * finding.tolerance, "{finding}");
        }
    }
}

#[test]
fn a_tiny_binding_limit_pages_and_chunks_to_the_same_logits() {
    // The first cuts steps into days and sequences into chunks; the second spreads the posts over pages; the
    // third cuts a day's samples; the last must keep each day's correlation whole.
    for (case, limit) in
        [("crowd", 48 << 10), ("wide-posts", 100 << 10), ("frozen-words", 100 << 10), ("ranked-crowd", 160 << 10)]
    {
        for (whole, options) in [(&*NATIVE, GpuOptions::default()), (&*HARDWARE, portable(KernelTarget::Gpu))] {
            let (logits, dispatches) = check(whole, case);
            let (cut_logits, cut_dispatches) = check(&open(GpuOptions { binding_limit: Some(limit), ..options }), case);
            assert!(cut_dispatches > dispatches, "{case} was not cut");
            assert_eq!(cut_logits, logits, "{case}");
        }
    }
}
