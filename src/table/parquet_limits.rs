//! Holds a Parquet file to the limits before it is decoded.
//!
//! The decoder recurses as deeply as the schema nests, and allocates whatever a page says that it needs. A stack overflow or
//! a failed allocation cannot be caught, and would end a Python caller too.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::limits::{self, PARQUET_DEPTH};

pub(super) type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const DAMAGED: &str = "this Parquet file is damaged: its sizes do not agree";
/// What the decoder takes for each text in a dictionary.
const VIEW_BYTES: u64 = 16;

/// Counts what a file would unpack to.
pub(super) struct Budget {
    packed: u64,
    unpacked: u64,
}

impl Budget {
    pub fn of(file_bytes: u64) -> Self {
        Self { packed: file_bytes, unpacked: 0 }
    }

    pub fn spend(&mut self, bytes: u64) -> Outcome<()> {
        self.unpacked = self.unpacked.saturating_add(bytes);
        Ok(limits::check_expansion(self.packed, self.unpacked)?)
    }
}

/// Refuses a schema that nests too deeply, or whose columns' paths would fill the memory. The decoder is left to name a
/// file that has no footer at all.
pub(super) fn check_schema(mut file: &File, mut budget: Budget) -> Outcome<()> {
    let mut tail = [0; 8];
    if file.seek(SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut tail)).is_err() || !tail.ends_with(b"PAR1") {
        return Ok(());
    }
    let footer_bytes = u32::from_le_bytes([tail[0], tail[1], tail[2], tail[3]]);
    file.seek(SeekFrom::End(-8 - i64::from(footer_bytes))).map_err(|_| DAMAGED)?;
    // For each group that is open, the children still to come and the bytes of its path.
    let (mut open, mut name_bytes, mut children) = (Vec::<(u64, u64)>::new(), 0, 0);
    walk(&mut BufReader::new(file).take(footer_bytes.into()), STRUCT, &mut Vec::new(), &mut |fields, number| {
        match fields {
            [2, 4] => name_bytes = number,
            [2, 5] => children = number,
            [2] => {
                let path_bytes = open.last().map_or(0, |parent| parent.1) + name_bytes + size_of::<String>() as u64;
                budget.spend(path_bytes)?;
                open.last_mut().into_iter().for_each(|parent| parent.0 -= 1);
                open.push((std::mem::take(&mut children), path_bytes));
                limits::check_count("groups within each other", open.len() - 1, PARQUET_DEPTH)?;
                while open.pop_if(|group| group.0 == 0).is_some() {}
            }
            _ => {}
        }
        Ok(())
    })
}

/// Refuses pages that hold more values than their column says, or that unpack to more than the budget has.
pub(super) fn check_pages(file: &File, column: &ColumnChunkMetaData, budget: &mut Budget) -> Outcome<()> {
    let (start, length) = column.byte_range();
    let (mut input, mut has_delta_text) = (BufReader::with_capacity(512, file), false);
    let (mut next, mut values_left) = (start, u64::try_from(column.num_values())?);
    while next < start.saturating_add(length) {
        input.seek(SeekFrom::Start(next))?;
        let mut packed = 0;
        walk(&mut input, STRUCT, &mut Vec::new(), &mut |fields, number| {
            match fields {
                [2] => budget.spend(number)?,
                [3] => packed = number,
                [7, 1] => budget.spend(number.saturating_mul(VIEW_BYTES))?,
                [5 | 8, 1] => values_left = values_left.checked_sub(number).ok_or(DAMAGED)?,
                [5, 2] | [8, 4] => has_delta_text |= [6, 7].contains(&number),
                _ => {}
            }
            Ok(())
        })?;
        next = input.stream_position()?.saturating_add(packed);
    }
    // Text in these two encodings states its sizes within the page, which therefore has to be unpacked.
    if has_delta_text {
        for page in SerializedPageReader::new(Arc::new(file.try_clone()?), column, 0, None)? {
            check_delta_text(&page?, column, budget)?;
        }
    }
    Ok(())
}

