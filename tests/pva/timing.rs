//! The timing model against published timings. `--nocapture` prints the table.
//!
//! The Xavier figures are from NVIDIA's VPI 0.2 and 0.3 documentation, and the Orin ones from RidgeRun's wiki.

use planeflow::Size;
use planeflow::pva::{Executable, ProgramBuilder, Raster, Tiles, multiply_add_cycles};
use planeflow::surface::{Element, Format, Surface};
use planeflow_board::Board;
use planeflow_tests::packed;

use Format::{Gray8, Gray16};

const HD: [u32; 2] = [1920, 1080];

/// Milliseconds for one VPU to turn a picture of `from` into one of `to`, with `side` x `side` multiply-adds a pixel.
fn modelled(board: &str, (from, to): (Format, Format), sizes: &[([u32; 2], [u32; 2])], side: u32) -> f64 {
    let mut builder =
        ProgramBuilder::new(&Board::named(board).unwrap().pva().unwrap(), &Executable::new("filter", |_| Ok(())));
    let tile = if sizes.len() > 1 { Size::new(128, 16) } else { Size::new(256, 48) };
    for (level, &(read, written)) in sizes.iter().enumerate() {
        let [mut source, target] = [(from, read), (to, written)].map(|(format, [width, height])| {
            let buffer = builder.bind(&Surface::new(packed(format, width, height)).unwrap(), 0).unwrap();
            Raster::new(Tiles::new(buffer, format.element().bytes() as u32, tile))
        });
        source.halo = [side / 2; 2];
        builder.read(&format!("in {level}"), &source).and(builder.write(&format!("out {level}"), &target)).unwrap();
    }
    let pixels: u64 = sizes.iter().map(|&(_, written)| Size::from(written).area()).sum();
    builder.cycles(multiply_add_cycles(
        pixels * u64::from(side * side),
        if from == Gray8 { Element::U8 } else { Element::U16 },
    ));
    builder.compile().unwrap().timing().total().as_secs_f64() * 1e3
}

#[test]
fn held_out_timings_are_within_15_percent() {
    let filter = |format, side| modelled("agx-xavier", (format, format), &[(HD, HD)], side);
    let shift = |size| modelled("agx-orin-64", (Gray16, Gray8), &[(size, size)], 1);
    let halvings = [(HD, [960, 540]), ([960, 540], [480, 270]), ([480, 270], [240, 135])];
    // A box of bytes of 3x3 or 11x11 is left out, as it is the same call of the model as a fitted convolution.
    let rows: [(&str, bool, f64, &[f64]); 15] = [
        ("convolution u8 3x3", true, filter(Gray8, 3), &[1.005, 0.963]),
        ("convolution u8 5x5", false, filter(Gray8, 5), &[1.310, 1.231]),
        ("convolution u8 7x7", false, filter(Gray8, 7), &[1.842, 1.756]),
        ("convolution u8 11x11", true, filter(Gray8, 11), &[3.341, 3.259]),
        ("convolution u16 3x3", false, filter(Gray16, 3), &[1.111, 1.061]),
        ("convolution u16 5x5", false, filter(Gray16, 5), &[1.592, 1.513]),
        ("convolution u16 7x7", false, filter(Gray16, 7), &[2.431, 2.349]),
        ("convolution u16 11x11", true, filter(Gray16, 11), &[4.732, 4.646]),
        ("box u8 5x5", false, filter(Gray8, 5), &[1.310, 1.232]),
        ("box u8 7x7", false, filter(Gray8, 7), &[1.930, 1.759]),
        ("box u16 3x3", false, filter(Gray16, 3), &[1.108, 1.061]),
        ("pyramid u16", false, modelled("agx-xavier", (Gray16, Gray16), &halvings, 5), &[1.169, 1.076]),
        ("Orin shift 720p", true, shift([1280, 720]), &[0.1465]),
        ("Orin shift 1080p", false, shift(HD), &[0.272]),
        ("Orin shift 4K", true, shift([3840, 2160]), &[0.96578]),
    ];
    let mut held_out = Vec::new();
    for (name, is_fitted, model, published) in rows {
        let errors: Vec<f64> = published.iter().map(|published| 100.0 * (model / published - 1.0)).collect();
        println!(
            "{name:24} {} modelled {model:.3} ms, published {published:?}, error {errors:+.1?}%",
            if is_fitted { "fitted  " } else { "held out" }
        );
        held_out.extend(errors.iter().filter(|_| !is_fitted).map(|error| error.abs()));
    }
    let worst = held_out.iter().copied().fold(0.0, f64::max);
    println!(
        "{} held out: mean error {:.1}%, worst {worst:.1}%",
        held_out.len(),
        held_out.iter().sum::<f64>() / held_out.len() as f64
    );
    assert!(worst < 15.0);
}
