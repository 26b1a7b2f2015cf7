//! A camera's settings.

use std::io;

use bytemuck::Zeroable;

use super::{CameraError, Device, sys};

const WIDE: u32 = 5;
/// Integer, boolean, menu, button, 64-bit integer, bit mask and integer menu.
const NUMERIC: [u32; 7] = [1, 2, 3, 4, WIDE, 8, 9];
/// Boolean and menu.
const SWITCHES: [u32; 2] = [2, 3];
const DISABLED_OR_READ_ONLY: u32 = 0x1 | 0x4;

/// A setting that takes a number.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Control {
    /// In lower case with underscores, as `v4l2-ctl` spells it.
    pub name: String,
    /// The values that it takes.
    pub range: std::ops::RangeInclusive<i64>,
    /// The driver's own.
    pub default: i64,
    /// Whether it is a switch or a menu, which may decide whether others can be set.
    pub is_switch: bool,
    id: u32,
    is_wide: bool,
}

impl Control {
    /// Reads or writes it, and returns the words that the driver left.
    fn exchange(&self, device: &Device, call: &sys::Call<sys::ControlList>, value: [u32; 2]) -> io::Result<[u32; 2]> {
        let mut value = sys::ControlValue { id: self.id, value, ..Zeroable::zeroed() };
        let values = (&raw mut value).expose_provenance() as u64;
        call.on(&device.file, sys::ControlList { count: 1, values, ..Zeroable::zeroed() }).map(|_| value.value)
    }
}

impl Device {
    /// The controls that can be set.
    pub fn controls(&self) -> Vec<Control> {
        let after = |id| {
            sys::QUERY_CONTROL
                .on(&self.file, sys::ControlEntry { id: id | sys::NEXT_CONTROL, ..Zeroable::zeroed() })
                .ok()
        };
        let entries = std::iter::successors(after(0), |entry| after(entry.id).filter(|next| next.id > entry.id));
        let control = |entry: sys::ControlEntry| {
            let name = sys::text(&entry.name).to_lowercase();
            let words: Vec<&str> =
                name.split(|char: char| !char.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
            Control {
                name: words.join("_"),
                range: entry.least..=entry.most,
                default: entry.default,
                is_switch: SWITCHES.contains(&entry.kind),
                id: entry.id,
                is_wide: entry.kind == WIDE,
            }
        };
        entries
            .filter(|entry| NUMERIC.contains(&entry.kind) && entry.flags & DISABLED_OR_READ_ONLY == 0)
            .map(control)
            .collect()
    }

    /// The control of that name, if it has one.
    pub fn control(&self, name: &str) -> Option<Control> {
        self.controls().into_iter().find(|control| control.name == name)
    }

    /// What that control is set to.
    pub fn value(&self, name: &str) -> Option<i64> {
        let control = self.control(name)?;
        let words = control.exchange(self, &sys::GET_CONTROLS, [0; 2]).ok()?;
        Some(if control.is_wide { bytemuck::cast(words) } else { (words[0] as i32).into() })
    }

    /// Sets the control of that name. A value outside its range is refused, where the driver would clamp it.
    pub fn set_control(&self, name: &str, value: i64) -> Result<(), CameraError> {
        let control =
            self.control(name).ok_or_else(|| CameraError::NoControl { path: self.path.clone(), name: name.into() })?;
        // A button has no range.
        if !control.range.contains(&value) && control.range != (0..=0) {
            return Err(CameraError::OutOfRange { name: name.into(), value, range: control.range });
        }
        let words = if control.is_wide { bytemuck::cast(value) } else { [value as u32, 0] };
        control.exchange(self, &sys::SET_CONTROLS, words).map(drop).map_err(|error| match error.kind() {
            // The device is open, so this is not about its file.
            io::ErrorKind::PermissionDenied => CameraError::Io {
                action: format!("set {name} of"),
                path: self.path.clone(),
                reason: "the camera sets it by itself".into(),
                cure: "turn its automatic mode off in `controls`; `planeflow cameras DEVICE` lists them",
            },
            _ => self.failed(&format!("set {name} of"))(error),
        })
    }

    /// Likewise, unless it has none of that name.
    pub(super) fn set_if_there(&self, name: &str, value: i64) -> Result<(), CameraError> {
        self.control(name).map_or(Ok(()), |_| self.set_control(name, value))
    }
}
