//! Arrow batches as rows. Their arrays are read where they lie.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types as kinds;
use arrow_array::{Array, ArrayAccessor, ArrayRef, ArrowPrimitiveType, Float32Array, RecordBatch};
use arrow_schema::{DataType, Fields, Schema, TimeUnit};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::header::{Places, Title};
use super::request::Request;
use super::value::{Value, Values};
use super::{NOT_UTF8, Rows, Source};
use crate::{Error, Result};

/// A column, or a field within columns of structs and lists.
pub struct Leaf {
    /// The names of the fields that lead to it.
    pub path: Vec<String>,
}

/// Where the cells that are asked for lie in batches of one schema.
pub struct Layout {
    /// In the order of Parquet's own leaves.
    pub leaves: Vec<Leaf>,
    pub titles: Vec<Title>,
    pub records: Vec<Places>,
}

impl Layout {
    pub fn new(source: &Source, request: &Request, schema: &Schema) -> Result<Self> {
        let mut leaves = Vec::new();
        schema.fields().iter().for_each(|field| gather(field.data_type(), vec![field.name().clone()], &mut leaves));
        let names: Vec<_> = leaves.iter().map(|leaf| leaf.path.join(".")).collect();
        let titles = request.titles(names.iter().map(String::as_str));
        let records = request.places(&titles).map_err(|cause| Error::file(source.name(), cause))?;
        Ok(Self { leaves, titles, records })
    }

    /// The batch's rows, once for each record. `first_line` is the number of its first row.
    pub fn rows<'a>(
        &self,
        source: &'a Source,
        request: &Arc<Request>,
        batch: &RecordBatch,
        first_line: u64,
    ) -> Result<Vec<Rows<'a>>> {
        let fields = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns: std::collections::HashMap<_, _> =
            fields.rev().map(|(field, array)| (field.name(), array)).collect();
        let column = |place: usize| {
            let path = &self.leaves[place].path;
            let found =
                columns.get(&path[0]).ok_or("it is missing".to_owned()).and_then(|array| values(array, &path[1..]));
            found.map_err(|cause| Error::file(source.name(), format!("column {:?}: {cause}", path.join("."))))
        };
        let record = |places: &Places| {
            let mut columns =
                places.cells.iter().map(|place| place.map(column).transpose()).collect::<Result<Vec<_>>>()?;
            if let Some((slot, group)) = request.group_slot().zip(places.group.clone()) {
                columns[slot] = Some(Box::new(group));
            }
            Ok(Rows::new(source, request.clone(), (first_line..).take(batch.num_rows()).collect(), columns))
        };
        self.records.iter().map(record).collect()
    }
}

fn gather(kind: &DataType, path: Vec<String>, leaves: &mut Vec<Leaf>) {
    match kind {
        DataType::Struct(fields) => {
            for field in fields {
                gather(field.data_type(), [&path[..], &[field.name().clone()]].concat(), leaves);
            }
        }
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => {
            gather(item.data_type(), path, leaves);
        }
        _ => leaves.push(Leaf { path }),
    }
}

/// The same fields, with each leaf's type changed. They are visited in the order of [`Layout::leaves`]. A list of a fixed
/// size becomes a plain one, in which a null takes no room.
pub fn with_leaves(fields: &Fields, change: &mut dyn FnMut(&DataType) -> DataType) -> Fields {
    let mut changed = |field: &arrow_schema::FieldRef| {
        let mut inner = |item: &arrow_schema::FieldRef| with_leaves(&Fields::from([item.clone()]), change)[0].clone();
        let kind = match field.data_type() {
            DataType::List(item) | DataType::FixedSizeList(item, _) => DataType::List(inner(item)),
            DataType::LargeList(item) => DataType::LargeList(inner(item)),
            DataType::Map(item, sorted) => DataType::Map(inner(item), *sorted),
            DataType::Struct(fields) => DataType::Struct(with_leaves(fields, change)),
            leaf => change(leaf),
        };
        field.as_ref().clone().with_data_type(kind)
    };
    fields.iter().map(&mut changed).collect()
}

type Column = Box<dyn Values>;

/// A group's name, which all of its rows share.
impl Values for String {
    fn get(&self, _: usize) -> Value<'_> {
        Value::Text(self)
    }
}

