//! Medians, sort orders and ranks of a day's stocks.
//!
//! A training computes tens of thousands of each. So long inputs are first distributed into buckets by a monotonic
//! function, and only the values within a bucket are compared. The results are exact whatever the buckets are.

use super::{mean, ratio};

/// Shorter inputs are not distributed into buckets.
const MIN_BUCKETED_LENGTH: usize = 64;
const SAMPLE_SIZE: usize = 16;

/// 0 for none.
pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    let upper_rank = values.len() / 2;
    let is_even = values.len().is_multiple_of(2);
    select_middle(&mut values, upper_rank, is_even)
}

/// Like [`median`], for `values` without a NaN.
pub(crate) fn median_f32(values: &[f32]) -> f64 {
    let Some([low, high]) = estimate_quartiles(values.len(), |index| values[index].into()) else {
        return median(values.iter().copied().map(f64::from).collect());
    };
    // The buckets reach beyond the quartiles, because repeated increments of the first or last count would stall.
    let (low, gain) = ((low - (high - low)) as f32, (85.0 / (high - low)) as f32);
    let buckets = Vec::from_iter(values.iter().map(|value| round_to_bucket((value - low) * gain, 255.0) as u8));
    let mut counts = [0; 256];
    buckets.iter().for_each(|&bucket| counts[usize::from(bucket)] += 1);
    let offsets = to_offsets(counts);

    let (lower_rank, upper_rank) = ((values.len() - 1) / 2, values.len() / 2);
    let [first, last] = [lower_rank, upper_rank].map(|rank| offsets.partition_point(|&offset| offset <= rank) - 1);
    let is_candidate = |bucket: u8| bucket.wrapping_sub(first as u8) <= (last - first) as u8;
    let mut candidates = Vec::with_capacity(counts[first] + counts[last]);
    for (buckets, values) in buckets.chunks(32).zip(values.chunks(32)) {
        // This test is vectorised, and most chunks fail it.
        if buckets.iter().fold(false, |has_candidate, &bucket| has_candidate | is_candidate(bucket)) {
            let pairs = buckets.iter().zip(values).filter(|&(&bucket, _)| is_candidate(bucket));
            candidates.extend(pairs.map(|(_, &value)| f64::from(value)));
        }
    }
    select_middle(&mut candidates, upper_rank - offsets[first], lower_rank < upper_rank)
}

/// The value of `upper_rank`, or with `is_even` its midpoint with the value just below; 0 for none.
fn select_middle(values: &mut [f64], upper_rank: usize, is_even: bool) -> f64 {
    if values.is_empty() {
        return 0.0;
    }
    let (lower_values, &mut upper, _) = values.select_nth_unstable_by(upper_rank, f64::total_cmp);
    let lower = lower_values.iter().copied().max_by(f64::total_cmp).filter(|_| is_even);
    lower.map_or(upper, |lower| lower.midpoint(upper))
}

/// The values' indices, from that of the lowest to that of the highest. Equal values keep their order, and NaN is last.
pub(crate) fn rising_order(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    if values.is_sorted() {
        return order;
    }
    let sort_indices = |indices: &mut [usize]| indices.sort_by_key(|&index| to_sort_key(values[index]));
    let Some([low, high]) = estimate_quartiles(values.len(), |index| values[index]) else {
        sort_indices(&mut order);
        return order;
    };
    let (center, gain) = (low.midpoint(high), 2.0 / (high - low));
    let to_bucket = |value: &f64| {
        // Softsign keeps long tails apart. In this form each operation is monotonic, so rounding inverts no pair.
        let distance = ((value - center) * gain) as f32;
        round_to_bucket(32768.0 + (32768.0 - 32768.0 / (1.0 + distance.abs())).copysign(distance), 65535.0)
    };
    let buckets = Vec::from_iter(values.iter().map(to_bucket));

    // A radix sort, by the low byte and then by the high one.
    let mut counts = [[0; 256]; 2];
    for bucket in &buckets {
        counts.iter_mut().zip(bucket.to_le_bytes()).for_each(|(counts, byte)| counts[usize::from(byte)] += 1);
    }
    let mut sorted = order.clone();
    for (byte, mut offsets) in counts.map(to_offsets).into_iter().enumerate() {
        for &index in &order {
            let offset = &mut offsets[usize::from((buckets[index] >> (8 * byte)) as u8)];
            sorted[*offset] = index;
            *offset += 1;
        }
        std::mem::swap(&mut order, &mut sorted);
    }
    order.chunk_by_mut(|&a, &b| buckets[a] == buckets[b]).filter(|run| run.len() > 1).for_each(sort_indices);
    order
}

