//! The PVA model's own behaviour. That it computes the right bytes is the conformance suite's concern.

mod batches;
mod dataflows;
mod descriptors;
mod hazards;
mod planner;
mod rules;
mod timing;
mod warnings;

use planeflow::Size;
use planeflow::pva::{
    Affinity, Batch, Buffer, Executable, Fault, Machine, Order, Program, ProgramBuilder, ProgramStream, Raster, Status,
    Tiles, Vpu,
};
use planeflow::surface::{Format, Surface};
use planeflow_tests::{TIMEOUT, Target, packed};

fn machine(generation: u32) -> Machine {
    Target::Pva(generation).machine().unwrap()
}

fn blank(width: u32, height: u32) -> Surface {
    Surface::new(packed(Format::Gray8, width, height)).unwrap()
}

fn builder(generation: u32, kernel: impl Fn(&mut Vpu) -> Result<(), Fault> + Send + Sync + 'static) -> ProgramBuilder {
    ProgramBuilder::new(&machine(generation), &Executable::new("test", kernel))
}

fn raster(buffer: Buffer, width: u32, height: u32) -> Raster {
    Raster::new(Tiles::new(buffer, 1, Size::new(width, height)))
}

fn run(generation: u32, program: &Program) -> Result<(), Fault> {
    let stream = ProgramStream::new(&machine(generation), 0, Affinity::Any).unwrap();
    let submission = stream.submit(&Batch::new(Order::InOrder).run(program)).unwrap();
    match (submission.wait(TIMEOUT), submission.statuses().remove(0)) {
        (Ok(()), Status::Done(Some(_))) => Ok(()),
        (Err(_), Status::Faulted(fault)) => Err(fault),
        other => panic!("the fence and the status disagree: {other:?}"),
    }
}

/// A program that adds its parameter "step" to every sample of a grey picture.
fn adding(input: &Surface, output: &Surface, step: u8) -> Program {
    let mut builder = builder(2, |vpu| {
        let (source, target, step) =
            (vpu.dataflow("source")?, vpu.dataflow("target")?, vpu.read(vpu.symbol("step")?)?[0]);
        for _ in 0..vpu.tiles(source)? {
            let (from, to) = (vpu.acquire(source)?, vpu.acquire(target)?);
            for y in 0..from.size.height {
                let row: Vec<u8> = vpu.row(&from, y, 0..from.size.width)?.iter().map(|sample| sample + step).collect();
                vpu.write_row(&to, y, &row)?;
            }
            vpu.release(source).and(vpu.release(target))?;
        }
        vpu.close(source).and(vpu.close(target))
    });
    let [from, to] = [input, output].map(|surface| builder.bind(surface, 0).unwrap());
    builder.parameter("step", &[step]).unwrap();
    builder.read("source", &raster(from, 64, 8)).unwrap();
    builder.write("target", &raster(to, 64, 8)).unwrap();
    builder.compile().unwrap()
}