impl Values for Float32Array {
    fn get(&self, row: usize) -> Value<'_> {
        if self.is_null(row) { Value::Null } else { Value::Float(self.value(row).into()) }
    }

    fn floats(&self, rows: Range<usize>) -> Option<&[f32]> {
        (self.null_count() == 0).then(|| &self.values()[rows])
    }
}

/// An array, what else its cells need, and how a cell that is not null is read from both.
struct Typed<A, C> {
    array: A,
    context: C,
    read: for<'a> fn(&'a A, &'a C, usize) -> Value<'a>,
}

impl<A: Array, C: Send + Sync> Values for Typed<A, C> {
    fn get(&self, row: usize) -> Value<'_> {
        if self.array.is_null(row) { Value::Null } else { (self.read)(&self.array, &self.context, row) }
    }
}

fn typed<A: Array + Clone + 'static, C: Send + Sync + 'static>(
    array: &A,
    context: C,
    read: for<'a> fn(&'a A, &'a C, usize) -> Value<'a>,
) -> Column {
    Box::new(Typed { array: array.clone(), context, read })
}

/// The leaf that `path` leads to within the array.
fn values(array: &ArrayRef, path: &[String]) -> std::result::Result<Column, String> {
    Ok(match array.data_type() {
        DataType::Struct(_) => {
            let field = path.first().and_then(|name| array.as_struct().column_by_name(name));
            return values(field.ok_or("it is missing")?, &path[1..]);
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            typed(lists, values(lists.values(), path)?, |lists, items, row| {
                list(items, lists.value_offsets()[row] as usize, lists.value_length(row) as usize)
            })
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            typed(lists, values(lists.values(), path)?, |lists, items, row| {
                list(items, lists.value_offsets()[row] as usize, lists.value_length(row) as usize)
            })
        }
        DataType::FixedSizeList(..) => {
            let lists = array.as_fixed_size_list();
            typed(lists, values(lists.values(), path)?, |lists, items, row| {
                list(items, row * lists.value_length() as usize, lists.value_length() as usize)
            })
        }
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let dictionary = array.as_any_dictionary();
            let context = (dictionary.normalized_keys(), values(dictionary.values(), path)?);
            typed(array, context, |_, (keys, words), row| words.get(keys[row]))
        }
        DataType::Null | DataType::Dictionary(..) => typed(array, (), |_, (), _| Value::Null),
        DataType::Utf8 => text(array.as_string::<i32>()),
        DataType::LargeUtf8 => text(array.as_string::<i64>()),
        DataType::Utf8View => text(array.as_string_view()),
        DataType::Binary => text(&decoded(arrow_array::StringArray::try_from_binary(array.as_binary().clone()))?),
        DataType::LargeBinary => {
            text(&decoded(arrow_array::LargeStringArray::try_from_binary(array.as_binary().clone()))?)
        }
        DataType::BinaryView => text(&decoded(array.as_binary_view().clone().to_string_view())?),
        DataType::FixedSizeBinary(_) => {
            typed(array.as_fixed_size_binary(), (), |array, (), row| Value::Bytes(array.value(row)))
        }
        DataType::Boolean => typed(array.as_boolean(), (), |array, (), row| Value::Flag(array.value(row))),
        DataType::Float32 => Box::new(array.as_primitive::<kinds::Float32Type>().clone()),
        DataType::Float16 => float::<kinds::Float16Type>(array),
        DataType::Float64 => float::<kinds::Float64Type>(array),
        DataType::Int8 => number::<kinds::Int8Type>(array, 0),
        DataType::Int16 => number::<kinds::Int16Type>(array, 0),
        DataType::Int32 => number::<kinds::Int32Type>(array, 0),
        DataType::Int64 => number::<kinds::Int64Type>(array, 0),
        DataType::UInt8 => number::<kinds::UInt8Type>(array, 0),
        DataType::UInt16 => number::<kinds::UInt16Type>(array, 0),
        DataType::UInt32 => number::<kinds::UInt32Type>(array, 0),
        DataType::UInt64 => number::<kinds::UInt64Type>(array, 0),
        DataType::Decimal32(_, scale) => number::<kinds::Decimal32Type>(array, *scale),
        DataType::Decimal64(_, scale) => number::<kinds::Decimal64Type>(array, *scale),
        DataType::Decimal128(_, scale) => number::<kinds::Decimal128Type>(array, *scale),
        DataType::Date32 => time::<kinds::Date32Type>(array, SignedDuration::from_hours(24), Part::Date),
        DataType::Date64 => time::<kinds::Date64Type>(array, tick(TimeUnit::Millisecond), Part::Date),
        DataType::Time32(unit @ TimeUnit::Second) => time::<kinds::Time32SecondType>(array, tick(*unit), Part::Time),
        DataType::Time32(unit) => time::<kinds::Time32MillisecondType>(array, tick(*unit), Part::Time),
        DataType::Time64(unit @ TimeUnit::Nanosecond) => {
            time::<kinds::Time64NanosecondType>(array, tick(*unit), Part::Time)
        }
        DataType::Time64(unit) => time::<kinds::Time64MicrosecondType>(array, tick(*unit), Part::Time),
        DataType::Timestamp(unit, zone) => {
            let (tick, part) = (tick(*unit), zone.as_deref().map_or(Part::Local, |name| Part::Instant(zone_of(name))));
            match unit {
                TimeUnit::Second => time::<kinds::TimestampSecondType>(array, tick, part),
                TimeUnit::Millisecond => time::<kinds::TimestampMillisecondType>(array, tick, part),
                TimeUnit::Microsecond => time::<kinds::TimestampMicrosecondType>(array, tick, part),
                TimeUnit::Nanosecond => time::<kinds::TimestampNanosecondType>(array, tick, part),
            }
        }
        other => return Err(format!("its type, {other}, is not read; use text, numbers, dates or timestamps")),
    })
}

