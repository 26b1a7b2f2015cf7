//! A 3x3 convolution on the PVA model, laid out as a cuPVA program is: an executable, a program for each VPU with its
//! raster dataflows and parameters, and one out-of-order batch that ends in a barrier and a fence.

use std::time::Duration;

use planeflow::pva::{
    Affinity, Batch, Buffering, Executable, Fault, Machine, Order, Pad, Program, ProgramBuilder, ProgramStream, Raster,
    Report, Status, Tiles, Vpu, multiply_add_cycles,
};
use planeflow::surface::{Element, Format, Layout, Surface};
use planeflow::{Rect, Size};

const SIZE: Size = Size::new(1280, 768);
const TILE: Size = Size::new(128, 32);
/// In sixteenths.
const WEIGHTS: [u8; 9] = [1, 2, 1, 2, 4, 2, 1, 2, 1];

/// The device side. It sees VMEM and nothing else.
fn convolve(vpu: &mut Vpu) -> Result<(), Fault> {
    let (source, target) = (vpu.dataflow("source")?, vpu.dataflow("target")?);
    let weights = vpu.read(vpu.symbol("weights")?)?.to_vec();
    for _ in 0..vpu.tiles(source)? {
        let (from, to) = (vpu.acquire(source)?, vpu.acquire(target)?);
        for y in 0..to.size.height {
            let mut sums = vec![8; to.size.width as usize];
            for (dy, weights) in (0..).zip(weights.chunks(3)) {
                for (sum, taps) in sums.iter_mut().zip(vpu.row(&from, y + dy, 0..from.size.width)?.windows(3)) {
                    *sum +=
                        taps.iter().zip(weights).map(|(&tap, &weight)| u16::from(tap) * u16::from(weight)).sum::<u16>();
                }
            }
            vpu.write_row(&to, y, &sums.iter().map(|sum| (sum / 16) as u8).collect::<Vec<_>>())?;
        }
        vpu.release(source)?;
        vpu.release(target)?;
    }
    vpu.close(source)?;
    vpu.close(target)
}

/// The host side, for one region of the picture.
fn program(
    machine: &Machine,
    input: &Surface,
    output: &Surface,
    region: Rect,
) -> Result<Program, Box<dyn std::error::Error>> {
    let mut builder = ProgramBuilder::new(machine, &Executable::new("convolve", convolve));
    builder.parameter("weights", &WEIGHTS)?;
    builder.cycles(multiply_add_cycles(9 * region.size.area(), Element::U8));

    let mut source = Raster::new(Tiles::new(builder.bind(input, 0)?, 1, TILE));
    (source.region, source.halo, source.tiles.pad, source.buffering) =
        (Some(region), [1, 1], Pad::Edge, Buffering::Circular);
    builder.read("source", &source)?;

    let mut target = Raster::new(Tiles::new(builder.bind(output, 0)?, 1, TILE));
    target.region = Some(region);
    builder.write("target", &target)?;
    Ok(builder.compile()?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (machine, layout, timeout) =
        (Machine::default(), Layout::packed(Format::Gray8, SIZE)?, Duration::from_secs(10));
    // Stripes of 0 and 200, which blur to 100.
    let stripes: Vec<u8> = (0..SIZE.area()).map(|at| (at % 2 * 200) as u8).collect();
    let (input, output) = (Surface::wrap(stripes, layout.clone())?, Surface::new(layout)?);

    let half = Size::new(SIZE.width, SIZE.height / 2);
    let top = program(&machine, &input, &output, Rect::new(0, 0, half))?;
    let bottom = program(&machine, &input, &output, Rect::new(0, half.height, half))?;
    let batch = Batch::new(Order::OutOfOrder).run(&top).run(&bottom).barrier().request_fence();
    let stream = ProgramStream::new(&machine, 0, Affinity::Any)?;
    let submission = stream.submit(&batch)?;
    submission.fences()[0].wait(timeout)?;

    for status in submission.statuses() {
        if let Status::Done(Some(run)) = status {
            println!("VPU {}: {:?}, modelled", run.vpu, run.timing.total());
        }
    }
    let report = Report::new([&top, &bottom]);
    print!("{}", report.channels());
    report.warnings().iter().for_each(|warning| println!("warning: {warning}"));
    assert!(
        output
            .read(timeout)?
            .chunks(SIZE.width as usize)
            .all(|row| row[1..row.len() - 1].iter().all(|&sample| sample == 100))
    );
    Ok(())
}
