//! Seeded random descriptors against the address formula.

use std::sync::{Arc, Mutex};

use fastrand::Rng;
use planeflow::Size;
use planeflow::pva::{Channel, Circular, Descriptor, Side, TriggerMode};
use planeflow::surface::{Format, Layout, Plane, Surface, Tiling};
use planeflow_tests::{assert_same_bytes, bytes_of};

use crate::{builder, run};

/// The VMEM that is compared. Accepted descriptors that reach past it are passed over.
const VMEM: std::ops::Range<usize> = 0x40..0x4040;
/// DRAM on each side of the plane, which nothing may touch.
const GUARD: usize = 1024;

fn side(random: &mut Rng, mut side: Side, span: usize) -> Side {
    side.offset += random.usize(..span);
    side.repeat = [0; 3].map(|_| random.u32(1..=3));
    side.advance = [0; 3].map(|_| random.i32(-40..200));
    side.circular =
        (random.u8(..4) == 0).then(|| Circular { start: 64 + random.usize(..span), size: random.usize(1..3000) });
    side
}

/// The formula, for one byte. `linear` is where a block-linear side starts, in a pitch-linear plane.
fn address(
    side: &Side,
    pixel: usize,
    iteration: usize,
    [byte, y]: [usize; 2],
    tiled: Option<(&Plane, usize)>,
) -> usize {
    let [first, second, _] = side.repeat.map(|repeat| repeat as usize);
    let counters =
        [iteration % first, iteration / first % second, iteration / first / second % side.repeat[2] as usize];
    let advanced: i64 =
        counters.iter().zip(side.advance).map(|(&counter, advance)| counter as i64 * i64::from(advance)).sum();
    let start = tiled.map_or(side.offset, |(_, linear)| linear);
    let at = (start + byte) as i64 + pixel as i64 * (y as i64 * i64::from(side.pitch) + advanced);
    match (side.circular, tiled) {
        (Some(Circular { start, size }), _) => start + (at - start as i64).rem_euclid(size as i64) as usize,
        (_, Some((plane, _))) => {
            plane.address(at as usize % plane.pitch(), at as usize / plane.pitch()) - plane.offset()
        }
        _ => at as usize,
    }
}

/// Whether the descriptor was accepted, and so run and compared.
fn check(seed: u64) -> bool {
    let random = &mut Rng::with_seed(seed);
    let (is_tiled, is_inbound, pixel) = (random.u8(..3) == 0, random.bool(), 1 << random.usize(..3));
    let tiling = if is_tiled { Tiling::BlockLinear { gobs: 2 } } else { Tiling::PitchLinear };
    let layout = Layout::new(Format::Gray8, Size::new(128, 48), tiling).unwrap().with_offsets(&[GUARD]).unwrap();
    let (mut dram, mut vmem, plane) = (vec![0; layout.bytes() + GUARD], vec![0; VMEM.end], layout.planes()[0]);
    [&mut dram, &mut vmem].into_iter().for_each(|bytes| random.fill(bytes));
    let surface = Surface::wrap(dram.clone(), layout).unwrap();

    let (found, first_contents) = (Arc::new(Mutex::new(Vec::new())), vmem[VMEM].to_vec());
    let (theirs, tiles) = (found.clone(), Arc::new(Mutex::new(0)));
    let count = tiles.clone();
    let mut builder = builder(2, move |vpu| {
        let flow = vpu.dataflow("flow")?;
        vpu.write(VMEM.start, &first_contents)?;
        (0..*count.lock().unwrap()).try_for_each(|_| vpu.trigger(flow).and_then(|()| vpu.sync(flow)))?;
        vpu.read(VMEM).map(|bytes| *theirs.lock().unwrap() = bytes.to_vec())
    });
    let pitch = random.u32(..40);
    let mut far = side(random, Side::dram(builder.bind(&surface, 0).unwrap(), 0, pitch), 6000);
    let corner = [32 * random.usize(..4), 2 * random.usize(..24)];
    if is_tiled {
        (far.block_linear, far.pitch, far.offset) =
            (true, 128 / pixel as u32, plane.address(corner[0], corner[1]) - GUARD);
    }
    let pitch = random.u32(..40);
    let near = side(random, Side::vmem(0, pitch), 4000);
    let (source, destination) = if is_inbound { (far, near) } else { (near, far) };
    let mut descriptor = Descriptor::new(source, destination, pixel as u32, [random.u32(..24), random.u32(1..7)]);
    if is_inbound && random.bool() {
        (descriptor.padding, descriptor.pads_after, descriptor.extends_edge) =
            ([random.u32(..5), random.u32(..3)], [random.bool(), random.bool()], random.bool());
    }
    let mut channel = Channel::default();
    (channel.log_gobs, channel.pad_value) = (1, random.u32(..));
    let iterations =
        [source, destination].map(|side| side.repeat.iter().product::<u32>() as usize).into_iter().max().unwrap();
    *tiles.lock().unwrap() = iterations;
    builder.sequence("flow", &[descriptor], channel.clone()).unwrap();
    let Ok(program) = builder.compile() else { return false };

    let ([columns, rows], tiled) =
        (descriptor.tile.map(|side| side as usize), is_tiled.then_some((&plane, corner[1] * 128 + corner[0])));
    for (iteration, y, byte) in
        (0..iterations).flat_map(|at| (0..rows).flat_map(move |y| (0..columns * pixel).map(move |byte| (at, y, byte))))
    {
        let inside = address(&near, pixel, iteration, [byte, y], None);
        let read = |axis: usize, at: usize| {
            let (padding, last) =
                (descriptor.padding[axis] as i64, i64::from(descriptor.tile[axis] - descriptor.padding[axis]) - 1);
            let at = at as i64 - if descriptor.pads_after[axis] { 0 } else { padding };
            (descriptor.extends_edge || (0..=last).contains(&at)).then_some(at.clamp(0, last) as usize)
        };
        let outside = read(0, byte / pixel)
            .zip(read(1, y))
            .map(|(x, y)| address(&far, pixel, iteration, [x * pixel + byte % pixel, y], tiled));
        assert!(
            inside >= VMEM.start && outside.is_none_or(|at| at < 128 * 48),
            "seed {seed} was accepted, and leaves its buffers"
        );
        match outside {
            _ if inside >= VMEM.end => return false,
            Some(at) if is_inbound => vmem[inside] = dram[GUARD + at],
            Some(at) => dram[GUARD + at] = vmem[inside],
            None => vmem[inside] = channel.pad_value.to_le_bytes()[byte % pixel],
        }
    }
    assert_eq!(run(2, &program), Ok(()), "seed {seed}");
    assert_same_bytes(&found.lock().unwrap(), &vmem[VMEM], format_args!("VMEM, seed {seed}: {descriptor:?}"));
    assert_same_bytes(
        &surface.read(planeflow_tests::TIMEOUT).unwrap(),
        &dram,
        format_args!("DRAM, seed {seed}: {descriptor:?}"),
    );
    true
}

