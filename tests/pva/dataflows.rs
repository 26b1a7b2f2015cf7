//! Rasters and gathers deliver the pixels that they promise, however they are buffered and sequenced.

use fastrand::Rng;
use planeflow::pva::{Buffering, Pad, Report, Tiles};
use planeflow::surface::{Format, Layout, Surface, Tiling};
use planeflow::{Rect, Size};
use planeflow_tests::{assert_same_bytes, packed, random, samples_of, surface_of};

use crate::{blank, builder, raster, run};

fn padded(samples: &[u8], size: Size, pad: Pad, [x, y]: [i64; 2]) -> u8 {
    let nearest = [x.clamp(0, i64::from(size.width) - 1), y.clamp(0, i64::from(size.height) - 1)];
    match pad {
        Pad::Constant(value) if nearest != [x, y] => value as u8,
        _ => samples[(nearest[1] * i64::from(size.width) + nearest[0]) as usize],
    }
}

#[test]
fn random_rasters_bring_each_tile_with_its_halo_and_write_only_their_region() {
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let (generation, size, tiling) =
            (random.u32(1..=3), Size::new(random.u32(1..150), random.u32(1..50)), random::tiling(random));
        // Block-linear tiles start on 32 bytes and on even rows.
        let unit = if tiling == Tiling::PitchLinear { [1, 1] } else { [32, 2] };
        let mut some = |axis: usize, least: u32, most: u32| random.u32(least..=most / unit[axis]) * unit[axis];
        let (tile, halo) = ([some(0, 1, 64), some(1, 1, 16)], [some(0, 0, 32), some(1, 0, 4)]);
        let (x, y) = (some(0, 0, size.width / 2), some(1, 0, size.height / 2));
        let region = Rect::new(x, y, Size::new(random.u32(1..=size.width - x), random.u32(1..=size.height - y)));
        let pad = [Pad::Edge, Pad::Constant(0x77)][random.usize(..2)];
        let [input, output] = [0; 2].map(|_| random::frame(random, Layout::new(Format::Gray8, size, tiling).unwrap()));
        let (samples, mut expected) = (samples_of(&input), samples_of(&output));
        for at in (y..y + region.size.height)
            .flat_map(|row| (x..x + region.size.width).map(move |column| (row * size.width + column) as usize))
        {
            expected[at] = samples[at];
        }

        let mut builder = builder(generation, move |vpu| {
            let (source, target) = (vpu.dataflow("source")?, vpu.dataflow("target")?);
            for _ in 0..vpu.tiles(source)? {
                let (from, to) = (vpu.acquire(source)?, vpu.acquire(target)?);
                // All that a pixel of the plane could read.
                let columns = from.size.width.min((i64::from(size.width + halo[0]) - from.corner[0]) as u32);
                for row in 0..from.size.height {
                    let found = vpu.row(&from, row, 0..columns)?.to_vec();
                    let at = |column: u32| [from.corner[0] + i64::from(column), from.corner[1] + i64::from(row)];
                    assert_eq!(
                        found,
                        (0..columns).map(|column| padded(&samples, size, pad, at(column))).collect::<Vec<_>>(),
                        "{from:?}"
                    );
                    if let Some(row) = row.checked_sub(halo[1]).filter(|&row| row < tile[1]) {
                        vpu.write_row(&to, row, &found[halo[0] as usize..found.len() - halo[0] as usize])?;
                    }
                }
                vpu.release(source).and(vpu.release(target))?;
            }
            vpu.close(source).and(vpu.close(target))
        });
        let [mut from, mut to] =
            [&input, &output].map(|surface| raster(builder.bind(surface, 0).unwrap(), tile[0], tile[1]));
        (from.region, from.halo, from.tiles.pad, to.region) = (Some(region), halo, pad, Some(region));
        let bufferings = [Buffering::Single, Buffering::Double, Buffering::Circular];
        (from.buffering, to.buffering) = (bufferings[random.usize(..3)], bufferings[random.usize(..2)]);
        builder.read("source", &from).and(builder.write("target", &to)).unwrap();
        assert_eq!(run(generation, &builder.compile().unwrap()), Ok(()), "seed {seed}: {size} {from:?}");
        assert_same_bytes(&samples_of(&output), &expected, format_args!("seed {seed}"));
    }
}

#[test]
fn a_raster_is_stepped_by_descriptors_then_by_the_sequencer_then_by_the_vpu() {
    for (generation, width, tile, halo, stepper) in [
        (1, 512, 64, 0, "its descriptors"),
        (1, 512, 64, 1, "the VPU"),
        (1, 500, 64, 0, "the VPU"),
        (2, 500, 64, 1, "the hardware sequencer"),
        (2, 512, 2, 1, "the hardware sequencer"),
        (2, 514, 2, 1, "the VPU"),
        (3, 345, 300, 0, "the hardware sequencer"),
        (3, 344, 300, 0, "the VPU"),
    ] {
        let mut builder = builder(generation, |_| Ok(()));
        let mut walk = raster(builder.bind(&blank(width, 16), 0).unwrap(), tile, 8);
        walk.halo = [halo; 2];
        builder.read("a \"name\" &amp; more", &walk).unwrap();
        let report = Report::new([&builder.compile().unwrap()]);
        assert!(report.channels().contains(&format!("stepped by {stepper};")), "{width}: {}", report.channels());
        assert!(
            report.descriptors().contains("descriptor 0: ")
                && report.graph().contains(r#"label="a \"name\" &amp;amp; more\ndescriptor 0""#)
        );
    }
}

#[test]
fn a_gather_pads_and_a_scatter_cuts_what_lies_outside() {
    let (input, output) = (surface_of(packed(Format::Gray8, 3, 2), &[1, 2, 3, 4, 5, 6]), blank(4, 2));
    let mut builder = builder(3, |vpu| {
        let (source, target, first) = (vpu.dataflow("source")?, vpu.dataflow("target")?, vpu.symbol("tiles")?.start);
        vpu.trigger_at(source, &[([-1, 0], first), ([2, 1], first + 4)])?;
        vpu.sync(source)?;
        assert_eq!(vpu.read(first..first + 8)?, [0, 1, 0, 4, 6, 0, 0, 0]);
        assert!(
            vpu.trigger_at(source, &[([9, 9], first); 33])
                .unwrap_err()
                .to_string()
                .ends_with("is 33; it must be at most 32")
        );
        vpu.trigger_at(target, &[([0, -1], first), ([3, 1], first + 4)])?;
        vpu.sync(target)
    });
    builder.vmem("tiles", 8).unwrap();
    let [from, to] =
        [&input, &output].map(|surface: &Surface| Tiles::new(builder.bind(surface, 0).unwrap(), 1, Size::new(2, 2)));
    builder.gather("source", &from, 2).and(builder.scatter("target", &to, 2)).unwrap();
    assert_eq!((run(3, &builder.compile().unwrap()), samples_of(&output)), (Ok(()), vec![0, 4, 0, 0, 0, 0, 0, 6]));
}
