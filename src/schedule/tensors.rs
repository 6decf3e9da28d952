//! A model's inputs and outcomes as plain tensors, for PyTorch.

use rayon::prelude::*;

use super::{Observations, Window};
use crate::models::PostForm;
use crate::{Result, Variant};

/// A named tensor on the host.
#[derive(Clone, Debug)]
pub struct HostTensor {
    /// What the PyTorch side calls it.
    pub name: &'static str,
    /// Its shape, but for the first axis, which the number of values gives.
    pub row: Vec<usize>,
    /// Row after row.
    pub values: Values,
}

/// A tensor's numbers.
#[derive(Clone, Debug)]
pub enum Values {
    /// `float32`.
    Floats(Vec<f32>),
    /// `int32`.
    Integers(Vec<i32>),
}

impl HostTensor {
    pub(crate) fn floats(name: &'static str, row: &[usize], values: Vec<f32>) -> Self {
        Self { name, row: row.into(), values: Values::Floats(values) }
    }

    pub(crate) fn integers(name: &'static str, row: &[usize], values: impl IntoIterator<Item = i32>) -> Self {
        Self { name, row: row.into(), values: Values::Integers(values.into_iter().collect()) }
    }

    /// Its numbers, four bytes each.
    pub fn bytes(&self) -> &[u8] {
        match &self.values {
            Values::Floats(values) => bytemuck::cast_slice(values),
            Values::Integers(values) => bytemuck::cast_slice(values),
        }
    }

    /// With the first axis.
    pub fn shape(&self) -> Vec<usize> {
        [&[self.bytes().len() / 4 / self.row.iter().product::<usize>()], &self.row[..]].concat()
    }
}

/// `prices`, `rose` and the `counts` of posts for these days and stocks, `columns` to a row.
///
/// A model of post vectors also gets their `embeddings`, in the same order. One of words gets the `words` end to end, each
/// post's length and symbol (-1 for none) in `posts`, and the `vocabulary`'s size.
pub(crate) fn inputs(
    data: &dyn Observations,
    cells: &[(usize, usize)],
    columns: usize,
    variant: Variant,
) -> Result<Vec<HostTensor>> {
    let (features, width) = (data.feature_count(), data.post_width());
    let mut prices = vec![0.0; cells.len() * features];
    prices.chunks_mut(features).zip(cells).for_each(|(row, &(day, stock))| data.write_features(day, stock, row));
    let mut tensors = vec![
        HostTensor::floats("prices", &[columns, features], prices),
        HostTensor::integers("rose", &[columns], cells.iter().map(|&(day, stock)| data.rose(day, stock).into())),
        HostTensor::integers(
            "counts",
            &[columns],
            cells.iter().map(|&(day, stock)| data.posts(day, stock).len() as i32),
        ),
    ];
    let posts = Vec::from_iter(cells.iter().flat_map(|&(day, stock)| data.posts(day, stock)));
    if variant.needs().inputs.post_form == PostForm::Words {
        let (mut words, mut shapes) = (Vec::new(), Vec::new());
        for post in posts {
            let mut ids = data.post_words(post)?;
            ids.words.resize(ids.words.len().max(1), 0);
            shapes.extend([ids.words.len() as i32, ids.symbol.map_or(-1, |place| place as i32)]);
            words.extend(ids.words.into_iter().map(|word| word as i32));
        }
        tensors.extend([HostTensor::integers("words", &[], words), HostTensor::integers("posts", &[2], shapes)]);
        tensors.push(HostTensor::integers("vocabulary", &[], [data.vocabulary() as i32]));
    } else {
        let mut embeddings = vec![0.0; posts.len() * width];
        embeddings.par_chunks_mut(width).zip(posts).try_for_each(|(vector, post)| data.post_vector(post, vector))?;
        tensors.push(HostTensor::floats("embeddings", &[width], embeddings));
    }
    Ok(tensors)
}

/// `present`, `labels` (-1 for none) and forward `returns` (NaN for none) for these windows, `columns` to a row.
pub(crate) fn outcomes(data: &dyn Observations, windows: &[Window], columns: usize) -> [HostTensor; 3] {
    let forward = |&window| data.forward_return(window).map_or(f32::NAN, |change| change as f32);
    [
        HostTensor::integers("present", &[columns], windows.iter().map(|&window| data.present(window).into())),
        HostTensor::integers(
            "labels",
            &[columns],
            windows.iter().map(|&window| data.label(window).map_or(-1, i32::from)),
        ),
        HostTensor::floats("returns", &[columns], windows.iter().map(forward).collect()),
    ]
}
