//! Parses the short decimals that most cells hold, without a branch on their digits.

use std::ops::Range;

const POWERS_OF_TEN: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

const fn repeat_byte(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// Sets the high bit of each byte of `word` that equals `byte`, and clears all other bits.
#[inline]
pub fn match_bytes(word: u64, byte: u8) -> u64 {
    let difference = word ^ repeat_byte(byte);
    !(((difference & repeat_byte(0x7f)) + repeat_byte(0x7f)) | difference | repeat_byte(0x7f))
}

/// Parses `text[cell]` as `str::parse` does.
#[inline]
pub fn parse_decimal(text: &str, cell: Range<usize>) -> Option<f64> {
    parse_word(text.as_bytes(), &cell).or_else(|| text.get(cell)?.parse().ok())
}

/// Parses up to eight digits with at most one point among them, from the eight bytes of `text` that end with `cell`.
/// The digits and the power of ten are exact in an `f64`, so their quotient is correctly rounded.
#[inline]
fn parse_word(text: &[u8], cell: &Range<usize>) -> Option<f64> {
    let word = u64::from_le_bytes(*text.get(..cell.end)?.last_chunk().filter(|_| (2..=8).contains(&cell.len()))?);
    // The bytes before the cell become leading zeros.
    let cell_mask = u64::MAX << (8 * (8 - cell.len()));
    let word = (word & cell_mask) | (repeat_byte(b'0') & !cell_mask);

    // The bytes before the first point move up over it.
    let points = match_bytes(word, b'.');
    let moved_mask = if points == 0 { 0 } else { points ^ (points - 1) };
    let digits = ((((word << 8) | u64::from(b'0')) & moved_mask) | (word & !moved_mask)) ^ repeat_byte(b'0');
    if (digits | digits.wrapping_add(repeat_byte(6))) & repeat_byte(0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    let mantissa = fours.wrapping_mul(10_000).wrapping_add(fours >> 32) as u32;
    Some(f64::from(mantissa) / POWERS_OF_TEN[moved_mask.leading_zeros() as usize / 8 % 8])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]
        #[test]
        fn decimals_equal_those_of_the_standard_parser(prefix in "[0-9.,]{0,9}", cell in "-?[0-9]{0,6}[.:/e]{0,2}[0-9]{0,6}") {
            let actual = parse_decimal(&format!("{prefix}{cell}"), prefix.len()..prefix.len() + cell.len());
            prop_assert_eq!(actual.map(f64::to_bits), cell.parse().ok().map(f64::to_bits));
        }
    }
}
