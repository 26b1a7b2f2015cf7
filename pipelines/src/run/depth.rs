//! Raw samples that are too large for their format, which stages would read as white.

use planeflow::surface::{Format, Surface};

use crate::Error;
use crate::file::{Entry, Source};
use crate::io::{self, Uri};
use crate::table::Places;

/// A wrong `shift` shows at once, so only the first frames are searched for it.
const CHECKED_FRAMES: u32 = 8;
/// One sample in so many may be too large, as in the rows of a sensor's own data.
const STRAY_SHARE: usize = 50;

pub(crate) struct DepthCheck {
    uri: Uri,
    places: Places,
    checked: u32,
    has_warned: bool,
}

impl DepthCheck {
    pub(crate) fn new(source: &Entry<Source>) -> Self {
        Self { uri: source.value.uri.clone(), places: source.places.clone(), checked: 0, has_warned: false }
    }

    pub(crate) fn check(&mut self, surface: &Surface) -> Result<(), Error> {
        let format = surface.layout().format();
        let (Format::Bayer(mosaic), ..CHECKED_FRAMES) = (format, self.checked) else { return Ok(()) };
        self.checked += 1;
        if mosaic.bits().is_multiple_of(8) || format.packing().is_some() {
            return Ok(());
        }
        let mut packed = Vec::new();
        io::pack(surface, &mut packed)?;
        let shift = mosaic.shift();
        let samples = packed.as_chunks().0.iter().map(|&word| u16::from_le_bytes(word));
        let white = mosaic.white();
        let largest = samples.clone().fold(0, u16::max);
        if largest >> shift <= white {
            return Ok(());
        }
        let too_large = samples.filter(|sample| sample >> shift > white);
        let fault =
            format!("{} has samples up to {largest:#06x}, too large for {format} with a shift of {shift}", self.uri);
        let cure = format!("try `shift = {}`, or a format of more bits", largest.ilog2() + 1 - mosaic.bits());
        if too_large.count() * STRAY_SHARE > packed.len() / 2 {
            return Err(self.places.blame(Error::new(fault, cure).at_key("shift")));
        } else if !std::mem::replace(&mut self.has_warned, true) {
            log::warn!("{fault}; {cure}");
        }
        Ok(())
    }
}
