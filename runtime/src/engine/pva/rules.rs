//! What the driver refuses. A descriptor that passes cannot touch memory outside its buffers.

use std::ops::Range;

use super::error::{at_most, require};
use super::machine::{RESERVED_DESCRIPTORS, SUPERBANK_STRIDE};
use super::{Channel, CompileError, Descriptor, Generation, Side, Trigger, TriggerMode};
use crate::surface::Plane;
use crate::surface::plane::{GOB_ROWS, GOB_WIDTH};

type Checked = Result<(), CompileError>;

const WIDTH: &str = "a field must fit its bits";
const INSIDE: &str = "every address must lie inside the buffer";
const BLOCK_LINEAR: &str = "block-linear needs aligned DRAM that does not wrap";
pub(super) const MOST_PADDING: u32 = 255;
pub(super) const MOST_REPEATS: u32 = 256;
pub(super) const MOST_PIXELS: u32 = 65535;
pub(super) const ADVANCES: Range<i32> = -(1 << 23)..1 << 23;

pub(super) fn check_channel(channel: &Channel, generation: &Generation) -> Checked {
    const POOL: &str = "a channel's buffers must fit the users' pool";
    at_most(POOL, "the end of its ADBs", channel.adbs.end, generation.adbs)?;
    at_most(POOL, "the end of its VDBs", channel.vdbs.end, generation.vdbs)?;
    at_most(BLOCK_LINEAR, "the logarithm of the block height", channel.log_gobs, 5)?;
    require(
        [0, 6].contains(&channel.replication),
        "a channel replicates fully or not at all",
        "replication",
        channel.replication,
        "0 or 6",
    )
}

/// What a descriptor is checked against.
pub(super) struct Context<'a> {
    pub(super) generation: &'a Generation,
    pub(super) channel: &'a Channel,
    pub(super) buffers: &'a [Plane],
    /// The program's, counting any reserved ones that it skips.
    pub(super) descriptors: usize,
}

impl Context<'_> {
    pub(super) fn check(&self, descriptor: &Descriptor) -> Checked {
        let Descriptor { source, destination, tile, padding, .. } = descriptor;
        let in_vmem = [source, destination].iter().filter(|side| side.buffer.is_none()).count();
        require(in_vmem == 1, "the model moves between DRAM and VMEM", "the number of sides in VMEM", in_vmem, 1)?;
        check_widths(descriptor)?;
        check_triggers(descriptor)?;
        let (link, reserved) = (descriptor.link, &RESERVED_DESCRIPTORS);
        let is_ours = link <= self.descriptors && !reserved.contains(&link.wrapping_sub(1));
        let limit = format_args!("at most {}, and not {} to {}", self.descriptors, reserved.start + 1, reserved.end);
        require(is_ours, "a link must name one of the program's descriptors", "link", link, limit)?;
        let may_prefetch = descriptor.is_inbound() && tile[0] > 0;
        require(
            !descriptor.prefetch || may_prefetch,
            "prefetch needs a tile from DRAM to VMEM",
            "prefetch",
            "on",
            "off",
        )?;
        if tile[0] == 0 {
            return Ok(());
        }
        require(tile[1] > 0, "a tile with columns needs rows", "ty", 0, "at least 1")?;
        for (axis, name) in ["px", "py"].into_iter().enumerate() {
            let most = if descriptor.is_inbound() { tile[axis] - 1 } else { 0 };
            at_most("padding goes into VMEM, and leaves a pixel to read", name, padding[axis], most)?;
        }
        self.check_side(descriptor, "source", source, descriptor.data())?;
        self.check_side(descriptor, "destination", destination, *tile)?;
        let Some(offset) = descriptor.second_destination else { return Ok(()) };
        let is_usable = offset % 64 == 0 && descriptor.is_inbound();
        require(
            is_usable,
            "a second destination is aligned VMEM",
            "its address",
            offset,
            "a multiple of 64, on a read",
        )?;
        self.check_side(descriptor, "second destination", &Side { offset, circular: None, ..*destination }, *tile)
    }

    fn check_side(&self, descriptor: &Descriptor, name: &str, side: &Side, [columns, rows]: [u32; 2]) -> Checked {
        let pixel_bytes = i64::from(descriptor.pixel_bytes);
        let pitch = i64::from(side.pitch) * pixel_bytes;
        let tile_bytes = pitch * i64::from(rows - 1) + i64::from(columns) * pixel_bytes;
        let buffer = side.buffer.map(|buffer| {
            let unbound = || {
                CompileError::new(INSIDE, format_args!("the {name}'s buffer"), "another program's", "bound to this one")
            };
            self.buffers.get(buffer.0).map(|plane| plane.span().len() as i64).ok_or_else(unbound)
        });
        let mut length = buffer.transpose()?;
        at_most(WIDTH, format_args!("the {name}'s address"), side.offset as u64, (1 << 40) - 1)?;
        if side.block_linear {
            let is_plain_dram = length.is_some() && side.circular.is_none();
            require(is_plain_dram, BLOCK_LINEAR, format_args!("the {name}"), "VMEM or circular", "plain DRAM")?;
            let base = side.buffer.map_or(0, |buffer| self.buffers[buffer.0].offset);
            for (field, value, unit) in
                [("pitch", pitch, GOB_WIDTH as i64), ("start", side.offset as i64, 64), ("plane", base as i64, 512)]
            {
                let is_aligned = value % unit == 0 && pitch > 0;
                require(
                    is_aligned,
                    BLOCK_LINEAR,
                    format_args!("the {name}'s {field} in bytes"),
                    value,
                    format_args!("a multiple of {unit}"),
                )?;
            }
            // Only whole rows of blocks can be addressed.
            length = length.map(|length| length - length % ((pitch * GOB_ROWS as i64) << self.channel.log_gobs));
        }
        let reach = if let Some(circular) = side.circular {
            at_most(WIDTH, format_args!("the {name}'s circular size"), circular.size, (1 << 17) - 1)?;
            let start = if length.is_some() { circular.start } else { circular.start % SUPERBANK_STRIDE };
            at_most(WIDTH, format_args!("the {name}'s circular start"), start, (1 << 17) - 1)?;
            at_most(
                "a tile must fit its circular buffer",
                format_args!("the {name}'s tile in bytes"),
                tile_bytes,
                circular.size as i64,
            )?;
            let start = i64::try_from(circular.start).unwrap_or(i64::MAX);
            start..start.saturating_add(circular.size as i64)
        } else {
            let first = side.position(descriptor.pixel_bytes, self.channel.log_gobs, 0);
            let spans =
                (0..3).map(|axis| i64::from(side.repeat[axis] - 1) * i64::from(side.advance[axis]) * pixel_bytes);
            spans.fold(first..first + tile_bytes, |reach, span| reach.start + span.min(0)..reach.end + span.max(0))
        };
        let bank = || self.generation.banks().take_while(|bank| bank.start as i64 <= reach.start.max(64)).last();
        let allowed = length
            .map(|length| 0..length)
            .or_else(|| bank().map(|bank| bank.start as i64..bank.end as i64))
            .unwrap_or(0..0);
        let is_inside = allowed.start <= reach.start && reach.end <= allowed.end;
        require(
            is_inside,
            INSIDE,
            format_args!("the {name}'s reach in bytes"),
            format_args!("{reach:?}"),
            format_args!("within {allowed:?}"),
        )
    }
}

