//! Each rule of the driver: a program that breaks it, and a near miss that does not.

use planeflow::pva::{Channel, Circular, CompileError, Descriptor, Side, Trigger, TriggerMode};

use crate::{blank, builder, raster};

/// Compiles a read of 64x8 bytes from a 256x64 plane, changed by `change`, which is given the value under test.
fn compile(value: usize, change: Change) -> Result<(), CompileError> {
    let mut builder = builder(2, |_| Ok(()));
    let buffer = builder.bind(&blank(256, 64), 0)?;
    let (mut descriptor, mut channel) =
        (Descriptor::new(Side::dram(buffer, 0, 256), Side::vmem(0x40, 64), 1, [64, 8]), Channel::default());
    change(&mut descriptor, &mut channel, value);
    builder.sequence("flow", &[descriptor], channel)?;
    builder.compile().map(drop)
}

type Change = fn(&mut Descriptor, &mut Channel, usize);

fn outbound(d: &mut Descriptor) {
    (d.source, d.destination, d.trigger) = (d.destination, d.source, Some(Trigger::Store(0)));
}

/// What the message must hold, the value that passes, and the one that does not.
#[rustfmt::skip]
const RULES: &[(&str, usize, usize, Change)] = &[
    ("ty is 0", 0, 1, |d, _, v| d.tile = [v as u32, 0]),
    ("px is 64; it must be at most 63", 63, 64, |d, _, v| d.padding[0] = v as u32),
    ("py is 8; it must be at most 7", 7, 8, |d, _, v| d.padding[1] = v as u32),
    ("px is 1; it must be at most 0", 0, 1, |d, _, v| { outbound(d); d.padding[0] = v as u32 }),
    ("source's reach in bytes is 14529..16385", 14528, 14529, |d, _, v| d.source.offset = v),
    ("source's reach", 8, 9, |d, _, v| (d.source.repeat[2], d.source.advance[2]) = (v as u32, 8 * 256)),
    ("source's reach in bytes is -1..", 64, 63, |d, _, v| (d.source.offset, d.source.repeat[0], d.source.advance[0]) = (v, 2, -64)),
    ("destination's reach", 0x40, 0x3f, |d, _, v| d.destination.offset = v),
    ("destination's reach", 0x20000 - 512, 0x20000 - 511, |d, _, v| d.destination.offset = v),
    ("tile in bytes is 512; it must be at most 511", 512, 511, |d, _, size| d.destination.circular = Some(Circular { start: 0x40, size })),
    ("source's tile in bytes", 1852, 1851, |d, _, size| (d.padding[0], d.source.circular) = (4, Some(Circular { start: 0, size }))),
    ("VMEM or circular", 0, 1, |d, _, v| [&mut d.source, &mut d.destination][v].block_linear = true),
    ("VMEM or circular", 0, 1, |d, _, v| (d.source.block_linear, d.source.circular) = (v == 1, Some(Circular { start: 0, size: 4096 }))),
    ("block height is 6", 5, 6, |_, c, v| c.log_gobs = v as u32),
    ("pitch in bytes is 224", 192, 224, |d, _, v| (d.source.block_linear, d.source.pitch) = (true, v as u32)),
    ("start in bytes is 32", 64, 32, |d, _, v| (d.source.block_linear, d.source.offset) = (true, v)),
    ("trigger is Store(0); it must be a READ", 0, 1, |d, _, v| d.trigger = Some([Trigger::Read(0), Trigger::Store(0)][v])),
    ("trigger is Read(0); it must be a STORE", 1, 0, |d, _, v| { outbound(d); d.trigger = Some([Trigger::Read(0), Trigger::Store(0)][v]) }),
    ("destination's repeat 1 is 1", 2, 1, |d, _, v| (d.mode, d.source.repeat[0], d.destination.repeat[0]) = (TriggerMode::ThirdDimension, 2, v as u32)),
    ("source's repeat 2 is 1", 2, 1, |d, _, v| (d.mode, d.source.repeat, d.destination.repeat) = (TriggerMode::FourthDimension, [2, v as u32, 1], [2; 3])),
    ("prefetch is on", 1, 0, |d, _, v| (d.prefetch, d.tile[0]) = (true, v as u32)),
    ("prefetch is on", 0, 1, |d, _, v| { outbound(d); d.prefetch = v == 1 }),
    ("link is 2; it must be at most 1", 0, 2, |d, _, v| d.link = v),
    ("a dataflow must end", 0, 1, |d, _, v| d.link = v),
    ("its address is 4128", 4096, 4128, |d, _, v| d.second_destination = Some(v)),
    ("ADBs is 257; it must be at most 256", 256, 257, |_, c, v| c.adbs = 16..v as u32),
    ("VDBs is 129; it must be at most 128", 128, 129, |_, c, v| c.vdbs = 16..v as u32),
    ("replication is 3", 6, 3, |_, c, v| c.replication = v as u32),
    ("pixel size is 3", 2, 3, |d, _, v| d.pixel_bytes = v as u32),
    ("ty is 65536", 65535, 65536, |d, _, v| d.tile = [0, v as u32]),
    ("px is 256", 255, 256, |d, _, v| (d.tile, d.padding[0]) = ([300, 1], v as u32)),
    ("source's pitch is 65536", 65535, 65536, |d, _, v| (d.tile[1], d.source.pitch) = (1, v as u32)),
    ("repeat 1 is 257", 256, 257, |d, _, v| d.source.repeat[0] = v as u32),
    ("advance 1 is 8388608", (1 << 23) - 1, 1 << 23, |d, _, v| d.source.advance[0] = v as i32),
    ("circular size is 131072", 131071, 131072, |d, _, size| d.destination.circular = Some(Circular { start: 0x40000, size })),
    ("trigger's number is 7", 6, 7, |d, _, v| d.trigger = Some(Trigger::Read(v as u32))),
];