/// Each value's index in rising order. Equal values share their mean index.
pub(crate) fn ranks(values: &[f64]) -> Vec<f64> {
    let (order, mut ranks, mut start) = (rising_order(values), vec![0.0; values.len()], 0);
    while let Some(&index) = order.get(start) {
        let mut end = start + 1;
        while order.get(end).is_some_and(|&other| values[other] == values[index]) {
            end += 1;
        }
        ranks[index] = (start + end - 1) as i64 as f64 / 2.0;
        if end > start + 1 {
            order[start + 1..end].iter().for_each(|&other| ranks[other] = ranks[index]);
        }
        start = end;
    }
    ranks
}

/// The ranks of the values that there are, with mean 0 and variance 1; all 0 if they are equal.
pub(crate) fn standard_ranks(values: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut known = Vec::with_capacity(values.len());
    known.extend(values.iter().flatten());
    let ranks = ranks(&known);
    let centre = (ranks.len() as f64 - 1.0) / 2.0;
    let spread = mean(ranks.iter().map(|rank| (rank - centre).powi(2))).sqrt();
    let mut standard = ranks.iter().map(|rank| ratio(rank - centre, spread).unwrap_or(0.0));
    values.iter().map(|value| value.and_then(|_| standard.next())).collect()
}

/// Integers in the order of the values, with both zeros equal and NaN last.
fn to_sort_key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if value < 0.0 { !bits } else { bits | 1 << 63 }
}

/// The quartiles of a sample of `length` values. Returns `None` if they are too few to be bucketed, or the quartiles
/// are too close or too large for single precision.
fn estimate_quartiles(length: usize, get_value: impl Fn(usize) -> f64) -> Option<[f64; 2]> {
    if length < MIN_BUCKETED_LENGTH {
        return None;
    }
    let mut sample: [f64; SAMPLE_SIZE] = std::array::from_fn(|index| get_value(index * length / SAMPLE_SIZE));
    sample.sort_unstable_by(f64::total_cmp);
    let (low, high) = (sample[SAMPLE_SIZE / 4 - 1], sample[3 * SAMPLE_SIZE / 4]);
    (1e-30..1e30).contains(&(high - low)).then_some([low, high])
}

/// Clamps `position` to `0..=last_bucket` and rounds it. NaN gives `last_bucket`.
#[inline]
fn round_to_bucket(position: f32, last_bucket: f32) -> u16 {
    let position = if position < last_bucket { position } else { last_bucket };
    let position = if position > 0.0 { position } else { 0.0 };
    // Adding 2^23 leaves the integer in the low bits. Unlike a saturating cast, this is vectorised.
    (position + 8_388_608.0).to_bits() as u16
}

/// The exclusive prefix sums of `counts`.
fn to_offsets(mut counts: [usize; 256]) -> [usize; 256] {
    counts.iter_mut().fold(0, |offset, count| offset + std::mem::replace(count, offset));
    counts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ranks_tell_values_apart_that_differ_in_their_last_bit() {
        let values = [1f64.next_up(), 1.0, -1.0, (-1f64).next_down(), 0.0, -0.0, 1.0, f64::MIN];
        assert_eq!(ranks(&values), [7.0, 5.5, 2.0, 1.0, 3.5, 3.5, 5.5, 0.0]);
    }

    /// Lengths on both sides of [`MIN_BUCKETED_LENGTH`], with ties, clusters, outliers and infinities.
    fn generate_values() -> impl Strategy<Value = Vec<f64>> {
        let value = prop_oneof![
            8 => -1.0..1.0,
            2 => (-3..3).prop_map(f64::from),
            2 => (0..50).prop_map(|step| 0.5 + f64::from(step) * f64::EPSILON),
            1 => prop::num::f64::ANY.prop_filter("NaN", |value| !value.is_nan()),
        ];
        prop::collection::vec(value, 0..8 * MIN_BUCKETED_LENGTH)
    }

    proptest! {
        #[test]
        fn rising_order_equals_a_stable_sort(values in generate_values()) {
            let mut expected = Vec::from_iter(0..values.len());
            expected.sort_by(|&a, &b| values[a].partial_cmp(&values[b]).unwrap());
            prop_assert_eq!(rising_order(&values), expected);
        }

        #[test]
        fn median_f32_equals_the_middle_of_the_sorted_values(values in generate_values()) {
            let values = Vec::from_iter(values.into_iter().map(|value| value as f32));
            let mut sorted = Vec::from_iter(values.iter().copied().map(f64::from));
            sorted.sort_by(f64::total_cmp);
            let length = sorted.len();
            let expected = if length == 0 { 0.0 } else { sorted[(length - 1) / 2].midpoint(sorted[length / 2]) };
            prop_assert_eq!(median_f32(&values).to_bits(), expected.to_bits());
        }
    }
}