fn check_widths(descriptor: &Descriptor) -> Checked {
    let Descriptor { pixel_bytes, tile, padding, .. } = *descriptor;
    require([1, 2, 4].contains(&pixel_bytes), WIDTH, "the pixel size", pixel_bytes, "1, 2 or 4 bytes")?;
    for (field, value, most) in [
        ("tx", tile[0], MOST_PIXELS),
        ("ty", tile[1], MOST_PIXELS),
        ("px", padding[0], MOST_PADDING),
        ("py", padding[1], MOST_PADDING),
    ] {
        at_most(WIDTH, field, value, most)?;
    }
    for (name, side) in [("source", &descriptor.source), ("destination", &descriptor.destination)] {
        at_most(WIDTH, format_args!("the {name}'s pitch"), side.pitch, MOST_PIXELS)?;
        for (number, (repeat, advance)) in (1..).zip(side.repeat.into_iter().zip(side.advance)) {
            require(
                (1..=MOST_REPEATS).contains(&repeat),
                WIDTH,
                format_args!("the {name}'s repeat {number}"),
                repeat,
                "1 to 256",
            )?;
            require(
                ADVANCES.contains(&advance),
                WIDTH,
                format_args!("the {name}'s advance {number}"),
                advance,
                "24 bits, signed",
            )?;
        }
    }
    Ok(())
}

fn check_triggers(descriptor: &Descriptor) -> Checked {
    if let Some(trigger @ (Trigger::Read(number) | Trigger::Store(number))) = descriptor.trigger {
        at_most(WIDTH, "the trigger's number", number, 6)?;
        let (is_read, wanted) =
            (matches!(trigger, Trigger::Read(_)), if descriptor.is_inbound() { "a READ" } else { "a STORE" });
        let rule = "a READ trigger needs a VMEM destination, and a STORE trigger a VMEM source";
        require(is_read == descriptor.is_inbound(), rule, "the trigger", format_args!("{trigger:?}"), wanted)?;
    }
    let dimensions = match descriptor.mode {
        TriggerMode::ThirdDimension => 1,
        TriggerMode::FourthDimension => 2,
        TriggerMode::Off | TriggerMode::Tile => 0,
    };
    for (name, side) in [("source", &descriptor.source), ("destination", &descriptor.destination)] {
        for (number, &repeat) in (1..).zip(&side.repeat[..dimensions]) {
            require(
                repeat > 1,
                "a dimension that is triggered must repeat",
                format_args!("the {name}'s repeat {number}"),
                repeat,
                "at least 2",
            )?;
        }
    }
    Ok(())
}
