//! Writes CSV cells and records, with the same bytes as the `csv` crate and `Display`, in a fraction of their time.

use std::fmt::Display;
use std::io::Write;

/// Appends a record of `cells`, each of which `write_cell` appends.
pub fn write_record<T>(
    output: &mut Vec<u8>,
    cells: impl IntoIterator<Item = T>,
    mut write_cell: impl FnMut(&mut Vec<u8>, T),
) {
    let start = output.len();
    for (index, cell) in cells.into_iter().enumerate() {
        if index > 0 {
            output.push(b',');
        }
        write_cell(output, cell);
    }
    // Readers skip an empty line.
    if output.len() == start {
        output.extend_from_slice(b"\"\"");
    }
    output.push(b'\n');
}

/// Appends `text`, in quotes if it has a separator, a quote or a line break.
pub fn write_text(output: &mut Vec<u8>, text: impl AsRef<str>) {
    let text = text.as_ref();
    if text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\r' | b'\n')) {
        write_display(output, format_args!("\"{}\"", text.replace('"', "\"\"")));
    } else {
        output.extend_from_slice(text.as_bytes());
    }
}

pub fn write_display(output: &mut Vec<u8>, value: impl Display) {
    write!(output, "{value}").expect("writing to a vector cannot fail");
}

/// Appends `value` as `Display` formats it.
pub fn write_f32(output: &mut Vec<u8>, value: f32) {
    // zmij differs from `Display` in writing exponents and `.0`, and in rounding a tie to even. A tie needs an exact
    // expansion of at most 10 digits, and so a multiple of 2^-14.
    let scaled = value * 16384.0;
    if (1e-4..512.0).contains(&value.abs()) && scaled as i32 as f32 != scaled {
        output.extend_from_slice(zmij::Buffer::new().format_finite(value).as_bytes());
    } else {
        write_display(output, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_written_as_display_formats_them() {
        // Multiples of 2^8 include the ties, and the prime step covers the other mantissas.
        let short_mantissas = (1e-5f32.to_bits() & !0xff..1e4f32.to_bits()).step_by(1 << 8);
        for value in short_mantissas.chain((0..=u32::MAX).step_by(20_011)).map(f32::from_bits) {
            let mut output = Vec::new();
            write_f32(&mut output, value);
            assert_eq!(str::from_utf8(&output).unwrap(), value.to_string());
        }
    }

    #[test]
    fn records_are_quoted_as_the_csv_crate_quotes_them() {
        for record in [&[""][..], &["", ""], &["a b", "a,b", "say \"a\"", "a\nb", "a\rb", "'a", "#a"]] {
            let (mut actual, mut expected) = (Vec::new(), csv::Writer::from_writer(Vec::new()));
            write_record(&mut actual, record, write_text);
            expected.write_record(record).unwrap();
            assert_eq!(actual, expected.into_inner().unwrap());
        }
    }
}