#[test]
fn each_rule_refuses_its_breach_and_not_the_near_miss() {
    for &(expected, near_miss, breach, change) in RULES {
        assert_eq!(compile(near_miss, change), Ok(()), "{expected}");
        let message = compile(breach, change).expect_err(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_refusal_gives_the_descriptor_rule_field_value_and_limit() {
    let error = compile(300, |d, _, v| d.source.repeat[1] = v as u32).unwrap_err();
    assert_eq!(
        error.to_string(),
        "descriptor 0: a field must fit its bits, but the source's repeat 2 is 300; it must be 1 to 256"
    );
}

/// Compiles `count` descriptors in one sequence, the first of which links to `link`.
fn chain(generation: u32, count: usize, link: usize) -> Result<(), CompileError> {
    let mut builder = builder(generation, |_| Ok(()));
    let mut descriptors =
        vec![Descriptor::new(Side::dram(builder.bind(&blank(8, 8), 0)?, 0, 8), Side::vmem(0x40, 8), 1, [8, 8]); count];
    descriptors[0].link = link;
    builder.sequence("flow", &descriptors, Channel::default())?;
    builder.compile().map(drop)
}

#[test]
fn each_generation_has_its_own_tables_and_memory() {
    for (generation, descriptors, channels, bank, banks) in
        [(1, 60, 13, 64 << 10, 3), (2, 60, 15, 128 << 10, 3), (3, 92, 15, 128 << 10, 4)]
    {
        assert_eq!(chain(generation, descriptors, 0), Ok(()));
        assert_eq!(chain(generation, descriptors + 1, 0).unwrap_err().limit, format!("at most {descriptors}"));

        let mut flows = builder(generation, |_| Ok(()));
        let tiles = raster(flows.bind(&blank(8, 8), 0).unwrap(), 8, 8);
        assert_eq!((0..20).take_while(|flow| flows.read(&flow.to_string(), &tiles).is_ok()).count(), channels);

        // The firmware has the first 64 bytes of the first superbank.
        let mut memory = builder(generation, |_| Ok(()));
        assert!(memory.vmem("too large", bank + 1).is_err());
        assert_eq!((0..9).take_while(|number| memory.vmem(&number.to_string(), bank).is_ok()).count(), banks - 1);
        assert_eq!(memory.vmem("rest", bank - 64), Ok(64));
    }
}

#[test]
fn links_step_over_the_reserved_descriptors() {
    assert_eq!((chain(3, 70, 60), chain(3, 70, 65)), (Ok(()), Ok(())));
    assert_eq!(chain(3, 70, 61).unwrap_err().field, "link");
}

#[test]
fn parameters_and_names_are_bounded() {
    let mut builder = builder(2, |_| Ok(()));
    assert_eq!(builder.parameter(&"n".repeat(64), &[0; 8192]), Ok(()));
    assert_eq!(builder.parameter("more", &[0]).unwrap_err().limit, "at most 8192");
    assert_eq!(builder.vmem(&"n".repeat(65), 1).unwrap_err().limit, "at most 64");
    assert_eq!(builder.vmem(&"n".repeat(64), 1).unwrap_err().value, "taken");
}
