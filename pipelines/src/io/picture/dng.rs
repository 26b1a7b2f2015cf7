//! A DNG's mosaic, with its levels and its colours.

use planeflow::surface::Format;
use planeflow::{RawColors, Size};

use super::ifd::{Directory, Tiff};
use super::page::{Page, undecodable};
use crate::Error;

const SIZE: [u16; 2] = [256, 257];
const BITS_PER_SAMPLE: u16 = 258;
const COMPRESSION: u16 = 259;
const PHOTOMETRIC: u16 = 262;
const STRIP_OFFSETS: u16 = 273;
const ROWS_PER_STRIP: u16 = 278;
const TILE_SIZE: [u16; 2] = [322, 323];
const TILE_OFFSETS: u16 = 324;
const CFA_PATTERN: u16 = 33422;
const LINEARIZATION: u16 = 50712;
const BLACK_LEVEL: u16 = 50714;
const WHITE_LEVEL: u16 = 50717;
/// The second is for daylight.
const COLOR_MATRICES: [u16; 2] = [50722, 50721];
const AS_SHOT_NEUTRAL: u16 = 50728;
const ACTIVE_AREA: u16 = 50829;
/// The photometric interpretation of a mosaic.
const CFA: usize = 32803;
const SRGB_TO_XYZ: [[f64; 3]; 3] =
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]];

fn number(directory: &Directory, tag: u16) -> Option<usize> {
    directory.get(&tag)?.first().map(|&value| value as u32 as usize)
}

fn inverse(m: [[f64; 3]; 3]) -> [[f64; 3]; 3] {
    let cofactor = |row: usize, at: usize| {
        m[(row + 1) % 3][(at + 1) % 3] * m[(row + 2) % 3][(at + 2) % 3]
            - m[(row + 1) % 3][(at + 2) % 3] * m[(row + 2) % 3][(at + 1) % 3]
    };
    let determinant: f64 = (0..3).map(|at| m[0][at] * cofactor(0, at)).sum();
    [0, 1, 2].map(|row| [0, 1, 2].map(|at| cofactor(at, row) / determinant))
}

/// The file's matrix goes from XYZ to the sensor. Its rows are scaled so that balanced grey stays grey.
fn colors(first: &Directory) -> RawColors {
    let stated = COLOR_MATRICES.iter().find_map(|tag| first.get(tag).filter(|values| values.len() == 9));
    let matrix = stated.map(|stated| {
        let rows = [0, 1, 2]
            .map(|row| [0, 1, 2].map(|at| (0..3).map(|xyz| stated[3 * row + xyz] * SRGB_TO_XYZ[xyz][at]).sum::<f64>()));
        inverse(rows.map(|row| row.map(|weight| weight / row.iter().sum::<f64>())))
            .map(|row| row.map(|weight| weight as f32))
    });
    let neutral = first
        .get(&AS_SHOT_NEUTRAL)
        .filter(|values| values.len() == 3 && values.iter().all(|value| (1e-3..1e3).contains(value)));
    let mut colors = RawColors::default();
    colors.gains = neutral.map_or([1.0; 3], |neutral| {
        [0, 1, 2].map(|color| (neutral.iter().copied().fold(0.0, f64::max) / neutral[color]) as f32)
    });
    colors.matrix = matrix.filter(|matrix| matrix.as_flattened().iter().all(|weight| weight.is_finite())).unwrap_or([
        [1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0],
        [0.0, 0.0, 1.0],
    ]);
    colors
}

/// Where the samples lie. A strip is a tile as wide as the picture.
struct Storage {
    bits: usize,
    is_big_endian: bool,
    tile: [usize; 2],
    across: usize,
    offsets: Vec<f64>,
}

