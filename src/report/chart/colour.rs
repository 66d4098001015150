//! The palette of the charts.

use plotters::style::RGBColor;

pub(crate) type Colour = RGBColor;

// Okabe and Ito's colours, which stay apart under each kind of colour blindness.
pub(crate) const BLUE: Colour = RGBColor(0, 114, 178);
pub(crate) const ORANGE: Colour = RGBColor(230, 159, 0);
pub(crate) const GREEN: Colour = RGBColor(0, 158, 115);
pub(crate) const VERMILION: Colour = RGBColor(213, 94, 0);
pub(crate) const SKY: Colour = RGBColor(86, 180, 233);
pub(crate) const PURPLE: Colour = RGBColor(204, 121, 167);
pub(crate) const YELLOW: Colour = RGBColor(240, 228, 66);
/// The colour of text.
pub(crate) const INK: Colour = RGBColor(34, 34, 34);
pub(crate) const GREY: Colour = RGBColor(160, 160, 160);
pub(crate) const WHITE: Colour = RGBColor(255, 255, 255);
/// The colours of successive data series.
pub(crate) const SERIES: [Colour; 6] = [BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY];

/// The colour scale of heat maps: from light at 0 to dark at 1, so that it reads in greyscale too.
pub(crate) fn shade(share: f64) -> Colour {
    const STOPS: [Colour; 4] = [
        RGBColor(250, 226, 120),
        RGBColor(112, 190, 150),
        RGBColor(44, 116, 168),
        RGBColor(36, 22, 90),
    ];
    let position = share.clamp(0.0, 1.0) * 3.0;
    let low = (position as usize).min(2);
    mixed(STOPS[low], STOPS[low + 1], position - low as f64)
}

pub(crate) fn pale(colour: Colour) -> Colour {
    mixed(colour, WHITE, 0.75)
}

/// The colour that lies `share` of the way from `a` to `b`.
pub(crate) fn mixed(a: Colour, b: Colour, share: f64) -> Colour {
    let mix = |a: u8, b: u8| (f64::from(a) + share * (f64::from(b) - f64::from(a))).round() as u8;
    RGBColor(mix(a.0, b.0), mix(a.1, b.1), mix(a.2, b.2))
}