#[test]
fn random_descriptors_follow_the_formula_and_stay_inside() {
    let accepted = (0..3000).filter(|&seed| check(seed)).count();
    assert!((900..2700).contains(&accepted), "{accepted}: both outcomes must be common");
}

#[test]
fn a_trigger_moves_what_its_mode_says_and_links_carry_on() {
    for (mode, tiles_per_trigger) in [
        (TriggerMode::Tile, 1),
        (TriggerMode::ThirdDimension, 2),
        (TriggerMode::FourthDimension, 6),
        (TriggerMode::Off, 12),
    ] {
        let source = planeflow_tests::surface_of(
            planeflow_tests::packed(Format::Gray8, 13, 1),
            &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13],
        );
        let mut builder = builder(2, move |vpu| {
            let flow = vpu.dataflow("flow")?;
            for moved in (tiles_per_trigger..=12).step_by(tiles_per_trigger) {
                vpu.trigger(flow).and_then(|()| vpu.sync(flow))?;
                // The linked descriptor needs no trigger, so it comes with the last tile.
                let end = 0x40 + moved + moved / 12;
                assert!(
                    vpu.read(0x40..end)?.iter().copied().eq(1..=(end - 0x40) as u8) && vpu.read(end..end + 1).is_err()
                );
            }
            assert_eq!(vpu.read(0x1000..0x1001)?, [13]);
            Ok(())
        });
        let buffer = builder.bind(&source, 0).unwrap();
        let mut walk = Descriptor::new(Side::dram(buffer, 0, 1), Side::vmem(0x40, 1), 1, [1, 1]);
        [&mut walk.source, &mut walk.destination]
            .into_iter()
            .for_each(|side| (side.repeat, side.advance) = ([2, 3, 2], [1, 2, 6]));
        let mut last = Descriptor::new(Side::dram(buffer, 12, 1), Side::vmem(0x4c, 1), 1, [1, 1]);
        (walk.mode, last.mode, last.second_destination) = (mode, TriggerMode::Off, Some(0x1000));
        builder.sequence("flow", &[walk, last], Channel::default()).unwrap();
        assert_eq!((run(2, &builder.compile().unwrap()), bytes_of(&source)[12]), (Ok(()), 13), "{mode:?}");
    }
}