fn list(items: &Column, start: usize, length: usize) -> Value<'_> {
    if length == 0 { Value::Null } else { Value::List(&**items, start..start + length) }
}

fn decoded<A>(text: std::result::Result<A, arrow_schema::ArrowError>) -> std::result::Result<A, &'static str> {
    text.map_err(|_| NOT_UTF8)
}

fn text<A: Array + Clone + 'static>(array: &A) -> Column
where
    for<'a> &'a A: ArrayAccessor<Item = &'a str>,
{
    typed(array, (), |array, (), row| Value::Text(array.value(row)))
}

fn float<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &ArrayRef) -> Column {
    typed(array.as_primitive::<T>(), (), |array, (), row| Value::Float(array.value(row).into()))
}

/// Integers, with so many of their digits after the point.
fn number<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &ArrayRef, scale: i8) -> Column {
    typed(array.as_primitive::<T>(), scale, |array, &scale, row| match (array.value(row).into(), scale) {
        (whole, 0) => Value::Integer(whole),
        (digits, _) => Value::Float(digits as f64 / 10f64.powi(scale.into())),
    })
}

/// What a count of ticks since 1970 stands for.
enum Part {
    Date,
    Time,
    Local,
    /// In this zone, unless it is UTC.
    Instant(Option<TimeZone>),
}

fn tick(unit: TimeUnit) -> SignedDuration {
    match unit {
        TimeUnit::Second => SignedDuration::from_secs(1),
        TimeUnit::Millisecond => SignedDuration::from_millis(1),
        TimeUnit::Microsecond => SignedDuration::from_micros(1),
        TimeUnit::Nanosecond => SignedDuration::from_nanos(1),
    }
}

/// An IANA name or an offset. The instants are right whatever the zone, so an unknown one counts as UTC.
fn zone_of(name: &str) -> Option<TimeZone> {
    let is_utc = ["UTC", "Etc/UTC", "+00:00"].iter().any(|utc| name.eq_ignore_ascii_case(utc));
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).ok().filter(|_| !is_utc)
}

fn time<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &ArrayRef, tick: SignedDuration, part: Part) -> Column {
    typed(array.as_primitive::<T>(), (tick.as_nanos(), part), |array, (tick, part), row| {
        let nanoseconds = array.value(row).into() * tick;
        if !(Timestamp::MIN.as_nanosecond()..Timestamp::MAX.as_nanosecond()).contains(&nanoseconds) {
            return Value::Text("a time out of range");
        }
        let instant = Timestamp::from_nanosecond(nanoseconds).unwrap_or_default();
        match part {
            Part::Date => Value::Date(Offset::UTC.to_datetime(instant).date()),
            Part::Time => Value::Time(Offset::UTC.to_datetime(instant).time()),
            Part::Local => Value::Local(Offset::UTC.to_datetime(instant)),
            Part::Instant(zone) => Value::Instant(instant, zone.as_ref().map(|zone| zone.to_offset(instant))),
        }
    })
}
