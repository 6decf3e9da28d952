//! One prediction's attention as a PNG: days across, with their posts below them, then the neighbours.

use std::io::Cursor;

use image::{ImageFormat, RgbImage};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::figures::drawn;
use super::style::{BLUE, Drawn, INK, MUTED, text};
use crate::Result;
use crate::market::OutputFile;
use crate::run::Explanation;

/// The last days of a longer window, the most attended posts of each, and the most attended neighbours.
const MOST_DAYS: usize = 30;
const MOST_POSTS: usize = 6;
const MOST_NEIGHBOURS: usize = 15;
const CELL: (i32, i32) = (190, 44);
const LEFT: i32 = 130;
const TOP: i32 = 56;

/// A share of attention, and what it is of.
type Cell = Option<(f32, String)>;

#[derive(Default)]
struct Row {
    name: String,
    /// The share that gets the full colour.
    full: f32,
    cells: Vec<Cell>,
}

/// Writes it as PNG.
pub fn save_heat_map(explanation: &Explanation, file: &OutputFile) -> Result<()> {
    file.write(&heat_map(explanation)?)
}

/// The bytes of that PNG.
pub fn heat_map(explanation: &Explanation) -> Result<Vec<u8>> {
    drawn(png(explanation))
}

fn png(explanation: &Explanation) -> Drawn<Vec<u8>> {
    let skipped = explanation.days.len().saturating_sub(MOST_DAYS);
    let (days, rows) = (&explanation.days[skipped..], rows(explanation, skipped));
    let columns = days.len().max(5) as i32;
    let size = ((LEFT + columns * CELL.0 + 16) as u32, (TOP + (rows.len() as i32 + 1) * CELL.1 + 16) as u32);
    let mut image = RgbImage::new(size.0, size.1);
    {
        let area = BitMapBackend::with_buffer(&mut image, size).into_drawing_area();
        area.fill(&WHITE)?;
        write(&area, &explanation.headline(), (16, 28), text(26, INK), size.0 as i32)?;
        for (column, day) in (0..).zip(days) {
            let change = day.day_return.map_or_default(|change| format!("{:+.2}%", 100.0 * change));
            let at = (LEFT + column * CELL.0 + 8, TOP + CELL.1 / 2);
            write(&area, &format!("{}  {change}", day.date), at, text(16, MUTED), CELL.0)?;
        }
        for (top, row) in (1..).map(|row| TOP + row * CELL.1).zip(&rows) {
            write(&area, &row.name, (16, top + CELL.1 / 2), text(16, MUTED), LEFT)?;
            for (left, (share, label)) in
                (0..).zip(&row.cells).filter_map(|(at, cell)| Some((LEFT + at * CELL.0, cell.as_ref()?)))
            {
                let heat = f64::from(share / row.full.max(1e-6));
                let (fill, ink) = (BLUE.mix(0.06 + 0.94 * heat).filled(), if heat > 0.6 { WHITE } else { INK });
                area.draw(&Rectangle::new([(left + 1, top + 1), (left + CELL.0 - 1, top + CELL.1 - 1)], fill))?;
                let first = top + if label.is_empty() { CELL.1 / 2 } else { 13 };
                write(&area, &format!("{:.1}%", 100.0 * share), (left + 8, first), text(16, ink), CELL.0)?;
                write(&area, label, (left + 8, top + 31), text(13, ink), CELL.0 - 14)?;
            }
        }
        area.present()?;
    }
    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, ImageFormat::Png)?;
    Ok(png.into_inner())
}

fn rows(explanation: &Explanation, skipped: usize) -> Vec<Row> {
    let of_days = |(name, weights): (&str, Vec<Option<f32>>)| Row {
        name: name.into(),
        full: weights.iter().flatten().copied().fold(0.0, f32::max),
        cells: weights[skipped..].iter().map(|weight| Some(((*weight)?, String::new()))).collect(),
    };
    let mut rows: Vec<Row> = explanation.day_attention().into_iter().map(of_days).collect();
    for rank in 0..MOST_POSTS {
        let post = |date| explanation.posts.iter().filter(|post| post.date == date).nth(rank);
        let cells = explanation.days[skipped..]
            .iter()
            .map(|day| post(day.date).map(|post| (post.attention, post.text.clone())));
        let full = explanation.posts.first().map_or(1.0, |post| post.attention);
        rows.push(Row { name: format!("post {}", rank + 1), full, cells: cells.collect() });
    }
    rows.retain(|row| row.cells.iter().any(Option::is_some));
    let neighbours = &explanation.neighbours[..explanation.neighbours.len().min(MOST_NEIGHBOURS)];
    for (line, stocks) in neighbours.chunks(5).enumerate() {
        // An empty row parts them from the days' columns.
        rows.extend((line == 0).then(Row::default));
        let cells = stocks.iter().map(|stock| Some((stock.attention, stock.ticker.clone()))).collect();
        rows.push(Row { name: if line == 0 { "neighbours" } else { "" }.into(), full: neighbours[0].attention, cells });
    }
    rows
}

/// As much of one line of text as fits `width`.
fn write(
    area: &DrawingArea<BitMapBackend, Shift>,
    label: &str,
    at: (i32, i32),
    style: TextStyle,
    width: i32,
) -> Drawn<()> {
    let mut line: String = label.chars().take(120).map(|c| if c.is_control() { ' ' } else { c }).collect();
    while area.estimate_text_size(&line, &style)?.0 as i32 > width {
        line.pop();
    }
    Ok(area.draw_text(&line, &style.pos(Pos::new(HPos::Left, VPos::Center)), at)?)
}