fn check_delta_text(page: &Page, column: &ColumnChunkMetaData, budget: &mut Budget) -> Outcome<()> {
    let lists = match page.encoding() {
        Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
        // The lengths of the prefixes that are repeated, then those of the suffixes.
        Encoding::DELTA_BYTE_ARRAY => 2,
        _ => return Ok(()),
    };
    let mut input = &page.buffer()[..];
    if let Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } = page {
        skip(&mut input, u64::from(*def_levels_byte_len) + u64::from(*rep_levels_byte_len))?;
    } else {
        let leaf = column.column_descr();
        for _ in [leaf.max_rep_level(), leaf.max_def_level()].into_iter().filter(|&most| most > 0) {
            let mut length = [0; 4];
            input.read_exact(&mut length)?;
            skip(&mut input, u32::from_le_bytes(length).into())?;
        }
    }
    (0..lists).try_for_each(|_| budget.spend(sum_of_lengths(&mut input, page.num_values().into())?))
}

/// Reads at most `most` numbers in the encoding DELTA_BINARY_PACKED.
fn sum_of_lengths(input: &mut &[u8], most: u64) -> Outcome<u64> {
    let [block, parts, count] = [varint(input)?, varint(input)?, varint(input)?];
    let per_part = block.checked_div(parts).filter(|&per_part| per_part > 0 && count <= most).ok_or(DAMAGED)?;
    let mut length = zigzag(varint(input)?) as u32;
    let (mut sum, mut left) = (u64::from(length), count.saturating_sub(1));
    while left > 0 {
        let least = zigzag(varint(input)?) as u32;
        let widths = input.split_off(..parts.try_into()?).ok_or(DAMAGED)?;
        for width in widths.iter().map(|&width| u64::from(width)) {
            let taken = left.min(per_part);
            if taken == 0 {
                break;
            }
            let bytes = (per_part.saturating_mul(width) / 8).min(input.len() as u64);
            let bits = input.split_off(..bytes as usize).filter(|_| width <= 32).ok_or(DAMAGED)?;
            let bit = |at: u64| bits.get((at / 8) as usize).map_or(0, |&byte| u32::from(byte >> (at % 8) & 1));
            for value in 0..taken {
                let delta = (0..width).fold(0, |delta, place| delta | bit(value * width + place) << place);
                length = length.wrapping_add(least).wrapping_add(delta);
                sum = sum.saturating_add(length.into());
            }
            left -= taken;
        }
    }
    Ok(sum)
}

const STRUCT: u8 = 12;

/// Reads a value of Thrift's compact protocol. `visit` is given the ids of the fields that lead to each integer and to each
/// text, with the integer or the text's length, and to the end of each struct. A negative integer counts as a huge one.
fn walk(
    input: &mut impl Read,
    kind: u8,
    fields: &mut Vec<i64>,
    visit: &mut dyn FnMut(&[i64], u64) -> Outcome<()>,
) -> Outcome<()> {
    limits::check_count("levels in a Parquet header", fields.len(), PARQUET_DEPTH)?;
    match kind {
        // In a struct, the kind is the flag's value. In a list, each takes a byte.
        1 | 2 => Ok(()),
        3 => visit(fields, byte(input)?.into()),
        4..=6 => visit(fields, zigzag(varint(input)?) as u64),
        7 => skip(input, 8),
        8 => varint(input).and_then(|length| skip(input, length).and_then(|()| visit(fields, length))),
        9 | 10 => {
            let head = byte(input)?;
            let count = if head >> 4 == 15 { varint(input)? } else { (head >> 4).into() };
            match head & 15 {
                1 | 2 => skip(input, count),
                // Parquet has no lists of lists, which would nest without adding a field.
                9 | 10 => Err(DAMAGED.into()),
                kind => (0..count).try_for_each(|_| walk(input, kind, fields, visit)),
            }
        }
        STRUCT => {
            let mut id = 0i64;
            while let head @ 1.. = byte(input)? {
                id = if head >> 4 == 0 { zigzag(varint(input)?) } else { id.wrapping_add((head >> 4).into()) };
                fields.push(id);
                walk(input, head & 15, fields, visit)?;
                fields.pop();
            }
            visit(fields, 0)
        }
        _ => Err(DAMAGED.into()),
    }
}

fn byte(input: &mut impl Read) -> Outcome<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map_err(|_| DAMAGED)?;
    Ok(byte[0])
}

fn skip(input: &mut impl Read, bytes: u64) -> Outcome<()> {
    if io::copy(&mut input.take(bytes), &mut io::sink())? == bytes { Ok(()) } else { Err(DAMAGED.into()) }
}

fn varint(input: &mut impl Read) -> Outcome<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = byte(input)?;
        number |= u64::from(byte & 127) << shift;
        if byte < 128 {
            return Ok(number);
        }
    }
    Err(DAMAGED.into())
}

fn zigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}
