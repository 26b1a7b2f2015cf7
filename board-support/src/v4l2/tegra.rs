//! What NVIDIA's driver for a Jetson's CSI ports does otherwise than V4L2 has it.

use std::time::Duration;

use bytemuck::Zeroable;
use planeflow::Size;
use planeflow::surface::Layout;

use super::{CameraError, Device, Encoding, Request, sys};

/// The capture engine corrupts rows that are not a multiple of this, and its driver does not round them itself.
const ROW_BYTES: usize = 64;
pub(super) const FRAME_RATE: &str = "frame_rate";
const SENSOR_MODE: &str = "sensor_mode";
/// Without it, streaming starts with the mode's own gain, exposure and rate, whatever the controls say.
const OVERRIDE: &str = "override_enable";
const CLOCK_OFFSET: &str = "sys/devices/system/clocksource/clocksource0/offset_ns";

impl Device {
    /// Sets the sensor's mode, which the driver does not take from the size, and returns that mode's size.
    pub(super) fn choose_sensor_mode(&self, code: u32, request: &Request) -> Result<Option<Size>, CameraError> {
        let Some(current) = self.value(SENSOR_MODE) else { return Ok(None) };
        let sizes: Vec<Size> = self.sizes(code).map(Size::from).collect();
        let of_size =
            request.size.map(|wanted| sizes.iter().position(|&size| size == wanted).map_or(-1, |at| at as i64));
        let mode = request.sensor_mode.or(of_size).unwrap_or(current);
        let size = usize::try_from(mode).ok().and_then(|mode| sizes.get(mode).copied());
        match size.filter(|&size| request.size.is_none_or(|wanted| wanted == size)) {
            Some(size) => self.set_control(SENSOR_MODE, mode).map(|()| Some(size)),
            None if request.sensor_mode.is_none() && request.size.is_none() => Ok(None),
            None => {
                let asked = request.size.map(|size| size.to_string()).into_iter();
                let asked = asked.chain(request.sensor_mode.map(|mode| format!("{SENSOR_MODE} {mode}")));
                let offered = sizes.iter().enumerate().map(|(mode, size)| format!("{size} (mode {mode})"));
                Err(CameraError::Unsupported {
                    path: self.path.clone(),
                    asked: asked.collect::<Vec<_>>().join(" in "),
                    offered: offered.collect::<Vec<_>>().join(", "),
                })
            }
        }
    }

    /// Lets frames bypass the ISP, which another program may have left them going through, and pads their rows.
    pub(super) fn prepare_tegra(&self, encoding: Encoding, size: Size) -> Result<(), CameraError> {
        let Some(Ok(layout)) = encoding.rows(size).map(|(format, size)| Layout::packed(format, size)) else {
            return Ok(());
        };
        self.set_if_there("bypass_mode", 0)?;
        self.set_if_there("preferred_stride", layout.planes()[0].row_bytes().next_multiple_of(ROW_BYTES) as i64)
    }

    /// The present mode's own rate, and what `frame_rate` counts for one frame a second.
    fn nominal_rate(&self) -> Option<(f64, f64)> {
        let words = sys::GET_FORMAT.on(&self.file, sys::Format { kind: self.kind, ..Zeroable::zeroed() }).ok()?.words;
        let listed = self.rates(words[2], [words[0], words[1]]).into_iter().reduce(f64::max)?;
        let most = *self.control(FRAME_RATE)?.range.end() as f64;
        // The device tree's factor cannot be asked for. Modes of one size are all listed with the first one's rate.
        let factor = 10_f64.powf((most / listed).log10().round());
        Some((most / factor, factor)).filter(|(fps, _)| fps.is_normal())
    }

    /// The frames a second that a Jetson's sensor gives once it streams.
    pub fn sensor_rate(&self) -> Option<f64> {
        let (nominal, factor) = self.nominal_rate().filter(|_| self.is_tegra())?;
        let set = self.value(FRAME_RATE).filter(|&set| set > 0 && self.value(OVERRIDE) == Some(1));
        Some(set.map_or(nominal, |set| set as f64 / factor))
    }