impl Storage {
    fn sample(&self, file: &[u8], x: usize, y: usize) -> Option<u16> {
        let start = *self.offsets.get(y / self.tile[1] * self.across + x / self.tile[0])? as u32 as usize;
        let bit = x % self.tile[0] * self.bits;
        let bytes = file.get(start + y % self.tile[1] * (self.tile[0] * self.bits).div_ceil(8) + bit / 8..)?;
        let bytes = bytes.get(..(bit % 8 + self.bits).div_ceil(8))?;
        // Packed samples have their high bits first, whatever the file's byte order.
        let word = bytes.iter().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let sample = (word >> (8 * bytes.len() - bit % 8 - self.bits) & ((1 << self.bits) - 1)) as u16;
        Some(if self.bits == 16 && !self.is_big_endian { sample.swap_bytes() } else { sample })
    }
}

pub(super) fn page(file: Vec<u8>) -> Result<Page, Error> {
    let tiff = Tiff::new(&file);
    let directories = tiff.directories();
    let no_mosaic = || Error::new("it holds no Bayer mosaic", "export it as a 16-bit TIFF");
    let raw = directories.iter().find(|directory| number(directory, PHOTOMETRIC) == Some(CFA)).ok_or_else(no_mosaic)?;
    if number(raw, COMPRESSION).is_some_and(|kind| kind != 1) {
        return Err(Error::new(
            "its mosaic is compressed",
            "save it uncompressed, as by `dnglab convert -c uncompressed`",
        ));
    }
    let [width, height] = SIZE.map(|tag| number(raw, tag).unwrap_or(0));
    let tile = match TILE_SIZE.map(|tag| number(raw, tag)) {
        [Some(across), Some(down)] => [across, down],
        _ => [width, number(raw, ROWS_PER_STRIP).unwrap_or(height)],
    };
    let bits = number(raw, BITS_PER_SAMPLE).unwrap_or(0);
    let [top, left, bottom, right] = match raw.get(&ACTIVE_AREA).map(Vec::as_slice) {
        Some(&[top, left, bottom, right]) => [top, left, bottom, right].map(|edge| edge as usize),
        _ => [0, 0, height, width],
    };
    let tile = [tile[0], tile[1].min(1 << 16)];
    if !(8..=16).contains(&bits)
        || tile.contains(&0)
        || tile[0] > 1 << 16
        || top >= bottom
        || left >= right
        || bottom > height
        || right > width
    {
        return Err(undecodable("its sizes or its depth are impossible"));
    }
    let offsets = raw.get(&TILE_OFFSETS).or(raw.get(&STRIP_OFFSETS)).cloned().unwrap_or_default();
    let storage = Storage { bits, is_big_endian: tiff.is_big_endian, tile, across: width.div_ceil(tile[0]), offsets };
    let table = raw.get(&LINEARIZATION).cloned().unwrap_or_default();
    let largest = if table.is_empty() { (1 << bits) - 1 } else { 65535 };
    let white = number(raw, WHITE_LEVEL).unwrap_or(largest).clamp(1, 65535) as u16;
    let black = raw.get(&BLACK_LEVEL).map_or(0.0, |all| all.iter().sum::<f64>() / all.len() as f64).round() as u16;
    let order: String = raw
        .get(&CFA_PATTERN)
        .into_iter()
        .flatten()
        .map(|&color| *b"rgb".get(color as usize).unwrap_or(&b'?') as char)
        .collect();
    let depth = (white.ilog2() + 1).max(8);
    let format: Format = format!("bayer-{order}{depth}").parse().map_err(|_| no_mosaic())?;
    let colors = colors(&directories[0]);
    let decode = move || {
        let mut samples = Vec::new();
        for (x, y) in (top..bottom).flat_map(|y| (left..right).map(move |x| (x, y))) {
            let stored = storage.sample(&file, x, y).ok_or_else(|| undecodable("it is cut short"))?;
            let linear = table.get(usize::from(stored)).or(table.last()).map_or(stored, |&value| value as u16);
            samples.extend(&linear.min(((1_u32 << depth) - 1) as u16).to_le_bytes()[..format.element().bytes()]);
        }
        Ok(samples)
    };
    let mut page = Page::new(format, Size::new((right - left) as u32, (bottom - top) as u32), decode);
    page.levels = Some([black.min(white - 1), white]);
    page.raw = Some(colors);
    Ok(page)
}
