//! Each mistake that a kernel can make, and the same kernel without it.

use planeflow::pva::{Channel, Dataflow, Descriptor, Fault, Side, Vpu};

use crate::{blank, builder, raster, run};

/// The 64 bytes that both sequences use.
const SHARED: usize = 0x1000;

/// Descriptors 0 and 1 are rasters of three tiles, in and out. 2 reads one tile into `SHARED`, and 3 sends it.
#[derive(Clone, Copy)]
struct Flows {
    source: Dataflow,
    target: Dataflow,
    fetch: Dataflow,
    send: Dataflow,
}

/// The kernel, and whether it is to make its mistake.
type Kernel = fn(&mut Vpu, Flows, bool) -> Result<(), Fault>;

fn outcome(kernel: Kernel, is_wrong: bool) -> Result<(), Fault> {
    let mut builder = builder(2, move |vpu| {
        let [source, target, fetch, send] =
            ["source", "target", "fetch", "send"].map(|name| vpu.dataflow(name).unwrap());
        kernel(vpu, Flows { source, target, fetch, send }, is_wrong)
    });
    let [from, to] = [0; 2].map(|_| builder.bind(&blank(64, 3), 0).unwrap());
    builder.read("source", &raster(from, 64, 1)).and(builder.write("target", &raster(to, 64, 1))).unwrap();
    for (name, source, destination) in [
        ("fetch", Side::dram(from, 0, 64), Side::vmem(SHARED, 64)),
        ("send", Side::vmem(SHARED, 64), Side::dram(to, 0, 64)),
    ] {
        builder.sequence(name, &[Descriptor::new(source, destination, 1, [64, 1])], Channel::default()).unwrap();
    }
    run(2, &builder.compile().unwrap())
}

/// Takes `count` tiles through both rasters.
fn walk(vpu: &mut Vpu, flows: Flows, count: usize) -> Result<(), Fault> {
    (0..count).try_for_each(|_| {
        let (_, tile) = (vpu.acquire(flows.source)?, vpu.acquire(flows.target)?);
        vpu.write_row(&tile, 0, &[1; 64]).and(vpu.release(flows.source)).and(vpu.release(flows.target))
    })
}

fn close(vpu: &mut Vpu, flows: Flows) -> Result<(), Fault> {
    vpu.close(flows.source).and(vpu.close(flows.target))
}

fn rasters(vpu: &mut Vpu, flows: Flows) -> Result<(), Fault> {
    walk(vpu, flows, 3).and_then(|()| close(vpu, flows))
}

fn step(vpu: &mut Vpu, flow: Dataflow) -> Result<(), Fault> {
    vpu.trigger(flow).and_then(|()| vpu.sync(flow))
}

fn sequences(vpu: &mut Vpu, flows: Flows) -> Result<(), Fault> {
    step(vpu, flows.fetch).and_then(|()| step(vpu, flows.send))
}

/// Runs `first` and `second` in that order, or the other way round if `is_swapped`.
fn ordered(
    vpu: &mut Vpu,
    is_swapped: bool,
    first: impl Fn(&mut Vpu) -> Result<(), Fault>,
    second: impl Fn(&mut Vpu) -> Result<(), Fault>,
) -> Result<(), Fault> {
    if is_swapped { second(vpu).and_then(|()| first(vpu)) } else { first(vpu).and_then(|()| second(vpu)) }
}

