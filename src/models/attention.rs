//! What one prediction attended to.

use std::collections::HashMap;

use super::Batch;
use crate::gpu::Vec4;
use crate::layers::{AttentionWeights, Neighbours};

/// The weights of a window's attention layers. Each list sums to 1, and is empty if the model lacks the layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attention {
    /// Over the input days, by the price encoder.
    pub price_days: Vec<f32>,
    /// Over the input days, by the encoder of their posts.
    pub post_days: Vec<f32>,
    /// Over the input days but the last, by StockNet's temporal auxiliary.
    pub earlier_days: Vec<f32>,
    /// For each input day, over its posts.
    pub posts: Vec<Vec<f32>>,
    /// Over prices and posts, by the `attention` ablation.
    pub modalities: Vec<f32>,
    /// The stock itself and its neighbours that have a window that day, for a model with graph attention.
    pub neighbours: Vec<usize>,
    /// Over those, by each graph layer: the mean of its heads.
    pub graph_layers: [Vec<f32>; 2],
    /// The vector that the classifier reads, which in MAN-SF is the fused vector x. Unlike the other fields, it holds
    /// no attention weights.
    pub vector: Vec<f32>,
}

impl Attention {
    /// Every weight, in an order that depends only on the window.
    pub(crate) fn weights(&mut self) -> impl Iterator<Item = &mut f32> {
        let days = [&mut self.price_days, &mut self.post_days, &mut self.earlier_days, &mut self.modalities];
        days.into_iter().chain(&mut self.posts).chain(&mut self.graph_layers).flatten()
    }
}

/// A batch's weights, by the name that the model gave the layer and by the layer's list.
#[derive(Default)]
pub(crate) struct AttentionByLayer(HashMap<(&'static str, u32), Vec<f32>>);

impl AttentionByLayer {
    pub fn add(&mut self, weights: &AttentionWeights, values: &[Vec4]) {
        for (&list, value) in weights.lists.iter().zip(values) {
            self.0.entry((weights.layer, list)).or_default().push(value[0]);
        }
    }

    pub fn attention(&self, batch: &Batch, graph: &Neighbours, row: usize) -> Attention {
        let list = |layer, list: u32| self.0.get(&(layer, list)).cloned().unwrap_or_default();
        let own = |layer| list(layer, row as u32);
        let mut attention = Attention {
            price_days: own("price"),
            earlier_days: own("auxiliary"),
            modalities: own("fusion"),
            graph_layers: ["gat1", "gat2"].map(own),
            ..Attention::default()
        };
        // The windows without posts share the last list.
        if let Some(window) = batch.post_windows.len().checked_sub(1).map(|last| row.min(last)) {
            attention.post_days = list("day", window as u32);
            let posts = |&day: &u32| [list("post", day), list("messages", day)].concat();
            attention.posts = batch.post_windows.get(window).iter().map(posts).collect();
        }
        if !attention.graph_layers[0].is_empty() {
            let (day, list) = batch.nodes[row];
            attention.neighbours =
                graph.present(list, &batch.days[day]).map(|(word, _)| Neighbours::stock(word)).collect();
        }
        attention
    }
}
