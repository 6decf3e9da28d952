//! Signed feature hashing. Stored models depend on every detail here and in the tokens, so none may change.

use super::tokens::{Token, normalised, tokens};

/// The width of the built-in encoder's vectors.
pub const HASHED_WIDTH: usize = 384;

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

/// Overwrites `vector` with the text's words, cashtags, emoji and adjacent pairs of them, hashed to unit length.
///
/// Letter case and Unicode form do not count, HTML entities are decoded, and all links are one token, as are all handles.
/// Text without a token gives zeros.
pub fn hashed(text: &str, vector: &mut [f32]) {
    vector.fill(0.0);
    if vector.is_empty() {
        return;
    }
    let (mut previous, mut feature_count) = (None, 0);
    for token in tokens(&normalised(text)) {
        let hash = token_hash(token);
        add(vector, hash);
        if let Some(previous) = previous.replace(hash) {
            add(vector, mix(previous).wrapping_add(hash));
        }
        feature_count += 2;
    }
    let length = sum_squares(vector, feature_count).sqrt();
    if length > 0.0 {
        vector.iter_mut().for_each(|count| *count /= length);
    }
}

/// Sums the squares of `counts`, whose magnitudes add up to at most `feature_count`, as if in order.
fn sum_squares(counts: &[f32], feature_count: usize) -> f32 {
    // Integers up to 2^24 add up exactly in any order, which lets the compiler vectorise the sum.
    if feature_count <= 1 << 12 {
        counts.iter().fold(0.0, |sum: f32, count| sum.algebraic_add(count * count))
    } else {
        counts.iter().map(|count| count * count).sum()
    }
}

fn add(vector: &mut [f32], feature: u64) {
    let bits = mix(feature);
    // The remainder by a constant compiles to a multiplication.
    let index = match vector.len() {
        HASHED_WIDTH => (bits >> 1) % HASHED_WIDTH as u64,
        width => (bits >> 1) % width as u64,
    };
    vector[index as usize] += [1.0, -1.0][(bits & 1) as usize];
}

/// FNV-1a over the token's code points in lower case, after one that tells its kind.
fn token_hash(token: Token) -> u64 {
    let (kind, text) = match token {
        Token::Word(text) | Token::Emoji(text) => (' ', text),
        Token::Cashtag(text) => ('$', text),
        Token::Link => ('/', ""),
        Token::Handle => ('@', ""),
    };
    let add_char = |hash: u64, c: char| {
        let folded = match c {
            '’' => '\'',
            '-' => '.',
            c => c,
        };
        (hash ^ u64::from(folded)).wrapping_mul(FNV_PRIME)
    };
    text.chars().fold(add_char(FNV_OFFSET, kind), |hash, c| {
        if c.is_ascii() { add_char(hash, c.to_ascii_lowercase()) } else { c.to_lowercase().fold(hash, add_char) }
    })
}

/// SplitMix64's finaliser: FNV alone leaves the low bits, which give the sign, poorly mixed.
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vector(text: &str) -> Vec<f32> {
        let mut vector = vec![9.0; HASHED_WIDTH];
        hashed(text, &mut vector);
        vector
    }

    #[test]
    fn the_hash_never_changes() {
        // Five tokens and four pairs, so each entry is a third.
        let entries = vector("@ann Buy $BRK.B 🚀 https://example.com").into_iter().map(|entry| entry * 3.0);
        let entries: Vec<_> = entries.enumerate().filter(|&(_, entry)| entry != 0.0).collect();
        assert_eq!(
            entries,
            [
                (25, 1.0),
                (39, -1.0),
                (89, -1.0),
                (190, -1.0),
                (264, 1.0),
                (279, 1.0),
                (293, -1.0),
                (358, 1.0),
                (360, -1.0)
            ]
        );
    }

    #[test]
    fn spelling_does_not_count() {
        let plain = vector("@ann isn't long $BRK.B & café http://example.com/a");
        assert_eq!(vector("@Bob ISN’T ｌｏｎｇ $brk-b &amp; cafe\u{301} HTTPS://example.org/b"), plain);
    }

    #[test]
    fn order_and_cashtags_count() {
        assert_ne!(vector("buy not sell"), vector("sell not buy"));
        assert_ne!(vector("$cat"), vector("cat"));
    }

    #[test]
    fn no_token_gives_zeros() {
        assert_eq!(vector(" ... &gt; "), [0.0; HASHED_WIDTH]);
    }
}
