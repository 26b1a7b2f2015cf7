//! Setting a sensor's exposure and gain from what a stage has metered.

use std::ops::RangeInclusive;
use std::time::Duration;

use planeflow_board::v4l2::Device;

use crate::Error;
use crate::endpoint::Metering;

/// Each name of the exposure, with its unit where that is known.
pub(super) const EXPOSURES: [(&str, Option<Duration>); 3] = [
    ("exposure_time_absolute", Some(Duration::from_micros(100))),
    ("exposure_absolute", Some(Duration::from_micros(100))),
    ("exposure", None),
];
pub(super) const GAINS: [&str; 2] = ["analogue_gain", "gain"];
/// Each name of a camera's own automatic modes, with the value that turns it off.
const AUTOMATICS: [(&str, i64); 4] =
    [("auto_exposure", 1), ("exposure_auto", 1), ("gain_automatic", 0), ("autogain", 0)];
/// An error of less than this, as a logarithm, is noise.
const DEAD_BAND: f64 = 0.02;
/// A picture that is all black or all white says no more than this.
const MOST_RATIO: f64 = 8.0;
/// A gain that counts from 0 is taken to be in decibels, up to the most that sensors have. Less only settles slower.
const MOST_DECIBELS: f64 = 72.0;

struct Dial {
    name: &'static str,
    range: RangeInclusive<i64>,
}

impl Dial {
    fn ends(&self) -> [f64; 2] {
        [*self.range.start() as f64, *self.range.end() as f64]
    }

    /// What a gain of `value` multiplies by.
    fn factor(&self, value: i64) -> f64 {
        let [least, most] = self.ends();
        if least > 0.0 {
            value as f64 / least
        } else {
            10_f64.powf((value as f64 - least) / (most - least).max(1.0) * MOST_DECIBELS / 20.0)
        }
    }

    /// The value that multiplies by `factor`.
    fn value(&self, factor: f64) -> f64 {
        let [least, most] = self.ends();
        let value =
            if least > 0.0 { factor * least } else { least + 20.0 * factor.log10() / MOST_DECIBELS * (most - least) };
        value.clamp(least, most)
    }
}

pub(super) struct Sensor {
    exposure: Dial,
    gain: Option<Dial>,
    /// The frames that each step stands for.
    frames: i32,
}

impl Sensor {
    /// Takes the exposure over from the camera. It is never longer than `period`, which would slow the frames.
    pub(super) fn take_over(device: &Device, period: Duration, lag: u8) -> Result<Self, Error> {
        for (name, off) in AUTOMATICS.into_iter().filter(|(name, _)| device.control(name).is_some()) {
            device.set_control(name, off)?;
        }
        device.obey_controls()?;
        let exposure = EXPOSURES.into_iter().find_map(|(name, unit)| {
            let (least, most) = device.control(name)?.range.into_inner();
            let unit = unit.or(device.is_tegra().then_some(Duration::from_micros(1)));
            let longest = unit.map_or(most, |unit| most.min((0.98 * period.div_duration_f64(unit)) as i64));
            Some(Dial { name, range: least.max(1)..=longest.max(least).max(1) })
        });
        let lacking = || {
            Error::new(
                "the camera has no exposure control for a stage to set",
                "remove `sensor` from the `exposure` stage",
            )
            .at_key("sensor")
        };
        let gain = GAINS.into_iter().find_map(|name| Some(Dial { name, range: device.control(name)?.range }));
        Ok(Self { exposure: exposure.ok_or_else(lacking)?, gain, frames: i32::from(lag) + 1 })
    }

    /// The controls that should change, given a `metering` of a frame that had their `present` values.
    pub(super) fn step(&self, metering: Metering, present: impl Fn(&str) -> Option<i64>) -> Vec<(&'static str, i64)> {
        let error = metering.ratio.clamp(MOST_RATIO.recip(), MOST_RATIO).ln();
        let Some(time) = present(self.exposure.name).filter(|_| error.abs() > DEAD_BAND) else { return Vec::new() };
        let [shortest, longest] = self.exposure.ends();
        let factor = self.gain.as_ref().and_then(|gain| Some(gain.factor(present(gain.name)?))).unwrap_or(1.0);
        let share = 1.0 - (1.0 - metering.speed).powi(self.frames);
        let wanted = (time as f64).clamp(shortest, longest) * factor * (error * share).exp();
        // Time comes first, since gain brings noise. The gain's steps are coarse, so the time makes up for them.
        let gain = self.gain.as_ref().map(|gain| {
            let value = gain.value((wanted / longest).max(1.0)).ceil().min(gain.value(metering.max_gain).floor());
            (gain, value as i64)
        });
        let time = wanted / gain.map_or(1.0, |(gain, value)| gain.factor(value));
        let time = (self.exposure.name, time.clamp(shortest, longest).round() as i64);
        let settings = [time].into_iter().chain(gain.map(|(gain, value)| (gain.name, value)));
        settings.filter(|&(name, value)| present(name) != Some(value)).collect()
    }
}
