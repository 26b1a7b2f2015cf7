use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Bayer, Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;
use crate::ops::{white, wrong_format};

/// Takes off a sensor's black level, balances its colours, and stretches a mosaic, grey or RGB to 16 bits.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Levels {
    /// The value of black, in the input's depth. 0 by default, which for a DNG stands for its own.
    #[schemars(extend("live" = true))]
    pub black: u16,
    /// The value of white. By default what the file says, or the largest of the input's depth.
    #[schemars(extend("live" = true))]
    pub white: Option<u16>,
    /// One gain, or those of red, green and blue. 1 by default, or a DNG's as it was shot.
    #[serde(deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    #[schemars(extend("live" = true))]
    pub gains: Vec<f64>,
}

impl Levels {
    /// Takes off `black`, and multiplies red, green and blue by `gains`.
    pub fn new(black: u16, gains: [f64; 3]) -> Self {
        Self { black, white: None, gains: gains.into() }
    }
}

impl Operation for Levels {
    fn name(&self) -> &'static str {
        "levels"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let format = match spec.format {
            Format::Bayer(mosaic) => Bayer::new(mosaic.order(), 16, 0).ok().map(Format::Bayer),
            Format::Gray8 | Format::Gray16 => Some(Format::Gray16),
            Format::Rgb8 | Format::Bgr8 | Format::Rgb16 => Some(Format::Rgb16),
            _ => None,
        };
        let wrong = || wrong_format(&inputs[0], "a mosaic, unsigned grey, or RGB without alpha", Format::Rgb8);
        let (format, largest) = format.zip(white(spec.format)).ok_or_else(wrong)?;
        let own = spec.tags.raw.zip(spec.tags.levels);
        let black = own.filter(|_| self.black == 0).map_or(self.black, |(_, [black, _])| black);
        let white = self.white.or(spec.tags.levels.map(|[_, white]| white)).unwrap_or(largest);
        if white > largest || black >= white {
            let help = format!("keep `black` below `white`, and `white` at most {largest}");
            let error = StageError::new(format!("black {black} and white {white} do not fit {}", spec.format), help);
            return Err(error.at(if white > largest { "white" } else { "black" }));
        }
        let usual = own.filter(|_| !format.is_gray()).map_or(vec![1.0], |(raw, _)| raw.gains.map(f64::from).into());
        let gains = if self.gains.is_empty() { &usual } else { &self.gains };
        let gains = keys::per_channel("gains", gains, if format.is_gray() { 1 } else { 3 })?;
        let stretched = channels.iter().enumerate().map(|(index, &channel)| {
            let color = |phase: u32| {
                if let Format::Bayer(mosaic) = format { mosaic.order().color_at(phase, phase / 2) } else { index }
            };
            let by_phase = [0, 1, 2, 3].map(|phase| gains[color(phase)] * 65535.0 / f64::from(white - black));
            lowering.gain(channel, black, by_phase, Element::U16).map_err(|error| error.at("gains"))
        });
        Ok(Picture::new(spec.spanning(format), stretched.collect::<Result<_, _>>()?))
    }
}