    /// Has a Jetson's sensor start with its controls' gain, exposure and rate, and leaves the rate as it would have been.
    /// Returns whether that is a change.
    pub fn obey_controls(&self) -> Result<bool, CameraError> {
        if !self.is_tegra() || self.value(OVERRIDE) != Some(0) {
            return Ok(false);
        } else if let Some(control) = self.control(FRAME_RATE) {
            // It may be left from another mode.
            self.set_control(FRAME_RATE, *control.range.end())?;
        }
        self.set_control(OVERRIDE, 1).map(|()| true)
    }

    /// The driver sets no rate by the usual call, so the control does.
    pub(super) fn set_sensor_rate(&self, fps: Option<f64>) -> Result<Option<[u32; 2]>, CameraError> {
        let is_other = |fps: &f64| self.sensor_rate().is_none_or(|own| (own / fps - 1.0).abs() > 1e-4);
        if let Some(fps) = fps.filter(is_other)
            && let Some(((_, factor), control)) = self.nominal_rate().zip(self.control(FRAME_RATE))
        {
            let [least, most] = [control.range.start(), control.range.end()].map(|&end| end as f64 / factor);
            if !(least * 0.99..=most * 1.01).contains(&fps) {
                return Err(CameraError::Unsupported {
                    path: self.path.clone(),
                    asked: format!("{fps} frames a second in that mode"),
                    offered: format!("{least:.0} to {most:.0}, and the modes that `planeflow cameras` lists"),
                });
            }
            self.obey_controls()?;
            self.set_control(FRAME_RATE, (fps.clamp(least, most) * factor).round() as i64)?;
        }
        Ok(self.sensor_rate().map(|fps| [(fps * 1000.0).round() as u32, 1000]))
    }
}

fn nanoseconds(clock: libc::clockid_t) -> i128 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    i128::from(time.tv_sec) * 1_000_000_000 + i128::from(time.tv_nsec)
}

/// The time on the counter that the camera processor stamps frames by. It starts before Linux does.
#[cfg(target_arch = "aarch64")]
fn counter() -> Option<i128> {
    let ticks: u64;
    let frequency: u64;
    // SAFETY: Linux lets every program read both registers.
    unsafe { std::arch::asm!("isb", "mrs {}, cntvct_el0", "mrs {}, cntfrq_el0", out(reg) ticks, out(reg) frequency) };
    (i128::from(ticks) * 1_000_000_000).checked_div(frequency.into())
}

#[cfg(not(target_arch = "aarch64"))]
fn counter() -> Option<i128> {
    None
}

/// Puts the driver's stamps on the monotonic clock.
pub(super) struct Clock {
    /// How far the counter is ahead of the raw monotonic clock, which has the counter's rate.
    ahead: i128,
}

impl Clock {
    pub(super) fn new() -> Option<Self> {
        let stated = crate::files::text(crate::system_root().join(CLOCK_OFFSET)).and_then(|text| text.parse().ok());
        stated.or_else(|| Some(counter()? - nanoseconds(libc::CLOCK_MONOTONIC_RAW))).map(|ahead| Self { ahead })
    }

    /// A stamp that is nearer to the monotonic clock than to the counter is from a mended driver, and stays as it is.
    pub(super) fn monotonic(&self, stamp: Duration) -> Duration {
        let now = nanoseconds(libc::CLOCK_MONOTONIC);
        let age = nanoseconds(libc::CLOCK_MONOTONIC_RAW) + self.ahead - stamp.as_nanos() as i128;
        let is_own = (now - stamp.as_nanos() as i128).abs() < age.abs();
        u64::try_from(now - age).ok().filter(|_| !is_own).map_or(stamp, Duration::from_nanos)
    }
}
