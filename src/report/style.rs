//! The colours and the font of every picture.

use std::sync::Once;

use plotters::style::{Color, FontStyle, IntoFont, RGBColor, TextStyle, register_font};

pub(super) const INK: RGBColor = RGBColor(0x1d, 0x27, 0x33);
pub(super) const MUTED: RGBColor = RGBColor(0x66, 0x72, 0x80);
pub(super) const RULE: RGBColor = RGBColor(0xe3, 0xe7, 0xec);
pub(super) const BLUE: RGBColor = RGBColor(0x1f, 0x5f, 0xbf);
pub(super) const ORANGE: RGBColor = RGBColor(0xd9, 0x7a, 0x1e);

pub(super) type Drawn<T> = Result<T, Box<dyn std::error::Error>>;

/// The font is built in, so that a machine needs none.
pub(super) fn text(size: u32, colour: RGBColor) -> TextStyle<'static> {
    static FONT: Once = Once::new();
    FONT.call_once(|| _ = register_font("sans-serif", FontStyle::Normal, dejavu::sans::regular()));
    ("sans-serif", size).into_font().color(&colour.to_rgba())
}
