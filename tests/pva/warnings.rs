//! Each warning, and a near miss that draws none.

use planeflow::pva::{Buffering, Report, WarningKind};

use crate::{blank, builder, raster};

#[derive(Clone, Copy)]
struct Setup {
    generation: u32,
    width: u32,
    tile: [u32; 2],
    halo: u32,
    buffering: Buffering,
    programs: usize,
}

const CLEAN: Setup =
    Setup { generation: 2, width: 1536, tile: [128, 32], halo: 0, buffering: Buffering::Double, programs: 2 };

fn warnings(setup: Setup) -> Vec<WarningKind> {
    let mut builder = builder(setup.generation, |_| Ok(()));
    let mut walk = raster(builder.bind(&blank(setup.width, 1024), 0).unwrap(), setup.tile[0], setup.tile[1]);
    (walk.halo, walk.buffering) = ([setup.halo; 2], setup.buffering);
    builder.read("source", &walk).unwrap();
    builder.cycles(100_000);
    let warnings = Report::new(vec![&builder.compile().unwrap(); setup.programs]).warnings();
    assert!(
        warnings.iter().all(|warning| !warning.cost.is_zero() && warning.to_string().contains("modelled cost")),
        "{warnings:?}"
    );
    let mut kinds: Vec<_> = warnings.into_iter().map(|warning| warning.kind).collect();
    kinds.dedup();
    kinds
}

#[test]
fn each_warning_is_drawn_alone_and_not_by_its_near_miss() {
    let xavier = Setup { generation: 1, programs: 4, ..CLEAN };
    for (kind, drawn, near_miss) in [
        (WarningKind::SoftwareSequencing, Setup { halo: 1, ..xavier }, Setup { halo: 1, ..CLEAN }),
        (WarningKind::UnalignedPitch, Setup { width: 1504, ..CLEAN }, Setup { width: 1472, ..CLEAN }),
        (WarningKind::UnalignedTileWidth, Setup { tile: [96, 32], ..CLEAN }, Setup { tile: [192, 32], ..CLEAN }),
        (WarningKind::RoundTrips, Setup { tile: [128, 129], ..CLEAN }, Setup { tile: [128, 128], ..CLEAN }),
        (
            WarningKind::HaloOverhead,
            Setup { halo: 4, ..CLEAN },
            Setup { halo: 4, buffering: Buffering::Circular, ..CLEAN },
        ),
        (WarningKind::SingleBuffering, Setup { buffering: Buffering::Single, ..CLEAN }, CLEAN),
        (WarningKind::IdleVpu, Setup { programs: 3, ..xavier }, xavier),
    ] {
        assert_eq!((warnings(drawn), warnings(near_miss)), (vec![kind], vec![]));
    }
}
