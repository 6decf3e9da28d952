//! The rows of the two papers' tables.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A model by its name: MAN-SF, one of its ablations, or one of StockNet's variants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variant {
    /// Prices alone.
    Price,
    /// Posts alone.
    Text,
    /// Prices, with graph convolutions.
    PriceGcn,
    /// Posts, with graph convolutions.
    TextGcn,
    /// Prices, with graph attention.
    PriceGat,
    /// MAN-SF with prices and posts concatenated.
    Concat,
    /// MAN-SF with prices and posts weighed by attention.
    Attention,
    /// MAN-SF without its graph layers, which is in neither paper.
    PriceText,
    /// The whole of MAN-SF.
    #[default]
    ManSf,
    /// The whole of StockNet, which its paper calls HedgeFundAnalyst.
    Stocknet,
    /// StockNet on prices alone.
    StocknetTechnical,
    /// StockNet on posts alone.
    StocknetFundamental,
    /// StockNet with no loss on the earlier days.
    StocknetIndependent,
    /// StockNet with no posterior and no sampling.
    StocknetDiscriminative,
}

named!(
    Variant,
    "model",
    Price = "price",
    Text = "text",
    PriceGcn = "price-gcn",
    TextGcn = "text-gcn",
    PriceGat = "price-gat",
    Concat = "concat",
    Attention = "attention",
    PriceText = "price-text",
    ManSf = "man-sf",
    Stocknet = "stocknet",
    StocknetTechnical = "stocknet-technical",
    StocknetFundamental = "stocknet-fundamental",
    StocknetIndependent = "stocknet-independent",
    StocknetDiscriminative = "stocknet-discriminative"
);

/// What a variant's paper reports on the StockNet data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Published {
    /// From 0 to 1.
    pub accuracy: Option<f64>,
    /// The F1 score.
    pub f1: Option<f64>,
    /// Matthews' correlation coefficient.
    pub mcc: f64,
}

impl fmt::Display for Published {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.accuracy.map_or(Ok(()), |accuracy| write!(f, "{:.1}%, ", 100.0 * accuracy))?;
        self.f1.map_or(Ok(()), |f1| write!(f, "F1 {f1:.3}, "))?;
        write!(f, "MCC {:.3}", self.mcc)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fusion {
    Bilinear,
    Concatenation,
    Attention,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GraphLayers {
    Gat,
    Gcn,
}

/// The parts that a variant has.
#[derive(Clone, Copy)]
pub(super) struct Design {
    pub prices: bool,
    pub posts: bool,
    /// Of MAN-SF's two modalities.
    pub fusion: Option<Fusion>,
    pub graph: Option<GraphLayers>,
    pub stocknet: bool,
}

impl Variant {
    /// The papers' variants, in their order.
    pub const ALL: [Self; 13] = [
        Self::Price,
        Self::Text,
        Self::PriceGcn,
        Self::TextGcn,
        Self::PriceGat,
        Self::Concat,
        Self::Attention,
        Self::ManSf,
        Self::Stocknet,
        Self::StocknetTechnical,
        Self::StocknetFundamental,
        Self::StocknetIndependent,
        Self::StocknetDiscriminative,
    ];

    pub(super) fn design(self) -> Design {
        use GraphLayers::{Gat, Gcn};
        let alone = |prices: bool, graph| Design { prices, posts: !prices, fusion: None, graph, stocknet: false };
        let fused = |fusion| Design { posts: true, fusion: Some(fusion), ..alone(true, Some(Gat)) };
        let stocknet = |prices, posts| Design { prices, posts, fusion: None, graph: None, stocknet: true };
        match self {
            Self::Price => alone(true, None),
            Self::Text => alone(false, None),
            Self::PriceGcn => alone(true, Some(Gcn)),
            Self::TextGcn => alone(false, Some(Gcn)),
            Self::PriceGat => alone(true, Some(Gat)),
            Self::Concat => fused(Fusion::Concatenation),
            Self::Attention => fused(Fusion::Attention),
            Self::PriceText => Design { graph: None, ..fused(Fusion::Bilinear) },
            Self::ManSf => fused(Fusion::Bilinear),
            Self::Stocknet | Self::StocknetIndependent | Self::StocknetDiscriminative => stocknet(true, true),
            Self::StocknetTechnical => stocknet(true, false),
            Self::StocknetFundamental => stocknet(false, true),
        }
    }

    /// Its paper's scores. Those of `price` are of an LSTM, and StockNet's are not on our test samples.
    pub fn published(self) -> Option<Published> {
        let man_sf = |f1, mcc| Published { accuracy: None, f1: Some(f1), mcc };
        let stocknet = |accuracy, mcc| Published { accuracy: Some(accuracy), f1: None, mcc };
        Some(match self {
            Self::PriceText => return None,
            Self::Price => man_sf(0.521, 0.002),
            Self::Text => man_sf(0.546, 0.101),
            Self::PriceGcn => man_sf(0.532, 0.093),
            Self::TextGcn => man_sf(0.555, 0.102),
            Self::PriceGat => man_sf(0.562, 0.117),
            Self::Concat => man_sf(0.588, 0.156),
            Self::Attention => man_sf(0.594, 0.173),
            Self::ManSf => Published { accuracy: Some(0.608), ..man_sf(0.605, 0.195) },
            Self::Stocknet => stocknet(0.5823, 0.081),
            Self::StocknetTechnical => stocknet(0.5496, 0.017),
            Self::StocknetFundamental => stocknet(0.5823, 0.072),
            Self::StocknetIndependent => stocknet(0.5754, 0.037),
            Self::StocknetDiscriminative => stocknet(0.5615, 0.057),
        })
    }

    /// MAN-SF without the layers that would have nothing to read.
    pub(crate) fn man_sf_for(has_posts: bool, has_edges: bool) -> Self {
        match (has_posts, has_edges) {
            (true, true) => Self::ManSf,
            (true, false) => Self::PriceText,
            (false, true) => Self::PriceGat,
            (false, false) => Self::Price,
        }
    }

    /// Whether it is one of StockNet's.
    pub fn is_stocknet(self) -> bool {
        self.design().stocknet
    }

    /// Whether its graph layers have attention.
    pub fn attends_to_neighbours(self) -> bool {
        self.design().graph == Some(GraphLayers::Gat)
    }

    /// Whether a stock's prediction depends on its neighbours.
    pub fn reads_graph(self) -> bool {
        self.design().graph.is_some()
    }
}