#[rustfmt::skip]
const HAZARDS: &[(&str, Kernel)] = &[
    ("VMEM at 0x1040 is read, but nothing has written it", |vpu, flows, is_wrong| {
        sequences(vpu, flows)?;
        vpu.read(SHARED..SHARED + 64 + usize::from(is_wrong))?;
        rasters(vpu, flows)
    }),
    ("or its tile was released", |vpu, flows, is_wrong| {
        walk(vpu, flows, 2)?;
        let (from, to) = (vpu.acquire(flows.source)?, vpu.acquire(flows.target)?);
        ordered(vpu, is_wrong, |vpu| vpu.row(&from, 0, 0..64).map(drop), |vpu| vpu.release(flows.source))?;
        vpu.write_row(&to, 0, &[0; 64]).and(vpu.release(flows.target)).and(close(vpu, flows)).and(sequences(vpu, flows))
    }),
    ("while descriptor 2 is still filling it", |vpu, flows, is_wrong| {
        vpu.trigger(flows.fetch)?;
        ordered(vpu, is_wrong, |vpu| vpu.sync(flows.fetch), |vpu| vpu.read(SHARED..SHARED + 1).map(drop))?;
        step(vpu, flows.send).and(rasters(vpu, flows))
    }),
    ("while descriptor 2 is still filling it", |vpu, flows, is_wrong| {
        vpu.trigger(flows.fetch)?;
        ordered(vpu, is_wrong, |vpu| vpu.sync(flows.fetch), |vpu| step(vpu, flows.send))?;
        rasters(vpu, flows)
    }),
    ("while descriptor 3's tile is in use", |vpu, flows, is_wrong| {
        step(vpu, flows.fetch).and(vpu.trigger(flows.send))?;
        ordered(vpu, is_wrong, |vpu| vpu.sync(flows.send), |vpu| vpu.write(SHARED + 63, &[1]))?;
        rasters(vpu, flows)
    }),
    ("while descriptor 3's tile is in use", |vpu, flows, is_wrong| {
        vpu.write(SHARED, &[1; 64]).and(vpu.trigger(flows.send))?;
        ordered(vpu, is_wrong, |vpu| vpu.sync(flows.send), |vpu| step(vpu, flows.fetch))?;
        rasters(vpu, flows)
    }),
    ("descriptor 1 sends VMEM", |vpu, flows, is_wrong| {
        let (_, tile) = (vpu.acquire(flows.source)?, vpu.acquire(flows.target)?);
        vpu.write_row(&tile, 0, &[1; 64][usize::from(is_wrong)..]).and(vpu.release(flows.source)).and(vpu.release(flows.target))?;
        walk(vpu, flows, 2).and(close(vpu, flows)).and(sequences(vpu, flows))
    }),
    ("1 tile(s) of descriptor 0 unfinished", |vpu, flows, is_wrong| {
        walk(vpu, flows, 3 - usize::from(is_wrong)).and(close(vpu, flows)).and(sequences(vpu, flows))
    }),
    ("2 tile(s) of descriptor 1 unfinished", |vpu, flows, is_wrong| {
        walk(vpu, flows, 3).and(sequences(vpu, flows))?;
        if is_wrong { Ok(()) } else { close(vpu, flows) }
    }),
    ("1 tile(s) of descriptor 3 unfinished", |vpu, flows, is_wrong| {
        rasters(vpu, flows).and(step(vpu, flows.fetch)).and(vpu.trigger(flows.send))?;
        if is_wrong { Ok(()) } else { vpu.sync(flows.send) }
    }),
    ("descriptor 0 for ever: every buffer holds a tile", |vpu, flows, is_wrong| {
        vpu.acquire(flows.source).and(vpu.acquire(flows.source))?;
        ordered(vpu, is_wrong, |vpu| vpu.release(flows.source), |vpu| vpu.acquire(flows.source).map(drop))?;
        for _ in 0..3 {
            vpu.acquire(flows.target).and_then(|tile| vpu.write_row(&tile, 0, &[0; 64])).and(vpu.release(flows.target))?;
        }
        vpu.release(flows.source).and(vpu.release(flows.source)).and(close(vpu, flows)).and(sequences(vpu, flows))
    }),
    ("descriptor 0 for ever: every tile has been acquired", |vpu, flows, is_wrong| {
        walk(vpu, flows, 3 + usize::from(is_wrong)).and(close(vpu, flows)).and(sequences(vpu, flows))
    }),
    ("descriptor 2 for ever: nothing has been triggered", |vpu, flows, is_wrong| {
        ordered(vpu, is_wrong, |vpu| vpu.trigger(flows.fetch), |vpu| vpu.sync(flows.fetch))?;
        step(vpu, flows.send).and(rasters(vpu, flows))
    }),
    ("0x20000 is outside", |vpu, flows, is_wrong| {
        vpu.write(0x1ffff + usize::from(is_wrong), &[0]).and(rasters(vpu, flows)).and(sequences(vpu, flows))
    }),
];

#[test]
fn each_hazard_is_a_fault_and_its_near_miss_is_none() {
    for &(expected, kernel) in HAZARDS {
        assert_eq!(outcome(kernel, false), Ok(()), "{expected}");
        let message = outcome(kernel, true).expect_err(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_transfer_into_an_acquired_tile_names_that_tiles_descriptor() {
    for is_released in [true, false] {
        let mut builder = builder(2, move |vpu| {
            let (walk, fetch) = (vpu.dataflow("walk")?, vpu.dataflow("fetch")?);
            vpu.acquire(walk)?;
            ordered(vpu, !is_released, |vpu| vpu.release(walk), |vpu| step(vpu, fetch))
        });
        let buffer = builder.bind(&blank(64, 1), 0).unwrap();
        let fetch = Descriptor::new(Side::dram(buffer, 0, 64), Side::vmem(0x50, 64), 1, [64, 1]);
        builder
            .sequence("fetch", &[fetch], Channel::default())
            .and(builder.read("walk", &raster(buffer, 64, 1)))
            .unwrap();
        let expected = if is_released { Ok(()) } else { Err(Fault::InUse { descriptor: 1, address: 0x50 }) };
        assert_eq!(run(2, &builder.compile().unwrap()), expected);
    }
}
